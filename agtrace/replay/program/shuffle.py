"""Another legal schedule, chosen by random priorities (PCT).

The strand with the highest priority always goes next, and a few times in a run the one that is
running drops to the bottom. Only what timing decides is chosen: when a thread runs, when an effect
returns and when a sleep ends. An event loop keeps its own order of ready callbacks.
"""

import random
import threading
import time

from agtrace.events import Event, Read
from agtrace.recording import Recording
from agtrace.replay.program.gate import Gate, Release
from agtrace.tracer.strands import SLEEP, Strand, running

_DEPTH = 3
_SETTLE = 0.003


class Shuffle(Gate):
    """Picks who goes next whenever all who can run are waiting."""

    tick = 0.001

    def __init__(self, recording: Recording, seed: int) -> None:
        super().__init__()
        self._random = random.Random(seed)
        self._priorities: dict[str, float] = {}
        self._permit: str | None = None
        self._fired = {(turn.strand, turn.what) for turn in recording.turns}
        # A race opens at a read, so most drops are placed there.
        reads = sum(isinstance(event, Read) for event in recording.events)
        self._counts_reads = reads > 0 and seed % 4 != 0
        steps = reads if self._counts_reads else len(recording.events)
        drops = min(steps, self._random.choice((_DEPTH - 1, _DEPTH - 1, steps // 2, steps)))
        self._drops = set(self._random.sample(range(1, steps + 1), drops))
        self._steps = 0
        self._alone = len({event.strand for event in recording.events}) < 2

    def wait(self, strand: Strand, turn: str | None) -> None:
        # A thread waits before it takes a lock, and never while it has only just got one.
        taken = turn is not None and "=" in turn
        if self._alone or taken or running.in_callback or running.task() or running.atomic:
            return
        with self._changed:
            self._block_until(strand.name, lambda: self._permit == strand.name)
            self._take_baton()

    def passed(self, strand: str, event: Event | None, turn: str) -> None:
        self._moved = time.monotonic()
        if self._permit == strand:
            self._permit = None
        if event and (isinstance(event, Read) or not self._counts_reads):
            self._steps += 1
            if self._steps in self._drops:
                self._priorities[strand] = -self._steps

    def blocked(self) -> None:
        self._moved = time.monotonic()
        if self._baton == threading.get_ident():
            self._permit = None
        super().blocked()

    def defer(self, strand: Strand, turn: str, release: Release) -> bool:
        with self._changed:
            if not self.active or not turn.startswith("timer "):
                return False
            self._deferred[strand.name, turn].append(release)
            self._watch()
            return True

    def _is_due(self, strand: str) -> bool:
        due = self._alone or self._permit == strand
        self._permit = None if due else self._permit
        return due

    def _supervise(self, idle: float) -> None:
        if idle < _SETTLE:
            return
        # A timeout that did not fire in the recording fires only when nothing else can happen.
        timers = [key for key in self._deferred if key in self._fired or key[1] == SLEEP]
        ready = [*self._waiting.values(), *self._arriving, *(strand for strand, _ in timers)]
        self._baton, self._permit, self._moved = None, None, time.monotonic()
        if not ready:
            if self._deferred:
                self._release(*next(iter(self._deferred)))
            return
        chosen = max(sorted(ready), key=self._priority)
        if timer := next((key for key in timers if key[0] == chosen), None):
            self._release(*timer)
            return
        self._permit = chosen
        if chosen in self._arriving:
            self._wake(chosen)
        self._changed.notify_all()

    def _priority(self, strand: str) -> float:
        return self._priorities.setdefault(strand, self._random.random())
