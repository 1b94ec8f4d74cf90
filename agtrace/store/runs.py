"""What a store and an archive both answer."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import duckdb
import orjson

from agtrace.errors import AgtraceError
from agtrace.events import Closed, Joined, Opened, Status
from agtrace.progress import tracked
from agtrace.recording import Recording, RunInfo, read_record
from agtrace.store.database import first_line
from agtrace.store.parcels import Consignment, Unreadable, portions, weight
from agtrace.values.pieces import Assembler

EVENTS_AT_ONCE = 50_000
ALL = 2**62

_EVERY = "true"
_NEWEST_FIRST = "began DESC, place DESC"
_ID = re.compile(r"[0-9a-f]{32}")

# A piece may continue or hold others, which are all in the same run.
_PIECES = """
WITH pieces AS NOT MATERIALIZED (
    SELECT run, json_extract_string(data, 'id') AS id, data FROM attachments WHERE kind = 'piece'
)
SELECT id, data FROM pieces
WHERE run IN (SELECT min(run) FROM pieces WHERE id IN (SELECT unnest($1)) GROUP BY id)
"""


class Runs(ABC):
    """Runs that can be listed, read and queried."""

    @property
    @abstractmethod
    def place(self) -> str:
        """Where they are, fit to be printed."""

    @property
    def unreadable(self) -> Sequence[Unreadable]:
        """What the answers so far have had to leave out."""
        return ()

    @abstractmethod
    def require_runs(self) -> None: ...

    @abstractmethod
    def recordings(self, runs: Iterable[RunInfo]) -> Iterator[Recording]:
        """Yield these runs with their events, in order, holding only a few at a time."""

    @abstractmethod
    def lines(self, run: RunInfo) -> list[str]:
        """Return a run as it is stored, one record a line."""

    @abstractmethod
    def consignment(self, ids: Sequence[str] | None, latest: bool) -> Consignment:
        """Return these runs, else all, in parcels. With `latest`, the newest of each name."""

    @abstractmethod
    def stamp(self) -> object:
        """Return something that equals an earlier stamp only if the runs are as they were then."""

    @abstractmethod
    def _select(self, where: str, parameters: list[Any], limit: int = ALL) -> list[RunInfo]:
        """Return the newest runs that have such a part."""

    @abstractmethod
    def _reading(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        """Return a connection that has the documented tables and views."""

    def together(self) -> AbstractContextManager[object]:
        """Return a block whose calls may share a connection. Keep it short, and `query` out."""
        return nullcontext()

    def runs(self, *, launch: str | None = None, process: str | None = None) -> list[RunInfo]:
        """Return the runs, newest first: all, or those of one `agtrace run` or one process."""
        if launch:
            return self._select("id = ?1 OR launch = ?1", [launch])
        return self._select("process = ?1", [process]) if process else self._select(_EVERY, [])

    def find(self, reference: str) -> RunInfo:
        """Return the run that an id, a unique prefix or `last` names, or one of its parts."""
        if reference == "last":
            found = self._select(_EVERY, [], limit=1)
        else:
            begins_so = "1 IN (instr(id, ?1), instr(run, ?1)) AND ?1 <> ''"
            found = self._select(begins_so, [reference.encode(errors="replace").decode()], limit=6)
        found = [run for run in found if run.id == reference] or found
        if len(found) > 1:
            ids = ", ".join(run.id for run in found[:5])
            raise AgtraceError(f"{reference!r} starts several run ids ({ids}). Give more of it.")
        if not found:
            self.require_runs()
            raise AgtraceError(
                f"There is no run {reference!r} in {self.place}. `agtrace ls` lists the runs."
            )
        return found[0]

    def recording(self, reference: str) -> Recording:
        """Return a run with its events."""
        with self.together():
            return next(self.recordings([self.find(reference)]))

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
            in_json = [at for at, column in enumerate(columns) if str(column[1]) == "JSON"]
            pieces = StoredPieces(connection, (row[at] for row in rows for at in in_json))
            for row in tracked(rows, "Reading values") if in_json else ():
                for at in in_json:
                    row[at] = row[at] and pieces.expand(orjson.loads(row[at]))
        return [column[0] for column in columns], rows


def chosen(where: str, limit: int = ALL, latest: bool = False) -> str:
    """Return SQL for the parts of the runs that have such a part, to follow a list of columns.

    This and each `where` are for both DuckDB, which has the log, and SQLite, an archive's index.
    """
    whole = where if where == _EVERY else f"run IN (SELECT run FROM parts WHERE {where})"
    runs = f"""
    SELECT * FROM (
        SELECT run, name, started AS began, rowid AS place,
               row_number() OVER (PARTITION BY run ORDER BY joined IS NOT NULL, name, id) AS rank
        FROM parts WHERE {whole}
    ) WHERE rank = 1
    """
    if latest:
        age = f"row_number() OVER (PARTITION BY name ORDER BY {_NEWEST_FIRST})"
        runs = f"SELECT * FROM (SELECT *, {age} AS age FROM ({runs})) WHERE age = 1"
    first = f"ORDER BY {_NEWEST_FIRST} LIMIT {limit}" if limit < ALL else ""
    return f"""
    FROM parts JOIN (SELECT run, began, place FROM ({runs}) {first}) USING (run)
    ORDER BY {_NEWEST_FIRST}
    """


def among(ids: Sequence[str] | None) -> tuple[str, list[Any]]:
    """Return the condition for these runs, or for all, and its parameters."""
    if ids is None:
        return _EVERY, []
    return "run IN (SELECT key FROM json_each(?1))", [json.dumps(dict.fromkeys(ids))]


class StoredPieces(Assembler):
    """The pieces that some JSON texts refer to, found in one pass over the log."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, texts: Iterable[str | None]) -> None:
        super().__init__(typed=False)
        wanted = {each for text in texts if text and "piece" in text for each in _ID.findall(text)}
        rows = connection.execute(_PIECES, [list(wanted)]).fetchall() if wanted else []
        self._lines: dict[str, str] = dict(rows)

    def fetch(self, identity: str) -> None:
        if line := self._lines.pop(identity, None):
            piece = orjson.loads(line)
            self.add(identity, piece.get("base"), piece["value"])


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
    return portions(runs, lambda run: weight(run.events), EVENTS_AT_ONCE)
