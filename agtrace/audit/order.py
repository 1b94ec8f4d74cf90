"""Causal order: which events had to come before which.

Vector clocks with one slot a strand. A clock is an immutable tree that shares its branches with the
clocks it came from, so that a step costs little even among a hundred thousand tasks.
"""

from operator import is_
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
        self.position = {event.seq: at for at, event in enumerate(recording.events)}
        """Where each event stands in the timeline."""
        strands = dict.fromkeys(event.strand for event in recording.events)
        self._slot = {strand: slot for slot, strand in enumerate(strands)}
        self._shift = max(len(strands).bit_length() - 1, 0) // _BITS * _BITS
        self._recording = recording
        self._clock: dict[int, Clock] = {}
        self._including: dict[int, Clock] = {}
        latest: dict[str, Clock] = {}
        for event in recording.events:
            clock = latest.get(event.strand)
            for cause in event.after:
                clock = _merge(clock, self._up_to(cause), self._shift)
            self._clock[event.seq] = latest[event.strand] = clock

    def before(self, first: Event, second: Event) -> bool:
        """Say whether `first` is among the causes of `second`."""
        position = self.position[first.seq]
        if position >= self.position[second.seq]:
            return False
        if first.strand == second.strand:
            return True
        node: Any = self._clock[second.seq]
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
            if seq in self._clock and seq not in known:
                slot = self._slot[self._recording.by_seq[seq].strand]
                own = _single(slot, self.position[seq], self._shift)
                known[seq] = _merge(self._clock[seq], own, self._shift)
            elif seq in joins and seq not in known:
                known[seq] = None
                waiting += [seq, *joins[seq]]  # it comes up again once its causes are known
            elif seq in joins and known[seq] is None:
                for part in joins[seq]:
                    known[seq] = _merge(known[seq], known.get(part), self._shift)
        return known.get(cause)  # None if it was lost, or is in a part that is not here


def _single(slot: int, position: int, shift: int) -> Clock:
    node: list[Any] = [None if shift else -1] * _WIDTH
    node[slot >> shift & _WIDTH - 1] = _single(slot, position, shift - _BITS) if shift else position
    return tuple(node)


def _merge(one: Clock, other: Clock, shift: int) -> Clock:
    """Return the later of two clocks in each slot, sharing all that it can with them."""
    if one is None or other is None or one is other:
        return one or other
    if shift:
        below = shift - _BITS
        pairs = zip(one, other, strict=True)
        both = tuple([a if b is None or a is b else _merge(a, b, below) for a, b in pairs])
    else:
        both = tuple(map(max, one, other))
    return other if all(map(is_, both, other)) else one if all(map(is_, both, one)) else both
