"""Causal order: which events had to come before which.

Vector clocks with one slot for each strand, or for each chain of strands that follow one another.
A clock is an immutable tree that shares its branches with the clocks it came from, so that a step
costs little even among a hundred thousand tasks.
"""

from collections import defaultdict, deque
from itertools import count
from operator import attrgetter, is_
from typing import Any, TypeAlias

from agtrace.events import Event
from agtrace.recording import Recording

Clock: TypeAlias = tuple[Any, ...] | None
"""For each slot, the position of the latest event in it that is a cause. None is no causes."""

_BITS = 4
_WIDTH = 1 << _BITS


class Order:
    """Answers "did this cause that?" in a few steps, however long the run."""

    def __init__(self, recording: Recording) -> None:
        events, by_seq = recording.events, recording.by_seq
        # Most positions are also some event's number, which need not take memory twice.
        places = (event.seq if (event := by_seq.get(at)) else at for at in range(len(events)))
        self.position = dict(zip(map(attrgetter("seq"), events), places, strict=True))
        """Where each event stands in the timeline."""
        self._slot = _slots(recording, self.position)
        self._shift = max(max(self._slot.values(), default=0).bit_length() - 1, 0) // _BITS * _BITS
        self._recording = recording
        self._clock: list[Clock] = []
        self._including: dict[int, Clock] = {}
        self._merged_into: dict[int, str | int] = {}
        """For a branch of a clock in `_including`, the last strand or join to take it in."""
        latest: dict[str, Clock] = {}
        for event in events:
            clock = latest.get(event.strand)
            for cause in event.after:
                clock = self._merge(event.strand, clock, self._up_to(cause), self._shift)
                latest[event.strand] = clock
            self._clock.append(clock)
        del self._including, self._merged_into

    def before(self, first: Event, second: Event) -> bool:
        """Say whether `first` is among the causes of `second`."""
        position, later = self.position[first.seq], self.position[second.seq]
        if position >= later:
            return False
        if first.strand == second.strand:
            return True
        node: Any = self._clock[later]
        slot = self._slot[first.strand]
        for shift in range(self._shift, -1, -_BITS):
            if node is None:
                return False
            node = node[slot >> shift & _WIDTH - 1]
        return bool(node >= position)

    def concurrent(self, one: Event, other: Event) -> bool:
        return one.seq != other.seq and not self.before(one, other) and not self.before(other, one)

    def _up_to(self, cause: int) -> Clock:
        """Return the clock of a point just after an event, or after all the causes of a join."""
        joins, known, waiting = self._recording.joins, self._including, [cause]
        while waiting:
            seq = waiting.pop()
            at = self.position.get(seq, len(self._clock))
            if at < len(self._clock) and seq not in known:
                slot = self._slot[self._recording.events[at].strand]
                known[seq] = _advance(self._clock[at], slot, at, self._shift)
            elif seq in joins and seq not in known:
                known[seq] = None
                waiting += [seq, *joins[seq]]  # it comes up again once its causes are known
            elif seq in joins and known[seq] is None:
                for part in joins[seq]:
                    known[seq] = self._merge(seq, known[seq], known.get(part), self._shift)
        return known.get(cause)  # None if it was lost, or is in a part that is not here

    def _merge(self, owner: str | int, one: Clock, other: Clock, shift: int) -> Clock:
        """Return the later of an owner's clock and another in each slot, sharing what it can."""
        if one is None or other is None or one is other:
            return one or other
        if self._merged_into.get(id(other)) == owner:  # as when it waits for many tasks in turn
            return one
        self._merged_into[id(other)] = owner
        pairs, below = zip(one, other, strict=True), shift - _BITS
        if shift:
            both = [a if b is None or a is b else self._merge(owner, a, b, below) for a, b in pairs]
        else:
            both = [a if a > b else b for a, b in pairs]
        if all(map(is_, both, other)):
            return other
        return one if all(map(is_, both, one)) else tuple(both)


def _slots(recording: Recording, position: dict[int, int]) -> dict[str, int]:
    """Give each strand a slot. One that begins after another has been waited for inherits its slot.

    A program that starts and joins tasks for hours thus needs no more slots than ran at once.
    """
    events, joins = recording.events, recording.joins
    ends = {event.strand: at for at, event in enumerate(events)}
    slots: dict[str, int] = {}
    fresh = count()
    # For a strand, the slots that are free for what follows from it, and from which position on.
    joined: dict[str, deque[tuple[int, int]]] = defaultdict(deque)
    for at, event in enumerate(events):
        if event.strand in slots and not event.after:
            continue
        named = (part for cause in event.after for part in joins.get(cause, (cause,))[:_WIDTH])
        causes = [place for seq in named if (place := position.get(seq, at)) < at]
        for cause in causes:
            strand = events[cause].strand
            if ends.get(strand) == cause:
                del ends[strand]
                joined[event.strand].append((at, slots[strand]))
        if event.strand not in slots:
            pools = (joined.get(events[cause].strand) for cause in causes)
            free = (p for p, cause in zip(pools, causes, strict=True) if p and p[0][0] <= cause)
            pool = joined.get(event.strand) or next(free, None)
            slots[event.strand] = pool.popleft()[1] if pool else next(fresh)
    return slots


def _advance(clock: Clock, slot: int, position: int, shift: int) -> Clock:
    """Return a clock with one slot moved on to a position."""
    node: list[Any] = list(clock) if clock else [None if shift else -1] * _WIDTH
    index = slot >> shift & _WIDTH - 1
    node[index] = _advance(node[index], slot, position, shift - _BITS) if shift else position
    return tuple(node)
