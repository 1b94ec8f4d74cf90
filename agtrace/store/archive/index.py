"""Which parts an archive has, and where.

The list is kept in a temporary SQLite file, which sorts any number of rows in the same small
memory, and goes with the process however that ends. DuckDB needs hundreds of megabytes to do so.
"""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from typing import Any

import pyarrow as pa

from agtrace.errors import AgtraceError
from agtrace.progress import tracked
from agtrace.store.archive import layout
from agtrace.store.archive.shelf import Shelf
from agtrace.store.parcels import Unreadable

HOUR = 3600 * 10**6
"""Times are in microseconds since 1970."""
SEPARATOR = "//"
"""Between the names in `batches`."""

_MARGIN = timedelta(days=1)
"""How much earlier another host may date its part of the same run."""

_PART = "run, id, name, events, bytes, started, process, launch, joined, batches, batch"
_VERSION = f"{_PART}, revision, archived"
_COLUMNS = _VERSION.split(", ")

_TABLES = f"""
PRAGMA temp_store = FILE;
PRAGMA cache_size = -512;
PRAGMA journal_mode = OFF;
PRAGMA secure_delete = OFF;
CREATE TABLE loaded (batch PRIMARY KEY, listing) WITHOUT ROWID;
CREATE TABLE versions ({_VERSION});
CREATE TABLE parts ({_PART});
CREATE INDEX by_run ON parts (run);
"""

_NEWEST = f"""
INSERT INTO parts SELECT {_PART} FROM versions WHERE {{recent}} AND rowid NOT IN (
    SELECT place FROM (
        SELECT rowid AS place, {layout.AGE} AS age FROM versions
        WHERE id IN (SELECT id FROM versions GROUP BY id HAVING count(*) > 1)
    ) WHERE age > 1
) ORDER BY run, id
"""


class Index:
    """A database whose table `parts` has the newest row of each part, without its records."""

    def __init__(self, shelf: Shelf, since: date | None) -> None:
        self._shelf, self._since = shelf, since
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(_TABLES)
        self._turn, self._writing = threading.Lock(), threading.Lock()
        self._listing, self._has_grown = 0, False
        self.unreadable: list[Unreadable] = []
        self.generation = 0

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._using():
            return self._database.execute(sql, parameters).fetchall()

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        """Yield the rows of a query of any size. There must be no `update` meanwhile."""
        with self._failing():
            yield from self._database.execute(sql, parameters)

    def update(self) -> None:
        """Take in the batches that have come, and forget those that have gone."""
        since = self._since or date.min
        earliest = layout.partition(max(since, date.min + _MARGIN) - _MARGIN)
        with self._using():
            self._listing += 1
            listed = self._shelf.batches(lambda partition: partition >= earliest)
            new = (batch for batch in listed if not self._is_loaded(batch))
            problems = tracked(self._shelf.each(self._load, new), "Reading the index")
            self.unreadable = list(filter(None, problems))
            gone = self._database.execute("DELETE FROM loaded WHERE listing < ?", [self._listing])
            if self._has_grown or gone.rowcount:
                self._choose_parts()

    def _choose_parts(self) -> None:
        recent = "true"
        if self._since:
            midnight = (self._since - date(1970, 1, 1)).days * 24 * HOUR
            recent = f"run IN (SELECT run FROM versions WHERE started >= {midnight})"
        self._database.execute("DELETE FROM versions WHERE batch NOT IN (SELECT batch FROM loaded)")
        self._database.execute("DELETE FROM parts")
        self._database.execute(_NEWEST.format(recent=recent))
        self.generation, self._has_grown = self.generation + 1, False

    def _is_loaded(self, batch: str) -> bool:
        seen_again = "UPDATE loaded SET listing = ? WHERE batch = ?"
        with self._writing:
            return bool(self._database.execute(seen_again, [self._listing, batch]).rowcount)

    def _load(self, batch: str) -> Unreadable | None:
        insert = f"INSERT INTO versions VALUES ({', '.join('?' * len(_COLUMNS))})"
        try:
            for parts in self._shelf.parts(batch, _COLUMNS):
                with self._writing:
                    self._has_grown = True
                    self._database.executemany(insert, _rows(parts))
        except AgtraceError as error:
            return Unreadable(f"{error} Its runs were left out.")
        with self._writing:
            self._database.execute("INSERT INTO loaded VALUES (?, ?)", [batch, self._listing])
        return None

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._turn, self._failing():
            yield

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise AgtraceError(
                f"Cannot list the runs of {self._shelf.shown} in the temporary folder: {error}. "
                "TMPDIR names another."
            ) from None


def _rows(parts: pa.RecordBatch) -> Iterable[tuple[Any, ...]]:
    return zip(*map(_cells, parts.columns), strict=True)


def _cells(column: pa.Array) -> Iterable[Any]:
    if pa.types.is_timestamp(column.type):
        column = column.view(pa.int64())
    cells: list[Any] = column.to_pylist()
    return map(SEPARATOR.join, cells) if pa.types.is_list(column.type) else cells
