"""Which parts an archive has, and where. Beyond a fixed amount of memory, it lives on disk."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, timedelta
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from agtrace.errors import AgtraceError
from agtrace.progress import tracked
from agtrace.store.archive import layout
from agtrace.store.archive.shelf import AT_ONCE, Shelf
from agtrace.store.database import SETTINGS, first_line
from agtrace.store.parcels import Unreadable, portions

_MEMORY = "256MB"
"""With one thread, since each needs a share of its own."""
_MARGIN = timedelta(days=1)
"""How much earlier another host may date its part of the same run."""


class Index:
    """A database whose table `parts` has the newest row of each part, without its records."""

    def __init__(self, shelf: Shelf, since: date | None) -> None:
        self._shelf, self._since = shelf, since
        self._spill = TemporaryDirectory(prefix="agtrace-")
        self._database = scratch_database(self._spill.name, memory_limit=_MEMORY, threads=1)
        self._database.from_arrow(pa.Table.from_batches([], layout.BRIEF)).create("versions")
        self._database.execute("CREATE TABLE parts AS FROM versions")
        self._loaded: set[str] = set()
        self._updating = threading.Lock()
        self.unreadable: list[Unreadable] = []
        self.generation = 0

    @contextmanager
    def cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._database.cursor() as cursor:
                yield cursor
        except duckdb.Error as error:
            message = f"Cannot read the archive {self._shelf.shown}: {first_line(error)}"
            raise AgtraceError(message) from None

    def update(self) -> None:
        """Take in the batches that have come, and forget those that have gone."""
        with self._updating, self.cursor() as cursor:
            since = self._since or date.min
            earliest = layout.partition(max(since, date.min + _MARGIN) - _MARGIN)
            listed = self._shelf.batches(lambda partition: partition >= earliest)
            gone, before = self._loaded - {*listed}, len(self._loaded)
            self._load(cursor, [batch for batch in listed if batch not in self._loaded])
            if gone:
                cursor.execute("DELETE FROM versions WHERE batch IN ?", [list(gone)])
            elif len(self._loaded) == before:
                return
            self._loaded -= gone
            recent = f"WHERE run IN (SELECT run FROM versions WHERE started >= DATE '{since}')"
            cursor.execute(
                "CREATE OR REPLACE TABLE parts AS "
                f"FROM (FROM versions {layout.NEWEST}) {recent if self._since else ''}"
            )
            self.generation += 1

    def _load(self, cursor: duckdb.DuckDBPyConnection, batches: list[str]) -> None:
        unreadable = []
        with ThreadPoolExecutor(AT_ONCE) as threads:
            for group in portions(tracked(batches, "Reading the index"), lambda _: 1, 2 * AT_ONCE):
                tables = []
                for batch, reading in [(b, threads.submit(self._shelf.brief, b)) for b in group]:
                    try:
                        tables.append(reading.result())
                        self._loaded.add(batch)
                    except AgtraceError as error:
                        unreadable.append(Unreadable(f"{error} Its runs were left out."))
                if tables:
                    cursor.from_arrow(pa.concat_tables(tables)).insert_into("versions")
        self.unreadable = unreadable


def scratch_database(spill: str, **limits: str | int) -> duckdb.DuckDBPyConnection:
    """Return an empty database. Like the log, it opens no file and downloads nothing."""
    # A folder to spill to can only be named while files are still within reach.
    database = duckdb.connect(
        config={**SETTINGS, **limits, "temp_directory": spill, "enable_external_access": True}
    )
    database.execute("SET enable_external_access = false")
    return database
