"""Another legal schedule, chosen by random priorities (PCT).

The strand with the highest priority always goes next, and a few times in a run the one that is
running drops to the bottom. Only what timing decides is chosen: when a thread runs, when an effect
returns and when a sleep ends. An event loop keeps its own order of ready callbacks.
"""

import random
import threading
import time
from typing import Any

from agtrace.adapters.runtime import signals
from agtrace.events import Event, Read
from agtrace.recording import Recording
from agtrace.replay.program.gate import Gate, Release
from agtrace.tracer.strands import SLEEP, Strand, running

_DEPTH = 3
_SETTLE = 0.003
_EAGERNESS = 0.25
"""How often an effect returns, or a sleep ends, while its event loop still has other work."""


class Shuffle(Gate):
    """Picks who goes next whenever all who can run are waiting."""

    tick = 0.001

    def __init__(self, recording: Recording, seed: int) -> None:
        super().__init__()
        self._random = random.Random(seed)
        self._priorities = _Priorities(seed)
        self._calm: tuple[int, int] | None = None
        """What `_stirrings` gave when all were last known to wait."""
        self._has_tasks = False
        self._choosing: object = None
        """The event loop that makes the choices, between its own rounds."""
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
        if self._choosing and self._choosing is running.loop():
            return
        with self._changed:
            # If the one thread that ran has woken no other, there is no need to let them settle.
            is_mine = self._baton == threading.get_ident() and self._permit is None
            if self.active and is_mine and self._calm == _stirrings() and not self._has_tasks:
                self._choose(strand.name)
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

    def _watch(self) -> None:
        super()._watch()
        # A program that is one event loop has settled as soon as that has nothing ready.
        loop = running.loop()
        self._has_tasks |= loop is not None
        if hasattr(loop, "_ready") and loop is not self._choosing and threading.active_count() == 1:
            self._choosing = loop
            self._check_soon(loop)

    def _check_soon(self, loop: Any) -> None:
        from agtrace.adapters.runtime.loops import soon

        soon(loop, self._choose_if_idle, loop)

    def _choose_if_idle(self, loop: Any) -> None:
        with self._changed:
            goes_on = self.active and threading.active_count() == 1
            is_eager = self._permit is None and self._random.random() < _EAGERNESS
            if goes_on and ((loop._ready and not is_eager) or self._choose()):
                self._check_soon(loop)
            else:
                self._choosing = None

    def _is_due(self, strand: str) -> bool:
        due = self._alone or self._permit == strand
        self._permit = None if due else self._permit
        return due

    def _supervise(self, idle: float) -> None:
        # A timeout that did not fire in the recording fires only when nothing else can happen.
        if idle >= _SETTLE and not self._choose() and self._deferred:
            self._release(*next(iter(self._deferred)))

    def _choose(self, *coming: str) -> bool:
        """Let the next one go, of those that wait and those `coming`. Say whether there was one."""
        timers = [key for key in self._deferred if key in self._fired or key[1] == SLEEP]
        ready = [
            *coming,
            *self._waiting.values(),
            *self._arriving,
            *(strand for strand, _ in timers),
        ]
        self._baton, self._permit, self._moved = None, None, time.monotonic()
        self._calm = _stirrings()
        if not ready:
            return False
        chosen = max(ready, key=self._priorities.__getitem__)
        if timer := next((key for key in timers if key[0] == chosen), None):
            self._release(*timer)
            return True
        self._permit = chosen
        if chosen in self._arriving:
            self._wake(chosen)
        if chosen not in coming:
            self._changed.notify_all()
        return True


class _Priorities(dict[str, float]):
    """Each is drawn from the seed and the strand's name, whenever it is first needed."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def __missing__(self, strand: str) -> float:
        return self.setdefault(strand, random.Random(f"{self._seed} {strand}").random())


def _stirrings() -> tuple[int, int]:
    return signals.sent, threading.active_count()
