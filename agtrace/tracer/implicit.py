"""Runs that no `trace` here opened: that of a whole process or test, and another process's."""

import os
from typing import TYPE_CHECKING

from agtrace.events import Command, Draw, Event, Gap, Http, Opened, Record, Return, State, Turn
from agtrace.tracer import launch
from agtrace.tracer.run import Run, lock
from agtrace.tracer.strands import Strand

if TYPE_CHECKING:
    from agtrace.tracer.lifecycle import Process
    from agtrace.tracer.origin import Origin

_PRELUDE_BYTES = 1 << 22
_EARLY_TURNS = 100_000


class DormantRun(Run):
    """Keeps its lines in memory until a traced call shows that the run is wanted."""

    def __init__(self, opened: Opened, process: "Process") -> None:
        super().__init__(opened, process.masker, self._keep)
        self.awake = False
        self.prelude: bytearray | None = bytearray()
        self._process = process

    def emit(self, event: Event, strand: Strand) -> int:
        with lock:
            # A test is watched whole. A process is not, or any framework call would be stored.
            if not self.awake and not self.opened.implicit and is_teamwork(event):
                self._process.wake(self)
            return super().emit(event, strand)

    def _keep(self, line: bytes) -> None:
        if self.awake:
            self._process.append(line)
        elif self.prelude is not None:
            self.prelude += line
            if len(self.prelude) > _PRELUDE_BYTES:
                self.prelude, self.closed = None, True


class GuestRun(Run):
    """A process's share of a run that another opened. It leaves no trace until its first event."""

    def __init__(self, opened: Opened, process: "Process", origin: "Origin", strand: str) -> None:
        super().__init__(opened, process.masker, process.append)
        self.first_strand.name = strand
        self.first_strand.follow(origin.causes)
        self._process, self._origin = process, origin.strand
        self._of_command = self.id == os.environ.get(launch.RUN_VARIABLE)
        self._unkept, self._prepared = self._of_command, False
        self._early_turns: list[Turn] = []

    def emit(self, event: Event, strand: Strand) -> int:
        if self._unkept and is_teamwork(event):
            self._unkept = not self._origin and bool(getattr(event, "external", None))
            if not (self._unkept and self._prepared):
                launch.mark(launch.PREPARED if self._unkept else launch.KEPT)
            self._prepared = True
        if self.presence is None:
            self._arrive()
        return super().emit(event, strand)

    def join(self, causes: tuple[int, ...]) -> int:
        if self.presence is None:
            self._arrive()
        return super().join(causes)

    def next_seq(self) -> int:
        self._arrive()
        return super().next_seq()

    def start_over(self, strand: Strand) -> None:
        """Become a forked child's, which takes a number of its own once it needs one."""
        self.presence, self.seq, self._origin = None, 0, strand.name
        self._early_turns.clear()

    def write(self, record: Record) -> None:
        if self.presence is not None or not isinstance(record, Turn):
            super().write(record)
        elif len(self._early_turns) < _EARLY_TURNS:
            self._early_turns.append(record)

    def _arrive(self) -> None:
        with lock:
            if self.presence is None:
                first = self._of_command and launch.take_ticket(launch.FIRST_TICKET)
                number = 0 if first else self._process.board(self).take_number()
                self.enter(launch.presence(number, self.first_strand.name, self._origin))
                for turn in self._early_turns:
                    turn.follows = self.seq
                    self.write(turn)
                self._early_turns.clear()


def is_teamwork(event: Event) -> bool:
    """Say whether an event makes a run worth keeping. Any program reads clocks and the web."""
    return not isinstance(event, Draw | Http | Command | Return | Gap | State)
