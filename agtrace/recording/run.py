"""A run in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec

from agtrace.events import (
    PART,
    Aside,
    Blocked,
    Closed,
    Event,
    Joined,
    Opened,
    Process,
    Status,
    Turn,
)
from agtrace.values.tags import plain

_WORST_FIRST: tuple[Status, ...] = ("running", "crashed", "error", "ok")


@dataclass(frozen=True)
class RunInfo:
    """A run, or one service's part of a run, without its events."""

    opened: Opened
    closed: Closed | None
    status: Status
    events: int
    joined: Joined | None = None
    several: "tuple[RunInfo, ...]" = ()
    """The parts, where there is more than one. `opened` and `closed` are those of the first."""

    @property
    def id(self) -> str:
        return self.joined.trace if self.joined else self.opened.run

    @property
    def parts(self) -> "tuple[RunInfo, ...]":
        return self.several or (self,)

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
    """The waits that were never woken, or only after another was given up."""
    processes: list[Process] = field(default_factory=list)
    asides: list[Aside] = field(default_factory=list)

    @cached_property
    def by_seq(self) -> dict[int, Event]:
        return {event.seq: event for event in self.events}

    @cached_property
    def lost(self) -> int:
        """How many records are known to be missing."""
        last = {event.seq // PART: event.seq % PART for event in self.events}
        reported = 0
        for part in self.info.parts:
            if part.closed:
                process, count = divmod(part.closed.last, PART)
                last[process] = max(last.get(process, 0), count)
                reported += part.closed.lost
        return max(reported, sum(last.values()) - len(self.events))


def join_infos(parts: Sequence[RunInfo]) -> RunInfo:
    """Return the run that has these parts. The one that began it comes first, if it is there."""
    if len(parts) == 1:
        return parts[0]
    ordered = sorted(parts, key=rank)
    statuses = {part.status for part in parts}
    status = next(status for status in _WORST_FIRST if status in statuses)
    events = sum(part.events for part in parts)
    return replace(ordered[0], status=status, events=events, several=tuple(ordered))


def rank(part: RunInfo) -> tuple[bool, str, str]:
    return part.joined is not None, part.name, part.opened.run  # not by time: clocks differ


Statuses = Status | Mapping[str, Status]
"""The status of a part that has no end: for all of them, or by the part's own id."""


def statuses_of(run: RunInfo) -> Statuses:
    return {part.opened.run: part.status for part in run.parts}


def describe(event: Event) -> dict[str, Any]:
    """Return every field of an event as strict JSON data."""
    fields = {name: getattr(event, name) for name in event.__struct_fields__}
    described = {"seq": event.seq, "kind": event.kind, "agent": event.agent, **fields}
    return dict(plain(msgspec.to_builtins(described)))
