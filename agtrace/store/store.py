"""The runs of one store."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from agtrace.errors import AgtraceError
from agtrace.events import Record
from agtrace.progress import tracked
from agtrace.recording import (
    Recording,
    RunInfo,
    Statuses,
    drained,
    join_infos,
    read_recording,
    statuses_of,
)
from agtrace.store import fold
from agtrace.store.database import connect
from agtrace.store.lines import Unfetched, fetch_lines, stream_lines
from agtrace.store.parcels import PARCEL_EVENTS, Consignment, Packed, RunLines, portions, weight
from agtrace.store.runs import (
    ALL,
    EVENTS_AT_ONCE,
    Runs,
    StoredPieces,
    among,
    batches,
    chosen,
    part_info,
)
from agtrace.tracer.folder import Folder


class Store(Runs):
    """A folder of runs. Each call sees what has been recorded so far, and keeps no lock."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.folder = Folder(Path(path).absolute()) if path else Folder.default()
        self._shared = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder.path,)

    @property
    def place(self) -> str:
        return str(self.folder.path)

    def require_runs(self) -> None:
        if not self._exists() or not self._rows("SELECT 1 FROM parts LIMIT 1", []):
            raise AgtraceError(
                f"There are no runs in {self.folder.path}. Record one with "
                "`agtrace run -- python app.py`, or try `agtrace demo`."
            )

    def recordings(self, runs: Iterable[RunInfo]) -> Iterator[Recording]:
        for batch in batches(runs):
            lines = self.lines_to_read({run.id: run.events for run in batch}, turns=True)
            for run in batch:
                yield read_recording(drained(lines.pop(run.id)), status=statuses_of(run))

    def part_ids(self) -> set[str]:
        rows = self._rows("SELECT id FROM parts", []) if self._exists() else []
        return {part for (part,) in rows}

    def lines(self, run: RunInfo) -> list[str]:
        return self.lines_of([run]).get(run.id, [])

    def lines_to_read(self, sizes: dict[str, int], turns: bool) -> dict[str, Iterable[str]]:
        """Return the lines of some runs. Those of a long one stay in the log until needed."""
        short = [run for run, size in sizes.items() if size <= EVENTS_AT_ONCE]
        lines = self._lines(short, turns) if short else {}
        return {
            run: Unfetched(partial(self._stream, run, turns), size)
            if size > EVENTS_AT_ONCE
            else lines.pop(run, [])
            for run, size in sizes.items()
        }

    def consignment(self, ids: Sequence[str] | None, latest: bool) -> Consignment:
        where, parameters = among(ids)
        sql = f"SELECT run, id, status, events {chosen(where, latest=latest)}"
        with self.together():
            parts = self._rows(sql, parameters) if self._exists() else []
            if not parts:
                self.require_runs()
            runs = [_Listed.of(list(own)) for _, own in groupby(parts, itemgetter(0))]
            events, parcels = sum(run.weight for run in runs), self._parcels(runs)
            return Consignment(
                list(parcels) if events < PARCEL_EVENTS else parcels, len(runs), events
            )

    @contextmanager
    def together(self) -> Iterator[None]:
        if hasattr(self._shared, "connection"):
            yield
            return
        with ExitStack() as stack:
            self._shared.connection = cache(lambda: stack.enter_context(self._folded()))
            stack.callback(delattr, self._shared, "connection")
            yield

    def stamp(self) -> object:
        if fold.segments(self.folder):
            return object()  # a writer can die without touching its journal, changing a status
        try:
            status = self.folder.database.stat()
        except OSError:
            return object()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def add(self, runs: Iterable[Sequence[Record]]) -> list[RunInfo]:
        """Store whole runs, each starting with its `Opened`, all or none. A known id is skipped."""
        from agtrace.store.transcribing import transcribe  # slow to import, and seldom needed
        from agtrace.tracer.secrets.masking import Masker

        try:
            key = self.folder.key()
        except OSError as error:
            raise AgtraceError(f"Cannot write to {self.folder.path}: {error.strerror}.") from None
        masker = Masker(lambda: key)
        ids, lines = [], {}
        for records in tracked(runs, "Storing runs"):
            ids.append(run := records[0].run)
            lines[run] = transcribe(records, masker)
        with connect(self.folder, write=True) as connection:
            known = connection.execute("SELECT id FROM parts WHERE id IN ?", [["", *ids]])
            for (run,) in known.fetchall():
                del lines[run]
            connection.begin()
            fold.insert(connection, list(chain.from_iterable(lines.values())))
            connection.commit()
        found = self._select("id IN $1", [["", *ids]])
        stored = {part.opened.run: run for run in found for part in run.parts}
        return [stored[run] for run in ids]

    def delete(self, ids: Sequence[str]) -> None:
        with connect(self.folder, write=True) as connection:
            fold.fold(connection, self.folder)
            parts = connection.execute("SELECT id FROM parts WHERE run IN ?", [["", *ids]])
            for board in {
                file for (part,) in parts.fetchall() for file in self.folder.boards_of(part)
            }:
                board.unlink(missing_ok=True)
            connection.begin()
            for table in ("parts", "events", "attachments"):
                connection.execute(f"DELETE FROM {table} WHERE run IN ?", [["", *ids]])
            connection.commit()

    def _select(self, where: str, parameters: list[Any], limit: int = ALL) -> list[RunInfo]:
        if not self._exists():
            return []
        with self._connection() as connection:
            columns = "run, opened, closed, status, events, joined"
            sql = f"SELECT {columns} {chosen(where, limit)}"
            rows = connection.execute(sql, parameters).fetchall()
            pieces = StoredPieces(connection, (text for row in rows for text in row[1:3]))
        by_run = groupby(rows, itemgetter(0))
        return [join_infos([part_info(pieces, *row[1:]) for row in own]) for _, own in by_run]

    def lines_of(self, runs: Sequence[RunInfo]) -> dict[str, list[str]]:
        return self._lines([run.id for run in runs])

    def _lines(self, ids: list[str], turns: bool = True) -> dict[str, list[str]]:
        with self._connection() as connection:
            return fetch_lines(connection, ids, turns)

    def _parcels(self, runs: Iterable["_Listed"]) -> Iterator[Packed]:
        for batch in portions(runs, attrgetter("weight"), EVENTS_AT_ONCE):
            sizes = {run.id: run.weight for run in batch}
            lines = self.lines_to_read(sizes, turns=False)  # no audit needs them
            for own in portions(batch, attrgetter("weight"), PARCEL_EVENTS):
                yield Packed([RunLines(run.id, lines.pop(run.id), run.status) for run in own])

    def _stream(self, run: str, turns: bool) -> Iterator[str]:
        with self._connection() as connection:
            yield from stream_lines(connection, run, turns)

    def _rows(self, sql: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
        with self._connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    def _exists(self) -> bool:
        try:
            names = {entry.name for entry in self.folder.path.iterdir()}
        except FileNotFoundError:
            return False
        except OSError as error:
            message = f"Cannot read the store {self.folder.path}: {error.strerror}."
            raise AgtraceError(message) from None
        return self.folder.database.name in names or bool(fold.segments(self.folder))

    @contextmanager
    def _reading(self) -> Iterator[duckdb.DuckDBPyConnection]:
        if fold.segments(self.folder):
            with self._folded():
                pass
        with connect(self.folder) as connection:
            yield connection

    @contextmanager
    def _connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a connection for our own queries, which may be one that can write."""
        with self.together():
            yield self._shared.connection()

    @contextmanager
    def _folded(self) -> Iterator[duckdb.DuckDBPyConnection]:
        is_due = bool(fold.segments(self.folder))
        with connect(self.folder, write=is_due) as connection:
            if is_due:
                fold.fold(connection, self.folder)
            yield connection


class _Listed(NamedTuple):
    """A run of which no record has been read, so that a damaged one fails only itself."""

    id: str
    status: Statuses
    weight: int

    @classmethod
    def of(cls, parts: list[tuple[Any, ...]]) -> "_Listed":
        statuses = {part: status for _, part, status, _ in parts}
        return cls(parts[0][0], statuses, weight(sum(events for *_, events in parts)))
