"""Sessions in a SQLite file."""

from functools import partial
from typing import Any

from agtrace.adapters.frameworks.storage import as_request
from agtrace.adapters.patching import patch


def install(module: Any) -> None:
    for name in ("get_items", "add_items", "pop_item", "clear_session"):
        patch(module.SQLiteSession, name)(partial(as_request, _address))


def _address(session: Any) -> str | None:
    return None if str(session.db_path) == ":memory:" else f"session:{session.session_id}"
