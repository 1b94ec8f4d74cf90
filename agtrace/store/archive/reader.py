"""Answers from an archive what the store answers from its log."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import date
from itertools import chain, groupby
from operator import itemgetter
from time import monotonic
from typing import Any

import duckdb

from agtrace.errors import AgtraceError
from agtrace.recording import Recording, RunInfo, read_recording
from agtrace.store.archive.index import SEPARATOR, Index
from agtrace.store.archive.parcel import Entry, Shelved
from agtrace.store.archive.plan import consign
from agtrace.store.archive.shelf import Shelf
from agtrace.store.archive.tables import tables
from agtrace.store.parcels import Consignment, RunLines, Unreadable, portions
from agtrace.store.runs import ALL, Runs, among, batches, chosen

_FRESH_SECONDS = 10
_PARTS_AT_ONCE = 10_000


class Archive(Runs):
    """The runs of an archive, with the parts from different hosts joined."""

    def __init__(self, address: str, since: date | None = None) -> None:
        self._shelf, self._since = Shelf.at(address), since
        self._index = Index(self._shelf, since)
        self._index.update()
        self._updated = monotonic()
        self._left_out: dict[str | None, Unreadable] = {}

    @property
    def place(self) -> str:
        return self._shelf.shown

    @property
    def unreadable(self) -> Sequence[Unreadable]:
        return [*self._index.unreadable, *self._left_out.values()]

    def require_runs(self) -> None:
        if self._index.rows("SELECT 1 FROM parts LIMIT 1"):
            return
        if self._index.unreadable:
            raise AgtraceError(self._index.unreadable[0].message)
        raise AgtraceError(
            f"There are no runs in {self.place}{f' since {self._since}' if self._since else ''}. "
            "`agtrace archive DEST` adds those of a store."
        )

    def recordings(self, runs: Iterable[RunInfo]) -> Iterator[Recording]:
        for batch in batches(runs):
            for run in self._read([run.id for run in batch]):
                yield read_recording(run.lines, status=run.status)

    def lines(self, run: RunInfo) -> list[str]:
        return list(next(self._read([run.id])).lines)

    def consignment(self, ids: Sequence[str] | None, latest: bool) -> Consignment:
        self.require_runs()
        if latest:
            where, parameters = among(ids)
            newest = self._index.rows(f"SELECT run {chosen(where, latest=True)}", parameters)
            ids = [run for (run,) in newest]
        return consign(self._shelf, self._index, ids)

    def stamp(self) -> object:
        if monotonic() - self._updated > _FRESH_SECONDS:
            try:
                self._index.update()
            finally:
                self._updated = monotonic()
        return self._index.generation

    def _select(self, where: str, parameters: list[Any], limit: int = ALL) -> list[RunInfo]:
        runs = []
        by_run = groupby(self._entries(where, parameters, limit), itemgetter(0))
        for group in portions((list(own) for _, own in by_run), len, _PARTS_AT_ONCE):
            for run in Shelved(self._shelf, list(chain(*group))).infos():
                if isinstance(run, Unreadable):
                    self._left_out[run.run] = run
                else:
                    runs.append(run)
        return runs

    def _reading(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        return tables(self._shelf, self._index)

    def _read(self, ids: list[str]) -> Iterator[RunLines]:
        """Yield these runs in order, up to one that cannot be read."""
        parcel = Shelved(self._shelf, self._entries(*among(ids)))
        found = {run.run: run for run in parcel.open()}
        for identity in ids:
            run = found.get(identity) or Unreadable(f"Run {identity} is gone from {self.place}.")
            if isinstance(run, Unreadable):
                raise AgtraceError(run.reason)
            yield run

    def _entries(self, where: str, parameters: list[Any], limit: int = ALL) -> list[Entry]:
        rows = self._index.rows(f"SELECT run, id, batches {chosen(where, limit)}", parameters)
        return [Entry(run, part, names.split(SEPARATOR)) for run, part, names in rows]
