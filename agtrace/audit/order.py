"""Causal order: which events had to come before which.

Vector clocks, kept small in two ways: a strand takes over the slot of one that has ended before
it, and events share a clock until a cause from elsewhere changes it.
"""

from agtrace.events import Event
from agtrace.recording import Recording

Clock = dict[int, int]
"""For each slot, the position of the latest event in it that is a cause."""


class Order:
    """Answers "did this cause that?" in constant time."""

    def __init__(self, recording: Recording) -> None:
        self.position = {event.seq: at for at, event in enumerate(recording.events)}
        """Where each event stands in the timeline."""
        self._joins = recording.joins
        self._slot: dict[int, int] = {}
        self._clock: dict[int, Clock] = {}
        self._merged: dict[tuple[int, ...], Clock] = {}
        self._free: dict[int, list[int]] = {}
        self._slot_ends: list[int] = []
        ends = {event.strand: at for at, event in enumerate(recording.events)}
        previous: dict[str, int] = {}
        for event in recording.events:
            last = previous.get(event.strand)
            if last is None:
                clock = self._merge(event.after)
                slot = self._take_slot(clock, ends[event.strand])
            else:
                clock = self._merge((last, *event.after)) if event.after else self._clock[last]
                slot = self._slot[last]
            self._slot[event.seq], self._clock[event.seq] = slot, clock
            previous[event.strand] = event.seq

    def before(self, first: Event, second: Event) -> bool:
        """Say whether `first` is among the causes of `second`."""
        slot, position = self._slot[first.seq], self.position[first.seq]
        if slot == self._slot[second.seq]:
            return position < self.position[second.seq]
        return self._clock[second.seq].get(slot, -1) >= position

    def concurrent(self, one: Event, other: Event) -> bool:
        return one is not other and not self.before(one, other) and not self.before(other, one)

    def _merge(self, causes: tuple[int, ...]) -> Clock:
        """Return the clock of a point that follows all these events and joins."""
        if (known := self._merged.get(causes)) is not None:
            return known
        clock: Clock = {}
        taken: set[int] = set()
        seen, waiting = set(causes), list(causes)
        while waiting:
            cause = waiting.pop()
            if cause in self._joins:
                further = [other for other in self._joins[cause] if other not in seen]
                seen.update(further)
                waiting += further
            elif cause in self._slot:  # else it was lost, or is in a part that is not here
                inherited = {} if id(self._clock[cause]) in taken else self._clock[cause]
                taken.add(id(inherited))
                for slot, position in (
                    *inherited.items(),
                    (self._slot[cause], self.position[cause]),
                ):
                    if position > clock.get(slot, -1):
                        clock[slot] = position
        self._merged[causes] = clock
        return clock

    def _take_slot(self, clock: Clock, end: int) -> int:
        free = self._free.get(id(clock))
        if free is None:
            free = self._free[id(clock)] = list(clock)
        while free:
            slot = free.pop()
            if clock[slot] >= self._slot_ends[slot]:
                self._slot_ends[slot] = end
                return slot
        self._slot_ends.append(end)
        return len(self._slot_ends) - 1
