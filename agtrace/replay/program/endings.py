"""Holds a thread, a task or a process that has come to the end of what was recorded of it."""

import math
import os
import signal
import threading
import time
from typing import TYPE_CHECKING

from agtrace.tracer.run import lock
from agtrace.tracer.strands import Strand

if TYPE_CHECKING:
    from agtrace.replay.program.player import Player

_PATIENCE = 3.0


class Endings:
    """With no time spent on effects, one gets there long before the others."""

    def __init__(self, player: "Player") -> None:
        self._player, self._verdict = player, player.report.verdict

    def was_killed_at(self, strand: Strand) -> bool:
        return self._player.role.was_killed and not self._player.schedule.next_event(strand.name)

    def recording_ends(self) -> None:
        """Hold a child or a thread that was ended at this point, until that happens again."""
        role, gate = self._player.role, self._player.gate
        if role.was_killed:
            gate.hold(lambda: self._verdict.complete, _PATIENCE)
            gate.hold(lambda: False, _PATIENCE)
            os.kill(os.getpid(), signal.SIGKILL)
        elif threading.current_thread().daemon and role.recording.info.status != "crashed":
            # It was still waiting, as a worker does for its next job, when the program ended.
            gate.hold(lambda: False, math.inf)

    def linger(self, strand: Strand) -> bool:
        """Hold a thread that was still asleep when the recording ended. Say whether it was one."""
        if self._player.schedule.next_event(strand.name) or not threading.current_thread().daemon:
            return False
        self._player.blocked()
        deadline = time.monotonic() + _PATIENCE
        while not self._verdict.complete and time.monotonic() < deadline:
            time.sleep(0.01)
        return True

    def let_others_reach(self, seq: float = math.inf) -> None:
        """Wait while other threads play their events up to this one, as long as they get on."""
        player, reached, deadline = self._player, -1, 0.0
        player.blocked()
        while player.is_exact and threading.active_count() > 1:
            with lock:
                expected = player.schedule.next_event()
            if player.run.seq != reached:
                reached, deadline = player.run.seq, time.monotonic() + _PATIENCE
            if expected is None or expected.seq > seq or time.monotonic() > deadline:
                return
            time.sleep(0.005)

    async def arrive_last(self) -> None:
        """Let the other tasks finish the recording, for a call that never ended."""
        import asyncio

        deadline = time.monotonic() + _PATIENCE
        while self._player.events_left and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
