"""The runs of one store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import duckdb
import orjson

from agtrace.errors import AgtraceError
from agtrace.events import Closed, Joined, Opened, Record, Status
from agtrace.recording import (
    Recording,
    RunInfo,
    join_infos,
    read_record,
    read_recording,
    statuses_of,
)
from agtrace.store import fold
from agtrace.store.database import connect, first_line
from agtrace.tracer.folder import Folder
from agtrace.tracer.masking import Masker
from agtrace.tracer.scribe import Scribe
from agtrace.values.pieces import Assembler

_EVENTS_AT_ONCE = 50_000

_LINES = """
SELECT run, line FROM (
    SELECT run, if(kind = 'piece', 0, 3) AS part, rowid AS place, data AS line FROM attachments
    UNION ALL SELECT run, 1, rowid, opened FROM parts
    UNION ALL SELECT run, 2, seq, data FROM events
    UNION ALL SELECT run, 4, rowid, closed FROM parts WHERE closed IS NOT NULL
) WHERE run IN ? ORDER BY run, part, place
"""

_PARTS = """
SELECT run, opened, closed, status, events, joined FROM parts JOIN (
    SELECT run, arg_min(started, (joined IS NOT NULL, name, id)) AS began, max(rowid) AS place
    FROM parts WHERE run IN (SELECT run FROM parts WHERE {where})
    GROUP BY run ORDER BY began DESC, place DESC LIMIT {limit}
) USING (run) ORDER BY began DESC, place DESC
"""


class Store:
    """A folder of runs. Each call sees what has been recorded so far, and keeps no lock."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.folder = Folder(Path(path).absolute()) if path else Folder.default()

    def runs(self, *, launch: str | None = None, process: str | None = None) -> list[RunInfo]:
        """Return the runs, newest first: all, or those of one `agtrace run` or one process."""
        if launch:
            return self._select("id = $1 OR launch = $1", [launch])
        return self._select("process = $1", [process]) if process else self._select("true", [])

    def find(self, reference: str) -> RunInfo:
        """Return the run that an id, a unique prefix or `last` names, or one of its parts."""
        if reference == "last":
            found = self._select("true", [], limit=1)
        else:
            found = self._select(
                "(starts_with(id, $1) OR starts_with(run, $1)) AND $1 <> ''", [reference], limit=6
            )
        found = [run for run in found if run.id == reference] or found
        if len(found) > 1:
            ids = ", ".join(run.id for run in found[:5])
            raise AgtraceError(f"{reference!r} starts several run ids ({ids}). Give more of it.")
        if not found:
            self.require_runs()
            raise AgtraceError(
                f"There is no run {reference!r} in {self.folder.path}. `agtrace ls` lists the runs."
            )
        return found[0]

    def require_runs(self) -> None:
        if not self._select("true", [], limit=1):
            raise AgtraceError(
                f"There are no runs in {self.folder.path}. Record one with "
                "`agtrace run -- python app.py`, or try `agtrace demo`."
            )

    def recording(self, reference: str) -> Recording:
        """Return a run with its events."""
        return next(self.recordings([self.find(reference)]))

    def recordings(self, runs: Iterable[RunInfo]) -> Iterator[Recording]:
        """Yield these runs with their events, in order, holding only a few at a time."""
        for batch in batches(runs):
            lines = self.lines_of(batch)
            for run in batch:
                yield read_recording(lines.get(run.id, []), status=statuses_of(run))

    def lines(self, run: RunInfo) -> list[str]:
        """Return a run as it is stored, one record a line."""
        return self.lines_of([run]).get(run.id, [])

    def add(self, runs: Iterable[Sequence[Record]]) -> list[RunInfo]:
        """Store whole runs, each starting with its `Opened`, all or none. A known id is skipped."""
        try:
            key = self.folder.key()
        except OSError as error:
            raise AgtraceError(f"Cannot write to {self.folder.path}: {error.strerror}.") from None
        masker = Masker(lambda: key)
        lines: dict[str, bytearray] = {}
        ids = []
        for records in runs:
            run = records[0].run
            ids.append(run)
            lines[run] = bytearray()
            scribe = Scribe(run, masker, lines[run].extend)
            for record in records:
                scribe.write(record)
        with connect(self.folder, write=True) as connection:
            known = connection.execute("SELECT id FROM parts WHERE id IN ?", [["", *ids]])
            for (run,) in known.fetchall():
                del lines[run]
            connection.begin()
            fold.insert(connection, b"".join(lines.values()))
            connection.commit()
        found = self._select("id IN $1", [["", *ids]])
        stored = {part.opened.run: run for run in found for part in run.parts}
        return [stored[run] for run in ids]

    def delete(self, ids: Sequence[str]) -> None:
        with connect(self.folder, write=True) as connection:
            fold.fold(connection, self.folder)
            connection.begin()
            for table in ("parts", "events", "attachments"):
                connection.execute(f"DELETE FROM {table} WHERE run IN ?", [["", *ids]])
            connection.commit()

    def query(self, sql: str) -> tuple[list[str], list[list[Any]]]:
        """Return the columns and rows of one read-only query. JSON cells come back as data."""
        self.require_runs()
        with self._reading() as connection:
            try:
                statements = connection.extract_statements(sql)
                readers = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
                if len(statements) != 1 or statements[0].type not in readers:
                    raise AgtraceError("The log is read-only. Give one SELECT query.")
                rows = [list(row) for row in connection.execute(sql).fetchall()]
            except duckdb.Error as error:
                raise AgtraceError(f"The query failed: {first_line(error)}") from None
            columns = connection.description or []
            pieces = _StoredPieces(connection)
            for index, column in enumerate(columns):
                if str(column[1]) == "JSON":
                    for row in rows:
                        row[index] = row[index] and pieces.expand(orjson.loads(row[index]))
        return [column[0] for column in columns], rows

    def _select(self, where: str, parameters: list[Any], limit: int = 2**62) -> list[RunInfo]:
        if not self._exists():
            return []
        with self._reading() as connection:
            rows = connection.execute(_PARTS.format(where=where, limit=limit), parameters)
            by_run, pieces = groupby(rows.fetchall(), itemgetter(0)), _StoredPieces(connection)
            return [join_infos([part_info(pieces, *row[1:]) for row in own]) for _, own in by_run]

    def lines_of(self, runs: Sequence[RunInfo]) -> dict[str, list[str]]:
        with self._reading() as connection:
            rows = connection.execute(_LINES, [[run.id for run in runs]]).fetchall()
        return {run: [row[1] for row in own] for run, own in groupby(rows, lambda row: row[0])}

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
            with connect(self.folder, write=True) as connection:
                fold.fold(connection, self.folder)
        with connect(self.folder) as connection:
            yield connection


