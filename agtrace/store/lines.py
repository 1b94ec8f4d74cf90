"""Takes the lines of runs out of the log."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import duckdb

from agtrace.progress import tracked

# Unsorted, since DuckDB would copy all the lines to sort them. With a plain list in place of
# `wanted`, it would unpack the lines of every other run too.
_LINES = """
WITH wanted AS NOT MATERIALIZED (SELECT unnest($1::VARCHAR[]))
SELECT run, if(kind = 'piece', 0, 3), rowid, data FROM attachments
WHERE run IN (FROM wanted) AND ($2 OR kind <> 'turn')
UNION ALL SELECT run, 1, rowid, opened FROM parts WHERE run IN (FROM wanted)
UNION ALL SELECT run, 2, seq, data FROM events WHERE run IN (FROM wanted) AND $3
UNION ALL SELECT run, 4, rowid, closed FROM parts WHERE run IN (FROM wanted) AND closed IS NOT NULL
"""
_ROWS_AT_ONCE = 2048


def fetch_lines(
    connection: duckdb.DuckDBPyConnection, ids: list[str], turns: bool, events: bool = True
) -> dict[str, list[str]]:
    """Return the lines of each run, in the order of an export."""
    places: dict[tuple[str, int], array[int]] = defaultdict(lambda: array("q"))
    lines: dict[tuple[str, int], list[str]] = defaultdict(list)
    cursor = connection.execute(_LINES, [ids, turns, events])
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        for section, own in groupby(rows, itemgetter(0, 1)):
            *_, numbers, texts = zip(*own, strict=True)
            places[section].extend(numbers)
            lines[section] += texts
    found: dict[str, list[str]] = defaultdict(list)
    for section in sorted(lines):
        order = sorted(range(len(lines[section])), key=places[section].__getitem__)
        found[section[0]] += map(lines.pop(section).__getitem__, order)
    return dict(found)


def stream_lines(connection: duckdb.DuckDBPyConnection, run: str, turns: bool) -> Iterator[str]:
    """Yield the lines of one run, its events last and in any order."""
    yield from fetch_lines(connection, [run], turns, events=False).get(run, ())
    cursor = connection.execute("SELECT data FROM events WHERE run = ?", [run])
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        yield from map(itemgetter(0), rows)


class Unfetched:
    """The lines of a long run, which stream from the log and so are never all in memory."""

    def __init__(self, fetch: Callable[[], Iterator[str]], about: int) -> None:
        self._fetch, self._about = fetch, about

    def __iter__(self) -> Iterator[str]:
        return iter(tracked(self._fetch(), "Reading records", self._about))

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the lines themselves, since another machine cannot open the log."""
        return list, (list(self._fetch()),)

    def for_this_machine(self) -> tuple[Any, ...]:
        """Do as `__reduce__`, for a process that can fetch the lines itself."""
        return Unfetched, (self._fetch, self._about)
