"""Puts the events of several processes in one order, in which no effect precedes its cause."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from heapq import heappop, heappush

from agtrace.events import PART, Event


def interleave(
    events: Sequence[Event],
    joins: Mapping[int, Sequence[int]],
    moment: Callable[[Event], float],
    earlier: Mapping[int, Sequence[int]] | None = None,
) -> list[Event]:
    """Merge processes, each in its own order. `moment` only decides between concurrent events.

    `earlier` names events that came before one without causing it.
    """
    lanes: dict[int, deque[Event]] = defaultdict(deque)
    for event in events:
        lanes[event.seq // PART].append(event)
    unplaced = {event.seq for event in events}
    open_joins = {join: list(causes) for join, causes in joins.items()}
    ready: list[tuple[float, int]] = []
    held: list[tuple[float, int]] = []
    waiting: dict[int, list[Event]] = defaultdict(list)

    def offer(event: Event) -> None:
        causes = [*event.after, *(earlier or {}).get(event.seq, ())]
        cause = _first_unplaced(causes, unplaced, open_joins)
        heappush(ready if cause is None else held, (moment(event), event.seq))
        if cause is not None:
            waiting[cause].append(event)

    for lane in lanes.values():
        offer(lane[0])
    timeline = []
    while unplaced:
        # Order that was only assumed can form a circle. The earliest event then goes anyway.
        _, seq = heappop(ready or held)
        if seq not in unplaced:
            continue
        lane = lanes[seq // PART]
        timeline.append(event := lane.popleft())
        event.after = tuple([cause for cause in event.after if cause not in unplaced])
        unplaced.remove(seq)
        for follower in waiting.pop(seq, ()):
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
