"""The processes of a recording, and which process of a replay plays which."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from os.path import basename

from agtrace.adapters.runtime import channels, managers
from agtrace.events import PART, Agent, Command, Draw, Event, Process, Turn
from agtrace.recording import Recording
from agtrace.recording.calls import is_served
from agtrace.replay import explain
from agtrace.replay.program.script import STARTED_IN, Script
from agtrace.replay.protocol import Divergence, Verdict
from agtrace.tracer.implicit import is_teamwork

_ONLY = Process(number=0, strand="0", ended=True)


@dataclass(frozen=True)
class Role:
    """One recorded process, with its own events alone."""

    process: Process
    recording: Recording

    @property
    def number(self) -> int:
        return self.process.number

    @property
    def was_killed(self) -> bool:
        return bool(self.process.origin) and not self.process.ended

    @property
    def only_launches(self) -> bool:
        """Whether it does no more than start workers and talk to a server, outside any agent."""
        own = (event for event in self.recording.events if not getattr(event, "external", None))
        return not self.process.origin and not any(map(is_teamwork, own))


class Cast:
    """The processes that have events."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._events: dict[int, list[Event]] = defaultdict(list)
        self._turns: dict[int, list[Turn]] = defaultdict(list)
        for event in recording.events:
            self._events[event.seq // PART].append(event)
        for turn in recording.turns:
            if not is_served(turn.strand):
                self._turns[turn.follows // PART].append(turn)
        named = {p.number: p for p in recording.processes if p.number in self._events}
        opener = 0 in self._events or not recording.info.opened.is_command
        self._processes = ({0: _ONLY} if opener else {}) | named
        self._by_origin: dict[str, list[Process]] = defaultdict(list)
        for process in self._processes.values():
            self._by_origin[process.origin].append(process)
        served = Script(recording).served_tools if len(self._processes) > 1 else ()
        self._in_tools = {
            number
            for number, process in self._processes.items()
            if any(int(call) in served for call in STARTED_IN.findall(process.origin))
        }
        self.has_children = any(p.number or p.origin for p in self._processes.values())
        self.pids = {recording.info.opened.pid, *(p.pid for p in recording.processes)}
        self.has_channels = any(map(_is_channel, recording.events))

    @cached_property
    def needed(self) -> set[int]:
        """The processes that must play. A pool starts more or fewer, and those only import."""
        return {
            number
            for number in self._processes.keys() - self._in_tools
            if not self._processes[number].origin.endswith(".imports")
            or not all(isinstance(event, Draw) for event in self._events[number])
        }

    @property
    def exiting(self) -> set[int]:
        """The children that ended by themselves, and so may yet do more than recorded."""
        return {p.number for p in self._processes.values() if p.origin and p.ended} & self.needed

    def role(self, number: int) -> Role:
        recording, process = self._recording, self._processes[number]
        info = recording.info if number == 0 else replace(recording.info, closed=None)
        return Role(process, Recording(info, self._events[number], self._turns[number]))

    def pick(
        self, origin: str, command: list[str] | None, reserve: Callable[[int], bool]
    ) -> Role | None:
        """Return the role of a process that is starting, or None if it recorded nothing."""
        candidates = self._by_origin.get(origin if self._recording.processes else "", [])
        if len(candidates) > 1:
            for process in candidates:
                if list(process.command) == command and reserve(process.number):
                    return self.role(process.number)
        # A port or a path in a command line may be chance. The first event settles it.
        if command and len(self._processes) > 1:
            candidates = [p for p in candidates if _program(p.command) == _program(command)]
        return self.role(_likeliest(candidates, command or []).number) if candidates else None

    def started_by(self, origin: str) -> set[int]:
        """Return the processes that must play, among those that one call started or led to."""
        return {
            number
            for number in self.needed
            if f"{self._processes[number].origin}.".startswith(f"{origin}.")
        }

    def obstacle(self) -> str | None:
        """Return why some process cannot be played, if that is known beforehand."""
        for number, events in self._events.items():
            if number not in self._processes:
                return f"it does not say how the process of event {events[0].seq} was started."
            if number in self._in_tools and any(isinstance(event, Agent) for event in events):
                return (
                    f"a tool started {self._name(number)}, in which agents acted, and replay "
                    "never runs a tool again. Start that process outside the tool."
                )
            if served := next((event for event in events if is_served(event.strand)), None):
                return (
                    f"from event {served.seq} on, a server in it works on a request, and replay "
                    "sends none. Put `@agtrace.trace` on a top-level function that does that "
                    "work, and each call of it will replay by itself."
                )
        return None

    def unplayed(self, verdicts: list[Verdict], code: int) -> Divergence | None:
        """Return a divergence for the first process that did not get through its events."""
        played = {verdict.process: verdict for verdict in verdicts}
        for number in sorted(self.needed):
            verdict, events = played.get(number, Verdict()), self._events[number]
            if verdict.complete:
                continue
            what = "before it finished" if verdict.began else "and never began"
            what += " the recorded run" if len(self._processes) == 1 else f" {self._name(number)}"
            because = f"The program ended with status {code} {what}."
            began = verdict.began or not events
            return Divergence(because) if began else explain.missing(events[0], because)
        return None

    def _name(self, number: int) -> str:
        process = self._processes[number]
        if process.strand == process.origin:
            return f"the worker process {process.strand}"
        return f"the process `python {shlex.join(process.command)}`"


def _is_channel(event: Event) -> bool:
    if isinstance(event, Command):
        return event.server.startswith(managers.SERVER)
    return isinstance(event, Draw) and event.name.startswith(channels.PREFIX)


def _program(command: Sequence[str]) -> str:
    """Return the script or module that Python's arguments name, wherever it lies."""
    named = next((word for word in command if not word.startswith("-")), "")
    return "-c" if "-c" in takewhile(named.__ne__, command) else basename(named)


def _likeliest(candidates: list[Process], command: list[str]) -> Process:
    return max(candidates, key=lambda process: len({*process.command} & {*command}))
