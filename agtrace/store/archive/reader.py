"""Answers from an archive what the store answers from its log."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import chain, groupby
from operator import itemgetter
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import duckdb

from agtrace.errors import AgtraceError
from agtrace.recording import Recording, RunInfo, read_recording
from agtrace.store import schema
from agtrace.store.archive import layout
from agtrace.store.archive.index import Index, scratch_database
from agtrace.store.archive.parcel import Entry, Shelved
from agtrace.store.archive.shelf import Shelf
from agtrace.store.parcels import PARCEL_EVENTS, Consignment, RunLines, Unreadable, portions, weight
from agtrace.store.runs import ALL, Runs, among, batches, chosen

_FRESH_SECONDS = 10
_PARTS_AT_ONCE = 10_000
_EVENTS_A_BATCH = layout.ROW_GROUP["events"] // 2
_LARGEST_PARCEL = 20 * PARCEL_EVENTS
_BYTES_AN_EVENT = 1000
"""A run of large values weighs as if it had more events."""

# Neighbours in this order share files. The runs within one batch go by batch. Those that span
# batches go by hour and then by id, so that a parcel needs one short stretch of each file.
_TO_CHECK = """
SELECT run, id, batches, events, bytes FROM parts JOIN (
    SELECT run, min(started)::DATE AS day,
           if(min(batches[1]) = max(batch), min(batch), hour(min(started))::VARCHAR) AS neighbours
    FROM parts WHERE {where} GROUP BY run
) USING (run) ORDER BY day DESC, neighbours, run, id
"""

_TABLES = f"""
CREATE VIEW parts AS
SELECT id, name, status, events, started, ended, process, launch, opened::JSON AS opened,
       closed::JSON AS closed, run, joined::JSON AS joined
FROM archived_parts p SEMI JOIN newest n ON n.id = p.id AND n.batch = p.batch;

CREATE VIEW held AS SELECT id AS part, unnest(batches) AS batch FROM newest;

CREATE VIEW events AS
SELECT run, seq, kind, agent, act, time, location, name, key, data::JSON AS data,
       json_extract(data, 'value') AS value, {schema.reference("replaces")} AS replaces,
       {schema.reference("version")} AS version
FROM archived_events SEMI JOIN held USING (part, batch);

CREATE VIEW attachments AS
SELECT run, kind, data::JSON AS data FROM archived_attachments SEMI JOIN held USING (part, batch);
"""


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
        if self._rows("SELECT 1 FROM parts LIMIT 1", []):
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
        return next(self._read([run.id])).lines

    def consignment(self, ids: Sequence[str] | None, latest: bool) -> Consignment:
        self.require_runs()
        where, parameters = among(ids)
        if latest:
            where = f"run IN (SELECT run {chosen(where, latest=True)})"
        totals = f"SELECT count(DISTINCT run), sum(events) FROM parts WHERE {where}"
        [(runs, events)] = self._rows(totals, parameters)
        parcels = self._parcels(_TO_CHECK.format(where=where), parameters)
        return Consignment(parcels, runs, (events or 0) + runs * weight(0))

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

    @contextmanager
    def _reading(self) -> Iterator[duckdb.DuckDBPyConnection]:
        # A query is the user's, so it has a database of its own, with DuckDB's usual limits.
        with TemporaryDirectory(prefix="agtrace-") as spill, scratch_database(spill) as database:
            with self._index.cursor() as cursor:
                newest = cursor.sql("SELECT id, batch, batches FROM parts").to_arrow_reader()
                database.from_arrow(newest).create("newest")
            names = database.execute("SELECT DISTINCT unnest(batches) FROM newest ORDER BY 1")
            held = [name for (name,) in names.fetchall()]
            for table in ("parts", "events", "attachments"):
                database.register(f"archived_{table}", self._shelf.dataset(table, held))
            database.execute(_TABLES + schema.VIEWS)
            yield database

    def _parcels(self, sql: str, parameters: list[Any]) -> Iterator[Shelved]:
        with self._index.cursor() as cursor:
            for entries in _in_parcels(iter(cursor.execute(sql, parameters).fetchone, None)):
                yield Shelved(self._shelf, entries)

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
        rows = self._rows(f"SELECT run, id, batches {chosen(where, limit)}", parameters)
        return list(map(Entry._make, rows))

    def _rows(self, sql: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
        with self._index.cursor() as cursor:
            return cursor.execute(sql, parameters).fetchall()


def _in_parcels(parts: Iterable[tuple[Any, ...]]) -> Iterator[list[Entry]]:
    """Yield whole runs in groups. One that draws on many files is larger, to be worth that."""
    entries: list[Entry] = []
    shared: set[str] = set()
    size = 0
    for _, own in groupby(parts, itemgetter(0)):
        held: set[str] = set()
        for run, part, in_batches, events, length in own:
            entries.append(Entry(run, part, in_batches))
            held.update(in_batches)
            size += weight(max(events, length // _BYTES_AN_EVENT))
        if len(held) > 1:
            shared |= held
        if size >= min(max(PARCEL_EVENTS, len(shared) * _EVENTS_A_BATCH), _LARGEST_PARCEL):
            yield entries
            entries, shared, size = [], set(), 0
    if entries:
        yield entries
