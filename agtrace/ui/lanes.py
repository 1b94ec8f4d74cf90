"""Lays a stretch of a run out in lanes: one for each agent, with events in order along it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from math import inf

from agtrace import events as e
from agtrace.audit.deliveries import handoffs
from agtrace.recording import Recording

WINDOW = 90
"""How many events the timeline shows at once."""
TOP = 24
_MOST_ROWS = 6
_ROW_HEIGHTS = ((5, 58), (9, 40), (inf, 34))
"""By the number of rows in all."""


class Course:
    """What the timeline needs of a whole run, worked out once."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.events = recording.events
        self.place = {event.seq: at for at, event in enumerate(self.events)}
        self.acts = [event for event in self.events if isinstance(event, e.Agent)]
        self.drawn = [at for at, event in enumerate(self.events) if self._is_drawn(event)]
        self.last_start = max(0, len(self.drawn) - WINDOW)
        self.handoffs = handoffs(recording)

    @cached_property
    def ends(self) -> dict[int, int]:
        """For each act, the place of its last event. A framework commits writes after a return."""
        ends = {
            event.act: at for at, event in enumerate(self.events) if event.act and not _late(event)
        }
        last = len(self.events) - 1
        return {act.seq: ends.get(act.seq, last) if act.end else last for act in self.acts}

    def window(self, start: int) -> list[int]:
        """Return the places of the drawn events from one on."""
        start = min(max(start, 0), self.last_start)
        return self.drawn[start : start + WINDOW]

    def around(self, seqs: Collection[int]) -> list[int]:
        """Return the places of these events and of those nearest to them, however far apart."""
        places = [self.place[seq] for seq in seqs if seq in self.place][: WINDOW // 2]
        if len(self.drawn) <= WINDOW or not places:
            return sorted({*self.window(0), *places})
        chosen = set(places)
        centres = [bisect_left(self.drawn, place) for place in places]
        for distance in range(WINDOW):
            nearby = (centre + side for centre in centres for side in (distance, -distance))
            chosen.update(self.drawn[at] for at in nearby if 0 <= at < len(self.drawn))
            if len(chosen) >= WINDOW:
                break
        return sorted(chosen)

    def _is_drawn(self, event: e.Event) -> bool:
        if isinstance(event, e.Return):
            return isinstance(self.recording.by_seq.get(event.of), e.Agent)
        if isinstance(event, e.Read):
            return event.agent is not None
        return not isinstance(event, e.Draw | e.Propose | e.State | e.Carry)


class Lanes:
    """Where things go: x counts columns, and y is in pixels."""

    def __init__(self, course: Course, places: Sequence[int], prominent: Collection[int]) -> None:
        self.course = course
        self.places = places
        self.events = [course.events[place] for place in places]
        self._shown = {event.seq for event in self.events}
        self.acts = [
            act
            for act in course.acts
            if course.place[act.seq] <= places[-1]
            and course.ends[act.seq] >= places[0]
            and places[bisect_left(places, course.place[act.seq])] <= course.ends[act.seq]
        ][: WINDOW * 2]
        self._columns = list(_spread(self.events, prominent))
        self.width = max(self._columns[-1] + 1.2, 8)
        self._rows = self._stack(self.acts)
        self.arrows = [
            delivery
            for delivery in course.handoffs
            if self.shows(delivery.sent) or (delivery.arrival and self.shows(delivery.arrival))
        ][: WINDOW * 2]

        depths: dict[str | None, int] = {}
        for event in sorted([*self.acts, *self.events], key=lambda event: course.place[event.seq]):
            depths[event.agent] = max(depths.get(event.agent, 1), self._rows.get(event.seq, 0) + 1)
        for arrow in self.arrows:
            depths.setdefault(arrow.sent.agent, 1)
            depths.setdefault(arrow.arrival.agent if arrow.arrival else arrow.receiver, 1)
        self.row_height = next(
            height for most, height in _ROW_HEIGHTS if sum(depths.values()) <= most
        )
        self.bands: dict[str | None, tuple[int, int]] = {}
        self.height = TOP
        for agent, depth in depths.items():
            self.bands[agent] = self.height, self.height + depth * self.row_height
            self.height += depth * self.row_height

    @property
    def has_captions(self) -> bool:
        return self.row_height > 40

    def shows(self, event: e.Event) -> bool:
        return event.seq in self._shown

    def x(self, event: e.Event) -> float:
        return self.x_at(self.course.place[event.seq])

    def x_at(self, place: int) -> float:
        """Return a place's column. One that is not shown falls between its neighbours."""
        at = bisect_left(self.places, place)
        if at == len(self.places):
            return self._columns[-1] + 0.9
        return self._columns[at] - (0 if self.places[at] == place else 0.45)

    def y(self, event: e.Event) -> float:
        act = self.course.recording.by_seq.get(event.act or 0)
        row = self._rows.get(act.seq, 0) if act and act.agent == event.agent else 0
        return self.lane(event.agent) + row * self.row_height

    def lane(self, agent: str | None) -> float:
        return self.bands[agent][0] + self.row_height / 2 - 4 * self.has_captions

    def breaks(self) -> Iterable[float]:
        """Yield where a stretch of the run is left out."""
        drawn = self.course.drawn
        for at, (before, after) in enumerate(zip(self.places, self.places[1:], strict=False)):
            if bisect_left(drawn, after) > bisect_left(drawn, before + 1):
                yield (self._columns[at] + self._columns[at + 1]) / 2

    def _stack(self, acts: Iterable[e.Agent]) -> dict[int, int]:
        """Give the acts of one agent that overlap a row each."""
        busy: dict[str | None, list[int]] = defaultdict(lambda: [-1] * _MOST_ROWS)
        rows = {}
        for act in acts:
            start, until = self.course.place[act.seq], busy[act.agent]
            free = (row for row, end in enumerate(until) if end < start)
            rows[act.seq] = row = next(free, until.index(min(until)))
            until[row] = self.course.ends[act.seq]
        return rows


def _late(event: e.Event) -> bool:
    """Say whether an event is credited to an act that may have ended long before."""
    return isinstance(event, e.Handoff) and event.via == "result"


def _spread(events: Sequence[e.Event], prominent: Collection[int]) -> Iterable[float]:
    """Yield a column for each event, with more room for those that carry a large mark."""
    wide = max(1.0, len(events) / 30)
    edge = 0.0
    for event in events:
        width = wide if event.seq in prominent else 1.0
        if isinstance(event, e.Agent | e.Return) and event.seq not in prominent:
            width = 0.6
        yield edge + width / 2
        edge += width
