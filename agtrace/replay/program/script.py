"""A recording, arranged for playing: what replay serves, and what must happen in which order."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from agtrace.events import PART, Agent, Event, Return, Tool, Turn
from agtrace.recording import Recording

STARTED_IN = re.compile(r"\.in(\d+)")


@dataclass(slots=True)
class Cue:
    """One thing that a strand does in its turn: an event, or a step that leaves none."""

    strand: str
    event: Event | None = None
    turn: str = ""
    outcome: str = ""
    done: bool = False


class Script:
    """Sorts out which tools are served, and which events their answers must stand in for."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._host: dict[int, Tool] = {}
        self.running_tools = self._tools_with_agents()
        """Tools whose body runs again, because an agent is never stubbed."""
        self.inside: dict[int, list[Event]] = defaultdict(list)
        """For each served tool, the events of its body."""
        for event in recording.events:
            host = self._host.get(event.call or 0)
            if host and not (isinstance(event, Return) and event.of == host.seq):
                self.inside[host.seq].append(event)
            if isinstance(event, Tool) and event.seq not in self.running_tools:
                self._host[event.seq] = host or event

    @property
    def served_tools(self) -> Collection[int]:
        return self._host.keys()

    def is_hidden(self, event: Event) -> bool:
        """Say whether an event happened in the body of a served tool."""
        return (event.call or 0) in self._host

    def cues(self, number: int) -> Iterator[Cue]:
        turns: dict[int, list[Turn]] = defaultdict(list)
        for turn in sorted(self.recording.turns, key=lambda turn: turn.number):
            turns[turn.follows].append(turn)
        yield from map(_cue, turns[number * PART])
        for event in self.recording.events:
            yield Cue(self._playing_strand(event), event)
            yield from map(_cue, turns[event.seq])

    def _playing_strand(self, event: Event) -> str:
        """The strand that waits for a served tool also plays the events of the tool's threads."""
        for match in STARTED_IN.finditer(event.strand):
            if int(match[1]) in self._host:
                return event.strand[: match.start()]
        return event.strand

    def _tools_with_agents(self) -> set[int]:
        found = set()
        for event in self.recording.events:
            tool = (
                self.recording.by_seq.get(event.within or 0) if isinstance(event, Agent) else None
            )
            while tool is not None and tool.seq not in found:
                found.add(tool.seq)
                tool = self.recording.by_seq.get(tool.call or 0)
        return found


def _cue(turn: Turn) -> Cue:
    name, _, outcome = turn.what.partition("=")
    return Cue(turn.strand, turn=name, outcome=outcome)
