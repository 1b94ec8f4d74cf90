"""What every schedule shares: holding threads, tasks and callbacks back until they may go."""

import _thread
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agtrace.events import Event
from agtrace.replay.program.idleness import Idleness
from agtrace.tracer.run import lock
from agtrace.tracer.strands import Strand
from agtrace.values.classes import inspection

Release = Callable[[bool], bool]

_wait_on = threading.Condition.wait
while hasattr(_wait_on, "__wrapped__"):  # the schedule's own waiting is no part of it
    _wait_on = _wait_on.__wrapped__


class Gate:
    """Lets everything through. A subclass holds things back for as long as it is `active`.

    Only one thread runs between two steps of the schedule: it holds the baton until it waits again.
    """

    tick = 0.01

    def __init__(self) -> None:
        self.active = True
        self._changed = threading.Condition(lock)
        self._baton: int | None = None
        self._moved = time.monotonic()
        self._deferred: dict[tuple[str, str], deque[Release]] = defaultdict(deque)
        self._arriving: dict[str, tuple[Any, Any]] = {}
        self._cancellations: dict[str, BaseException] = {}
        self._waiting: dict[int, str] = {}
        self._watched = False

    def wait(self, strand: Strand, turn: str | None) -> None:
        raise NotImplementedError

    def passed(self, strand: str, event: Event | None, turn: str) -> None:
        """Note that a strand has emitted an event, or taken a turn."""
        raise NotImplementedError

    def outcome(self, strand: Strand, turn: str) -> str | None:
        return None

    def defer(self, strand: Strand, turn: str, release: Release) -> bool:
        raise NotImplementedError

    def abandon(self, strand: Strand) -> None:
        """Note that a callback was cancelled after its release."""

    def _is_due(self, strand: str) -> bool:
        """Say whether a task that waits in an effect may go on."""
        raise NotImplementedError

    def _supervise(self, idle: float) -> None:
        """Called every tick from another thread, with how long the program has been idle."""
        raise NotImplementedError

    def blocked(self) -> None:
        if self._baton == threading.get_ident():
            with self._changed:
                self._baton = None
                self._changed.notify_all()

    async def arrive(self, strand: Strand, cancelled: bool) -> None:
        """Wait for the strand's turn. A cancellation is kept for the effect that it belongs to."""
        import asyncio

        loop, name = asyncio._get_running_loop(), strand.name
        if loop is None:  # another async library, whose events wait as a thread's do
            return
        muted, strand.muted = strand.muted, strand.muted or -1
        try:
            while True:
                with lock:
                    expects_cancel = cancelled and name not in self._cancellations
                    if not expects_cancel and (not self.active or self._is_due(name)):
                        break
                    future = loop.create_future()
                    if not expects_cancel:
                        self._arriving[name] = loop, future
                    self._watch()
                try:
                    await future
                except asyncio.CancelledError as error:
                    if not cancelled and not self._swallows(name):
                        raise
                    self._cancellations[name] = error
                finally:
                    self._arriving.pop(name, None)
        finally:
            strand.muted = muted
        if cancelled:
            raise self._cancellations.pop(name)

    def hold(self, over: Callable[[], bool], seconds: float) -> None:
        """Keep this thread out of the way, with the tracer's lock let go."""
        self.blocked()
        deadline = time.monotonic() + seconds
        with self._changed:
            while not over() and time.monotonic() < deadline:
                _wait_on(self._changed, self.tick)

    def forget_cancellation(self, strand: Strand) -> None:
        self._cancellations.pop(strand.name, None)

    def open(self) -> None:
        """Stop holding anything back."""
        with self._changed:
            self.active = False
            self._release_all()
            for strand in list(self._arriving):
                self._wake(strand)
            self._changed.notify_all()

    def _swallows(self, strand: str) -> bool:
        """Say whether a cancellation that reaches a waiting task is held back."""
        return False

    def _release_all(self) -> None:
        deferred, self._deferred = self._deferred, defaultdict(deque)
        for releases in deferred.values():
            for release in releases:
                release(False)

    def _release(self, strand: str, turn: str) -> bool:
        releases = self._deferred.get((strand, turn))
        released = False
        while releases and not released:
            released = releases.popleft()(True)
        if not releases:
            self._deferred.pop((strand, turn), None)
        return released

    def _wake(self, strand: str) -> bool:
        from agtrace.adapters.runtime.loops import wake

        loop, future = self._arriving.pop(strand)
        with suppress(RuntimeError):  # the loop is closed
            wake(loop, lambda: future.done() or future.set_result(None))
        return True

    def _block_until(self, strand: str, ready: Callable[[], bool]) -> None:
        """Wait, with the tracer's lock let go, until `ready` holds and the baton is free."""
        me = threading.get_ident()
        while self.active and not (ready() and self._baton in (None, me)):
            self.blocked()
            self._waiting[me] = strand
            self._watch()
            try:
                _wait_on(self._changed)
            finally:
                del self._waiting[me]

    def _take_baton(self) -> None:
        self._baton, self._moved = threading.get_ident(), time.monotonic()

    def _watch(self) -> None:
        if not self._watched:
            self._watched = True
            _thread.start_new_thread(self._keep_watch, ())  # unknown to `threading.enumerate`

    def _keep_watch(self) -> None:
        inspection.active = True
        idleness, moved = Idleness(self.tick), self._moved
        while self.active:
            time.sleep(self.tick)
            if moved != self._moved:
                moved = self._moved
                idleness.reset()
            idle = idleness.sample()
            with self._changed:
                if self.active and moved == self._moved:
                    self._supervise(idle)
