"""Reads some runs from the files that hold them. A worker needs nothing else."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from agtrace.errors import AgtraceError
from agtrace.events import Piece
from agtrace.recording import RunInfo, join_infos, read_record
from agtrace.store.archive.shelf import Shelf
from agtrace.store.parcels import RunLines, Unreadable
from agtrace.store.runs import part_info
from agtrace.values.pieces import Assembler

T = TypeVar("T")
Row = tuple[Any, ...]

_COLUMNS = {  # each starts with the part's id
    "parts": ("id", "opened", "closed", "status", "events", "joined", "attachments"),
    "events": ("part", "seq", "data"),
    "attachments": ("part", "kind", "data"),
}


class Entry(NamedTuple):
    """Where one part is: each batch adds to its lines, and the last has its newest row."""

    run: str
    part: str
    batches: Sequence[str]


@dataclass(frozen=True)
class Shelved:
    """A parcel that says where its runs are."""

    shelf: Shelf
    entries: Sequence[Entry]
    """Those of one run are together."""

    @property
    def runs(self) -> Sequence[str]:
        return list(dict.fromkeys(entry.run for entry in self.entries))

    def open(self) -> Iterator[RunLines | Unreadable]:
        found = _Rows(self.shelf, self.entries, _COLUMNS.keys())
        return self._each(lambda entries: _put_together(entries, found))

    def infos(self) -> Iterator[RunInfo | Unreadable]:
        """Yield the runs without their events."""
        heads = _Rows(self.shelf, self.entries, ["parts"])
        large = {entry.part: entry for entry in self.entries if _has_pieces(entry, heads)}
        attachments = _Rows(self.shelf, large.values(), ["attachments"])

        def info(entry: Entry) -> RunInfo:
            pieces = Assembler(typed=False)
            for kind, line in attachments.of("attachments", entry) if entry.part in large else ():
                if kind == "piece" and isinstance(piece := read_record(line, pieces), Piece):
                    pieces.add(piece.id, piece.base, piece.value)
            return part_info(pieces, *heads.head(entry)[:5])

        return self._each(lambda entries: join_infos(list(map(info, entries))))

    def _each(self, read: Callable[[list[Entry]], T]) -> Iterator[T | Unreadable]:
        for run, entries in groupby(self.entries, itemgetter(0)):
            try:
                yield read(list(entries))
            except AgtraceError as error:
                yield Unreadable(str(error), run)


class _Rows:
    """The rows of some parts. A file that cannot be read fails only the parts that are in it."""

    def __init__(self, shelf: Shelf, entries: Iterable[Entry], tables: Collection[str]) -> None:
        self._shelf = shelf
        wanted: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for entry in entries:
            for table in tables:
                for batch in _holding(table, entry):
                    wanted[table, batch][entry.part] = entry.run
        self._files = dict(zip(wanted, shelf.each(self._attempt, wanted.items()), strict=True))

    def of(self, table: str, entry: Entry) -> list[Row]:
        rows: list[Row] = []
        for batch in _holding(table, entry):
            if isinstance(file := self._files[table, batch], str):
                raise AgtraceError(file)
            rows += file.get(entry.part, ())
        return rows

    def head(self, entry: Entry) -> Row:
        """Return `opened`, `closed`, `status`, `events`, `joined` and `attachments`."""
        if not (rows := self.of("parts", entry)):
            raise _incomplete(entry)
        return rows[0]

    def _attempt(
        self, wanted: tuple[tuple[str, str], dict[str, str]]
    ) -> dict[str, list[Row]] | str:
        """Return the rows of each part in one file, or why it cannot be read."""
        try:
            return self._read(*wanted[0], wanted[1])
        except AgtraceError as error:
            return str(error)

    def _read(self, table: str, batch: str, parts: Mapping[str, str]) -> dict[str, list[Row]]:
        runs = sorted(parts.values())
        found: dict[str, list[Row]] = defaultdict(list)
        with self._shelf.open(table, batch) as file:
            by_run = file.schema_arrow.get_field_index("run")
            for number in range(file.num_row_groups):
                if not _may_hold(file.metadata.row_group(number).column(by_run).statistics, runs):
                    continue
                group = file.read_row_group(number, _COLUMNS[table], use_threads=False)
                ids, *columns = (group[name] for name in _COLUMNS[table])
                start = 0
                for part, own in groupby(ids.to_pylist()):
                    size = len(list(own))
                    if part in parts:
                        cells = (column.slice(start, size).to_pylist() for column in columns)
                        found[part] += zip(*cells, strict=True)
                    start += size
        return found


def _holding(table: str, entry: Entry) -> Sequence[str]:
    return entry.batches[-1:] if table == "parts" else entry.batches


def _may_hold(bounds: Any, runs: Sequence[str]) -> bool:
    if bounds is None or not bounds.has_min_max:
        return True
    nearest = bisect_left(runs, bounds.min)
    return nearest < len(runs) and runs[nearest] <= bounds.max


def _has_pieces(entry: Entry, heads: _Rows) -> bool:
    try:
        return any('"piece"' in record for record in heads.head(entry)[:2] if record)
    except AgtraceError:
        return False


def _put_together(entries: list[Entry], found: _Rows) -> RunLines:
    """Return a run's lines in the order that the store gives them."""
    beginnings, endings, statuses = [], [], {}
    events: list[Row] = []
    attachments: list[Row] = []
    for entry in entries:
        opened, closed, statuses[entry.part], event_count, _, attachment_count = found.head(entry)
        own_events, own_attachments = found.of("events", entry), found.of("attachments", entry)
        if (len(own_events), len(own_attachments)) != (event_count, attachment_count):
            raise _incomplete(entry)
        beginnings.append(opened)
        endings += [closed] if closed else []
        events += own_events
        attachments += own_attachments
    lines = [
        *(line for kind, line in attachments if kind == "piece"),
        *beginnings,
        *(line for _, line in sorted(events)),
        *(line for kind, line in attachments if kind != "piece"),
        *endings,
    ]
    return RunLines(entries[0].run, lines, statuses)


def _incomplete(entry: Entry) -> AgtraceError:
    return AgtraceError(f"The batch {entry.batches[-1]} does not hold the records that it lists.")
