"""A stored run in memory, read from the lines that a journal, the log or an export holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from agtrace.errors import AgtraceError
from agtrace.events import (
    FORMAT,
    PART,
    AnyRecord,
    Blocked,
    Call,
    Closed,
    Event,
    Join,
    Opened,
    Piece,
    Record,
    Return,
    Status,
    Turn,
)
from agtrace.values.pieces import Assembler
from agtrace.values.tags import TAG, plain

_decode = msgspec.json.Decoder(AnyRecord).decode


@dataclass(frozen=True)
class RunInfo:
    """A run without its events."""

    opened: Opened
    closed: Closed | None
    status: Status
    events: int

    @property
    def id(self) -> str:
        return self.opened.run

    @property
    def name(self) -> str:
        return self.opened.name

    @property
    def seconds(self) -> float | None:
        return self.closed.time - self.opened.time if self.closed else None


@dataclass(frozen=True)
class Recording:
    """A run with its events, causes before effects."""

    info: RunInfo
    events: list[Event]
    turns: list[Turn] = field(default_factory=list)
    joins: dict[int, tuple[int, ...]] = field(default_factory=dict)
    stuck: list[Blocked] = field(default_factory=list)
    """The waits that were never woken: the run ended, was killed, or cancelled them."""

    @cached_property
    def by_seq(self) -> dict[int, Event]:
        return {event.seq: event for event in self.events}

    @property
    def lost(self) -> int:
        """How many records are known to be missing."""
        last = {event.seq // PART: event.seq % PART for event in self.events}
        closed = self.info.closed
        last[0] = max(last.get(0, 0), closed.last if closed else 0)
        return max(closed.lost if closed else 0, sum(last.values()) - len(self.events))


def read_recording(
    lines: Iterable[str], *, typed: bool = False, status: Status = "crashed"
) -> Recording:
    """Return the run in these lines. A piece must come before the lines that use it.

    Values are plain data, or with `typed` keep the tags that replay needs. `status` applies where
    the run has no end.
    """
    pieces = Assembler(typed)
    opened, closed, events, turns, joins = None, None, [], [], {}
    waits: dict[str, Blocked] = {}
    for line in lines:
        record = read_record(line, pieces)
        if isinstance(record, Event):
            events.append(record)
        elif isinstance(record, Turn):
            turns.append(record)
        elif isinstance(record, Join):
            joins[record.id] = record.after
        elif isinstance(record, Blocked):
            waits[record.strand] = record
        elif isinstance(record, Piece):
            pieces.add(record.id, record.base, record.value)
        elif isinstance(record, Closed):
            closed = record
        elif isinstance(record, Opened):
            opened = record
    if opened is None:
        raise AgtraceError("The record that opens the run is missing.")
    info = RunInfo(opened, closed, closed.status if closed else status, len(events))
    stuck = [wait for wait in waits.values() if wait.ended != "woken"]
    recording = Recording(info, _in_order(events), turns, joins, stuck)
    _join_returns(recording)
    return recording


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
            setattr(record, name, pieces.expand(getattr(record, name)))
    return record


def newer_format(what: str, found: int) -> AgtraceError:
    return AgtraceError(
        f"{what} has format {found}, and this agtrace reads up to {FORMAT}. Upgrade agtrace."
    )


def describe(event: Event) -> dict[str, Any]:
    """Return every field of an event as strict JSON data."""
    fields = {name: getattr(event, name) for name in event.__struct_fields__}
    described = {"seq": event.seq, "kind": event.kind, "agent": event.agent, **fields}
    return dict(plain(msgspec.to_builtins(described)))


def _in_order(events: list[Event]) -> list[Event]:
    events.sort(key=lambda event: event.seq)
    if not events or events[0].seq // PART == events[-1].seq // PART:
        return events
    # The processes of one run share a machine, so its clock interleaves them.
    latest: dict[int, float] = {}

    def moment(event: Event) -> float:
        part = event.seq // PART
        latest[part] = max(event.time, latest.get(part, 0.0))
        return latest[part]

    return sorted(events, key=moment)


def _join_returns(recording: Recording) -> None:
    for event in recording.events:
        if isinstance(event, Return) and isinstance(call := recording.by_seq.get(event.of), Call):
            call.result, call.error = event.result, event.error
            call.outcome, call.end = event.outcome, event.seq