class _StoredPieces(Assembler):
    """Fetches the pieces of a run when a value first refers to one."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(typed=False)
        self._connection = connection

    def fetch(self, identity: str) -> None:
        rows = self._connection.execute(
            "SELECT data FROM attachments WHERE kind = 'piece' AND run = "
            "(SELECT min(run) FROM attachments WHERE json_extract_string(data, 'id') = ?)",
            [identity],
        ).fetchall()
        for (line,) in rows:
            piece = orjson.loads(line)
            self.add(piece["id"], piece.get("base"), piece["value"])


def part_info(
    pieces: Assembler,
    opened: str,
    closed: str | None,
    status: Status,
    events: int,
    joined: str | None,
) -> RunInfo:
    """Return the part in one row of `parts`."""
    return RunInfo(
        cast(Opened, read_record(opened, pieces)),
        cast(Closed, read_record(closed, pieces)) if closed else None,
        status,
        events,
        cast(Joined, read_record(joined, pieces)) if joined else None,
    )


def batches(runs: Iterable[RunInfo]) -> Iterator[list[RunInfo]]:
    """Yield runs in groups that are small enough to load at once."""
    batch, events = [], 0
    for run in runs:
        batch.append(run)
        events += run.events + 10
        if events > _EVENTS_AT_ONCE:
            yield batch
            batch, events = [], 0
    if batch:
        yield batch
