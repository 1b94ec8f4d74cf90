"""Runs that no `trace` opened: that of a whole process or test, and that of a command."""

import os
from typing import TYPE_CHECKING

from agtrace.events import PART, Draw, Event, Gap, Http, Opened, Return
from agtrace.tracer import launch
from agtrace.tracer.run import Run, lock
from agtrace.tracer.strands import Strand

if TYPE_CHECKING:
    from agtrace.tracer.process import Process

_PRELUDE_BYTES = 1 << 22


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
            if not self.awake and not self.opened.implicit and _is_teamwork(event):
                self._process.wake(self)
            return super().emit(event, strand)

    def _keep(self, line: bytes) -> None:
        if self.awake:
            self._process.append(line)
        elif self.prelude is not None:
            self.prelude += line
            if len(self.prelude) > _PRELUDE_BYTES:
                self.prelude, self.closed = None, True


class CommandRun(Run):
    """The run of `agtrace run`, which opens and closes it. Every Python child takes part."""

    _kept = False

    def emit(self, event: Event, strand: Strand) -> int:
        with lock:
            if not self._kept and _is_teamwork(event):
                self._kept = True
                launch.mark(launch.KEPT)
            if not self.seq and not launch.claim_first_part():
                self.seq = os.getpid() * PART
            return super().emit(event, strand)


def _is_teamwork(event: Event) -> bool:
    """Say whether an event makes a run worth keeping. Any program reads clocks and the web."""
    return not isinstance(event, Draw | Http | Return | Gap)
