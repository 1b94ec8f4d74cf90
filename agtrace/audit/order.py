"""Causal order: which events had to come before which.

Vector clocks with one slot for each strand, or for each chain of strands that follow one another.
A clock is an immutable tree that shares its branches with the clocks it came from, so that a step
costs little even among a hundred thousand tasks.
"""

from collections import defaultdict, deque
from itertools import count
from operator import eq, is_
from typing import Any, TypeAlias

from agtrace.events import Event
from agtrace.recording import Recording

Clock: TypeAlias = tuple[Any, ...] | None
"""For each slot, the position of the latest event in it that is a cause. None is no causes."""
Positions: TypeAlias = dict[int, int] | list[int]
"""Where each event stands in the timeline. Index it with the event's `seq`."""

_MOST_BITS = 4
_JOINED_CAUSES = 16


class Order:
    """Answers "did this cause that?" in a few steps, however long the run."""

    def __init__(self, recording: Recording) -> None:
        self.position = _positions(recording)
        self._slot = _slots(recording, self.position)
        slot_bits = max(self._slot.values(), default=0).bit_length() or 1
        self._bits = min(slot_bits, _MOST_BITS)
        """How much of a slot's number each level of a clock takes."""
        self._last = (1 << self._bits) - 1
        self._shift = (slot_bits - 1) // self._bits * self._bits
        self._recording = recording
        self._clock: list[Clock] = []
        self._including: dict[int, Clock] = {}
        self._merged_into: dict[int, str | int] = {}
        """For a branch of a clock in `_including`, the last strand or join to take it in."""
        latest: dict[str, Clock] = {}
        for event in recording.events:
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
        for shift in range(self._shift, -1, -self._bits):
            if node is None:
                return False
            node = node[slot >> shift & self._last]
        return bool(node >= position)

    def concurrent(self, one: Event, other: Event) -> bool:
        return one.seq != other.seq and not self.before(one, other) and not self.before(other, one)

    def _up_to(self, cause: int) -> Clock:
        """Return the clock of a point just after an event, or after all the causes of a join."""
        joins, known, waiting = self._recording.joins, self._including, [cause]
        while waiting:
            seq = waiting.pop()
            at = self.position[seq] if seq in self._recording.by_seq else len(self._clock)
            if at < len(self._clock) and seq not in known:
                slot = self._slot[self._recording.events[at].strand]
                known[seq] = self._advance(self._clock[at], slot, at, self._shift)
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
        pairs, below = zip(one, other, strict=True), shift - self._bits
        if shift:
            both = [a if b is None or a is b else self._merge(owner, a, b, below) for a, b in pairs]
        else:
            both = [a if a > b else b for a, b in pairs]
        if all(map(is_, both, other)):
            return other
        return one if all(map(is_, both, one)) else tuple(both)

    def _advance(self, clock: Clock, slot: int, position: int, shift: int) -> Clock:
        """Return a clock with one slot moved on to a position."""
        node: list[Any] = list(clock) if clock else [None if shift else -1] * (self._last + 1)
        index, below = slot >> shift & self._last, shift - self._bits
        node[index] = self._advance(node[index], slot, position, below) if shift else position
        return tuple(node)


def _positions(recording: Recording) -> Positions:
    numbers = [event.seq for event in recording.events]
    if all(map(eq, numbers, count(1))):  # as in one process: a list takes a fifth of the memory
        return [-1, 0, *numbers[:-1]]
    return dict(zip(numbers, count()))


def _slots(recording: Recording, position: Positions) -> dict[str, int]:
    """Give each strand a slot. One that begins after another has been waited for inherits its slot.

    A program that starts and joins tasks for hours thus needs no more slots than ran at once.
    """
    events, joins, by_seq = recording.events, recording.joins, recording.by_seq
    ends = {event.strand: at for at, event in enumerate(events)}
    slots: dict[str, int] = {}
    fresh = count()
    # For a strand, the slots that are free for what follows from it, and from which position on.
    joined: dict[str, deque[tuple[int, int]]] = defaultdict(deque)
    for at, event in enumerate(events):
        if event.strand in slots and not event.after:
            continue
        named = (part for seq in event.after for part in joins.get(seq, (seq,))[:_JOINED_CAUSES])
        causes = [position[seq] for seq in named if seq in by_seq and position[seq] < at]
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
