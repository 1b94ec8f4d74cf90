"""Compares each record that a replay writes with the one that was recorded."""

from msgspec.structs import replace

from agtrace.events import Agent, Closed, Event, Opened, Release, State, Yield
from agtrace.recording import Recording
from agtrace.replay import explain
from agtrace.replay.compare import Comparer, content
from agtrace.replay.protocol import Divergence


class Checker:
    """Each method returns how the two differ, or None."""

    def __init__(self, recording: Recording, comparer: Comparer) -> None:
        self._recording, self._comparer = recording, comparer
        self.live_names: dict[str, str] = {}
        """For the recorded name of each state, the one that it has now."""
        self._withheld: dict[int, tuple[Yield, Yield]] = {}
        """The items that cannot be compared until they are released, each with its recording."""

    def event(self, event: Event, expected: Event | None) -> Divergence | None:
        if isinstance(event, Yield) and isinstance(expected, Yield):
            if event.withheld:
                self._withheld[event.seq] = event, expected
            if event.withheld or expected.withheld:
                event = replace(event, value=expected.value, withheld=expected.withheld)
        if isinstance(event, State) and isinstance(expected, State):
            self.live_names[expected.state] = event.state
        elif isinstance(event, Agent) and isinstance(expected, Agent):
            self.live_names.update(
                zip(expected.states.values(), event.states.values(), strict=False)
            )
        difference = expected and self._comparer.first_difference(content(expected), content(event))
        if expected and not difference:
            return None
        if expected and difference and expected.kind == event.kind:
            return explain.mismatch(expected, event, difference)
        return explain.unexpected(event, expected, self._recording.events)

    def release(self, release: Release) -> Divergence | None:
        if release.of not in self._withheld:
            return None
        item, expected = self._withheld.pop(release.of)
        return self.event(replace(item, value=release.value, withheld=False), expected)

    def boundary(self, record: Opened | Closed) -> Divergence | None:
        info, begins = self._recording.info, isinstance(record, Opened)
        fields = record.VALUES if begins else (*record.VALUES, "status")
        sides = info.opened if begins else info.closed, record
        difference = self._comparer.first_difference(
            *({name: getattr(side, name, None) for name in fields} for side in sides)
        )
        return difference and explain.other_boundary("began" if begins else "ended", difference)
