"""Reads a run from the lines that a journal, the log or an export holds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

import msgspec

from agtrace.errors import AgtraceError
from agtrace.events import (
    FORMAT,
    PART,
    AnyRecord,
    Aside,
    Blocked,
    Call,
    Closed,
    Event,
    Join,
    Joined,
    Model,
    Opened,
    Piece,
    Process,
    Record,
    Release,
    Return,
    Turn,
    Yield,
)
from agtrace.progress import tracked
from agtrace.recording.abridging import Abridger
from agtrace.recording.calls import is_served
from agtrace.recording.external import link_external
from agtrace.recording.parts import weave
from agtrace.recording.run import Recording, RunInfo, Statuses, join_infos, rank
from agtrace.recording.sharing import share_what_recurs
from agtrace.recording.stuck import stuck
from agtrace.uncollected import uncollected
from agtrace.values.pieces import Assembler
from agtrace.values.tags import TAG

_decode = msgspec.json.Decoder(AnyRecord).decode
_BATCH = 1024
"""Events whose copies are merged at a time. A shorter run is not worth it."""


def read_recording(
    lines: Iterable[str], *, status: Statuses = "crashed", wire: bool = True, abridged: bool = False
) -> Recording:
    """Return the run in these lines, with all its parts, and its values as plain data."""
    parts = read_parts(lines, status=status, wire=wire, abridged=abridged)
    events = parts[0].events
    one_process = not events or events[0].seq // PART == events[-1].seq // PART
    serves_itself = any(map(is_served, set(map(attrgetter("strand"), events))))
    whole = parts[0]
    if len(parts) > 1 or not one_process or whole.info.joined or serves_itself:
        whole = Recording(join_infos([part.info for part in parts]), [])
        weave(whole, parts)
    link_external(whole.events, whole.joins)
    return replace(whole)  # without the indexes that were cached on the way


def drained(lines: Iterable[str]) -> Iterable[str]:
    """Return lines to read once. Each then leaves its list, so that its memory is used again."""
    if not isinstance(lines, list):
        return lines
    lines.reverse()
    return tracked((lines.pop() for _ in range(len(lines))), "Reading records", len(lines))


@uncollected()
def read_parts(
    lines: Iterable[str],
    *,
    typed: bool = False,
    status: Statuses = "crashed",
    wire: bool = True,
    abridged: bool = False,
) -> list[Recording]:
    """Return each part as it was recorded. A piece must come before the lines that use it.

    With `typed`, values keep the tags that replay needs. Without `wire`, a model's reply has its
    `result`, but not the far larger `response` that this came in. With `abridged`, a long text is
    cut short.
    """
    pieces = Abridger(typed) if abridged else Assembler(typed)
    events: dict[str, list[Event]] = defaultdict(list)
    others: dict[str, list[Record]] = defaultdict(list)
    latest: list[Event] = []
    asking: set[tuple[str, int]] = set()
    for line in lines:
        record = read_record(line, pieces)
        if isinstance(record, Event):
            events[record.run].append(record)
            if asking and type(record) is Return and (record.run, record.of) in asking:
                record.response = None
                asking.remove((record.run, record.of))
            elif type(record) is Model and not wire:
                asking.add((record.run, record.seq))
            latest.append(record)
            if len(latest) == _BATCH:
                share_what_recurs(latest)
                latest.clear()
        elif isinstance(record, Piece):
            pieces.add(record.id, record.base, record.value)
        else:
            others[record.run].append(record)
    parts = [_part(events[run], others[run], status) for run in {*events, *others} or {""}]
    return sorted(parts, key=lambda part: rank(part.info))


def _part(events: list[Event], others: list[Record], status: Statuses) -> Recording:
    opened, joined, closed, turns, joins = None, None, None, [], {}
    waits: list[Blocked] = []
    processes: dict[int, Process] = {}
    released: dict[int, Release] = {}
    for record in others:
        if isinstance(record, Turn):
            turns.append(record)
        elif isinstance(record, Join):
            joins[record.id] = record.after
        elif isinstance(record, Blocked):
            waits.append(record)
        elif isinstance(record, Process):
            processes[record.number] = record
        elif isinstance(record, Release):
            released[record.of] = record
        elif isinstance(record, Joined):
            joined = joined or record
        elif isinstance(record, Closed):
            closed = record
        elif isinstance(record, Opened):
            opened = record
    if opened is None:
        raise AgtraceError("The record that opens the run is missing.")
    unended = status if isinstance(status, str) else status.get(opened.run, "crashed")
    info = RunInfo(opened, closed, closed.status if closed else unended, len(events), joined)
    events.sort(key=attrgetter("seq"))
    _join_returns(events)
    for event in events if released else ():
        if isinstance(event, Yield) and event.seq in released:
            event.value, event.withheld = released[event.seq].value, False
    asides = [record for record in others if isinstance(record, Aside)]
    return Recording(info, events, turns, joins, stuck(waits), list(processes.values()), asides)


def read_record(line: str, pieces: Assembler) -> Record:
    """Return the record in one line, with its values put together."""
    try:
        record: Record = _decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        raise AgtraceError(f"A record is damaged: {error}.") from None
    if isinstance(record, Opened) and record.format > FORMAT:
        raise newer_format(f"Run {record.run}", record.format)
    if TAG in line:
        for name in record.VALUES:
            if value := getattr(record, name):
                setattr(record, name, pieces.expand(value))
    return record


def newer_format(what: str, found: int) -> AgtraceError:
    return AgtraceError(
        f"{what} has format {found}, and this agtrace reads up to {FORMAT}. Upgrade agtrace."
    )


def _join_returns(events: list[Event]) -> None:
    calls: dict[int, Call] = {}
    for event in events:
        if isinstance(event, Call):
            calls[event.seq] = event
        elif isinstance(event, Return) and (call := calls.pop(event.of, None)):
            call.result, call.error = event.result, event.error
            call.outcome, call.end = event.outcome, event.seq
