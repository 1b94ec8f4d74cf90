"""The event log: journals folded into DuckDB. The only place with SQL."""

from agtrace.store.runs import Runs
from agtrace.store.store import Store

__all__ = ["Runs", "Store"]
