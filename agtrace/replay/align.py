"""Pairs the events of two runs by agent and cause, whatever order they happened in."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import zip_longest

from agtrace.events import Agent, Draw, Event, Model, Propose, State
from agtrace.recording import Recording

Pair = tuple[Event | None, Event | None]
Fingerprint = Callable[[Event], Hashable]

_LONGEST_SEARCH = 2000


def align(left: Recording, right: Recording, prints: tuple[Fingerprint, Fingerprint]) -> list[Pair]:
    """Return every event that says something, with its counterpart or None, in timeline order.

    `prints` give, for each side, a value that is equal for events with the same content.
    """
    sides = _Side(left), _Side(right)
    pairs: list[Pair] = []
    acts: deque[tuple[int | None, int | None]] = deque([(0, 0)])
    while acts:
        here = acts.popleft()
        own = [side.own.get(act, []) for side, act in zip(sides, here, strict=True)]
        called = [side.called.get(act, []) for side, act in zip(sides, here, strict=True)]
        pairs += _in_sequence(own[0], own[1])
        for one, other in _by_content(called[0], called[1], prints) if any(called) else ():
            pairs.append((one, other))
            acts.append((one.seq if one else None, other.seq if other else None))
    return _in_timeline_order(pairs, sides[0].position, sides[1].position)


class _Side:
    def __init__(self, recording: Recording) -> None:
        self.position = {event.seq: at for at, event in enumerate(recording.events)}
        self.own: dict[int | None, list[Event]] = defaultdict(list)
        self.called: dict[int | None, list[Event]] = defaultdict(list)
        for event in recording.events:
            if isinstance(event, Agent):
                self.called[event.parent or 0].append(event)
            elif _says_something(event):
                self.own[event.act or 0].append(event)
        # The order in which strands were started is the program's; that of their events is luck.
        for events in (*self.own.values(), *self.called.values()):
            events.sort(key=lambda event: _natural(event.strand))


def _says_something(event: Event) -> bool:
    if isinstance(event, Draw):
        # What a tool draws, as for its pause before a retry, counts only by the tool's result.
        return (event.name.startswith("random.") and event.call is None) or event.name == "input"
    return not isinstance(event, Propose) and (not isinstance(event, State) or event.watched)


@lru_cache(maxsize=1 << 10)
def _natural(strand: str) -> list[tuple[int, str]]:
    return [(len(part), part) for part in re.split(r"(\d+)", strand)]


def _shape(event: Event) -> Hashable:
    for field in ("key", "to", "subject"):
        if subject := getattr(event, field, None):
            return type(event), subject
    return type(event), None if isinstance(event, Model) else getattr(event, "name", None)


def _in_sequence(left: list[Event], right: list[Event]) -> Iterator[Pair]:
    shapes = list(map(_shape, left)), list(map(_shape, right))
    if shapes[0] == shapes[1]:
        yield from zip(left, right, strict=True)
    elif len(left) + len(right) > _LONGEST_SEARCH:  # the search is quadratic
        yield from _grouped(left, right, _shape)
    else:
        for verdict, i, j, k, m in SequenceMatcher(None, *shapes, autojunk=False).get_opcodes():
            if verdict == "equal":
                yield from zip(left[i:j], right[k:m], strict=True)
            else:
                yield from ((event, None) for event in left[i:j])
                yield from ((None, event) for event in right[k:m])


def _by_content(
    left: list[Event], right: list[Event], prints: tuple[Fingerprint, Fingerprint]
) -> Iterator[Pair]:
    """Pair acts that were given the same input, and then the other acts of each agent in order."""
    waiting: dict[Hashable, deque[Event]] = defaultdict(deque)
    for event in right:
        waiting[prints[1](event)].append(event)
    unpaired, taken = [], set()
    for event in left:
        if same := waiting[prints[0](event)]:
            taken.add(same[0].seq)
            yield event, same.popleft()
        else:
            unpaired.append(event)
    yield from _grouped(unpaired, [e for e in right if e.seq not in taken], lambda e: e.agent)


def _grouped(left: list[Event], right: list[Event], group: Fingerprint) -> Iterator[Pair]:
    groups: dict[Hashable, tuple[list[Event], list[Event]]] = defaultdict(lambda: ([], []))
    for side, events in enumerate((left, right)):
        for event in events:
            groups[group(event)][side].append(event)
    for ones, others in groups.values():
        yield from zip_longest(ones, others)


def _in_timeline_order(
    pairs: list[Pair], left: dict[int, int], right: dict[int, int]
) -> list[Pair]:
    """Follow the left run. An event that only the right has stands after its neighbour there."""
    place: dict[int, tuple[int, int]] = {}
    anchor = -1
    for one, other in sorted(
        (p for p in pairs if p[1]), key=lambda p: right[p[1].seq if p[1] else 0]
    ):
        anchor = left[one.seq] if one else anchor
        place[other.seq if other else 0] = anchor, right[other.seq if other else 0] + 1
    return sorted(
        pairs, key=lambda p: (left[p[0].seq], 0) if p[0] else place[p[1].seq if p[1] else 0]
    )
