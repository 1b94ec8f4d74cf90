"""Puts the events of several processes in one order, in which no effect precedes its cause."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from heapq import heappop, heappush
from typing import NamedTuple

from agtrace.events import PART, Event


class Reason(IntEnum):
    """Why an event is held back. Where none can go, the one with the weakest reason does."""

    LOCK = 0  # which may have run out instead
    VALUE = 1
    MESSAGE = 2  # which is a cause, and would be lost as one
    CAUSE = 3


class Want(NamedTuple):
    """What an event should follow, if it can: the `seq` of another, or a thing that one brings."""

    thing: Hashable
    reason: Reason


class Guide:
    """Knows more of the order than the causes tell. This one only keeps each process in its own."""

    def lane(self, event: Event) -> int:
        """Name the events among which this one keeps its place."""
        return event.seq // PART

    def earlier(self, event: Event) -> Sequence[int]:
        """Return events of other lanes that came before this one, without causing it."""
        return ()

    def wanted(self, event: Event) -> Want | None:
        """Called when an event is next, to hold it back."""
        return None

    def place(self, event: Event) -> Iterable[Hashable]:
        """Note that an event has its place, and return what it brings."""
        return ()


def interleave(
    events: Sequence[Event],
    joins: Mapping[int, Sequence[int]],
    moment: Callable[[Event], float],
    guide: Guide = Guide(),  # noqa: B008
) -> list[Event]:
    """Merge processes, each in its own order. `moment` only decides between concurrent events."""
    lanes: dict[int, deque[Event]] = defaultdict(deque)
    for event in events:
        lanes[guide.lane(event)].append(event)
    unplaced = {event.seq for event in events}
    open_joins = {join: list(causes) for join, causes in joins.items()}
    ready: list[tuple[float, int, int]] = []
    held: list[tuple[int, float, int, int]] = []
    waiting: dict[Hashable, list[Event]] = defaultdict(list)

    def hold(event: Event, until: Hashable, reason: Reason) -> None:
        heappush(held, (reason, moment(event), event.seq, guide.lane(event)))
        waiting[until].append(event)

    def offer(event: Event) -> None:
        cause = _first_unplaced([*event.after, *guide.earlier(event)], unplaced, open_joins)
        if cause is None:
            heappush(ready, (moment(event), event.seq, guide.lane(event)))
        else:
            hold(event, cause, Reason.CAUSE)

    for lane in lanes.values():
        offer(lane[0])
    timeline = []
    while unplaced:
        # Order that was only assumed can form a circle. The earliest event then goes anyway.
        is_stuck = not ready
        seq, name = heappop(held)[2:] if is_stuck else heappop(ready)[1:]
        if seq not in unplaced:
            continue
        lane = lanes[name]
        if not is_stuck and (want := guide.wanted(lane[0])):
            hold(lane[0], *want)
            continue
        timeline.append(event := lane.popleft())
        event.after = tuple([cause for cause in event.after if cause not in unplaced])
        unplaced.remove(seq)
        for thing in (seq, *guide.place(event)):
            for follower in waiting.pop(thing, ()):
                offer(follower)
        if lane:
            offer(lane[0])
    return timeline


def _first_unplaced(
    causes: list[int], unplaced: set[int], open_joins: dict[int, list[int]]
) -> int | None:
    """Look through joins too, and strike off in them what is placed."""
    stack = [causes]
    entered: set[int] = set()
    while stack:
        if not stack[-1]:
            stack.pop()
        elif (cause := stack[-1][-1]) in unplaced:
            return cause
        elif open_joins.get(cause) and cause not in entered:
            entered.add(cause)
            stack.append(open_joins[cause])
        else:
            stack[-1].pop()
    return None
