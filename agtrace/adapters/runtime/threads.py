"""Threads: each is a strand of the run that started it, ordered by what it waits for."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import locks, notes, signals, waits
from agtrace.adapters.runtime.blocking import is_parked, note_outcome, waiting
from agtrace.adapters.runtime.jobs import Spawned, spawn
from agtrace.adapters.runtime.waits import GAVE_UP
from agtrace.tracer.process import observing
from agtrace.usercode import is_users_frame

Method = Callable[..., Any]

_started: WeakKeyDictionary[threading.Thread, Spawned] = WeakKeyDictionary()


def install(module: ModuleType) -> None:
    locks.install(threading)
    patch(threading.Thread, "start")(_start)
    patch(threading.Thread, "join")(_join)
    patch(threading.Thread, "is_alive")(_is_alive)
    signals.before(threading.Event, "set", signals.announce)
    patch(threading.Event, "is_set")(_is_set)
    patch(threading.Event, "wait")(_event_wait)
    for cls in (threading.Semaphore, threading.BoundedSemaphore):
        patch(cls, "release")(_release)
    for name in ("acquire", "__enter__"):
        patch(threading.Semaphore, name)(partial(_acquire, is_block=name == "__enter__"))
    patch(threading.Barrier, "wait")(_barrier_wait)
    patch(threading.Condition, "__init__")(_condition)
    patch(threading.Condition, "wait")(_condition_wait)


def _start(original: Method) -> Method:
    def start(self: threading.Thread) -> None:
        caller = sys._getframe(1)
        # A pool's workers serve many jobs, and each job is a strand of its own.
        pooled = _is_pool(caller)
        users = is_users_frame(caller)
        job = None if pooled or self.ident else spawn("" if users else type(self).__name__, users)
        if job and type(self).__hash__ is object.__hash__:
            _started[self], body, own = job, self.run, "run" in vars(self)

            def run() -> None:
                vars(self).update(run=body) if own else vars(self).pop("run")
                job.run(body)

            vars(self)["run"] = run
        original(self)

    return start


def _join(original: Method) -> Method:
    def join(self: threading.Thread, timeout: float | None = None) -> None:
        wait = waits.begin_for(sys._getframe(1), "join")
        if wait and wait.recorded is not None:
            timeout = 0 if wait.recorded == GAVE_UP else None
        job = _job_of(self) if wait and threading.Thread.is_alive(self) else None
        awaits = (job.strand.name,) if job else ()
        with waiting("join", self, job, awaits=awaits, timed=timeout is not None) as blocked:
            original(self, timeout)
            note_outcome(blocked, ended := _has_ended(self))
        if wait:
            wait.over("" if ended and wait.recorded != GAVE_UP else GAVE_UP)

    return join


def _is_alive(original: Method) -> Method:
    def is_alive(self: threading.Thread) -> bool:
        wait = waits.begin_for(sys._getframe(1), "alive")
        if wait is None:
            return bool(original(self))
        if wait.recorded == "False" and self.ident:
            threading.Thread.join(self)
        alive = wait.recorded == "True" or not _has_ended(self)
        wait.over(alive)
        return alive

    return is_alive


def _has_ended(thread: threading.Thread) -> bool:
    if threading.Thread.is_alive(thread):  # a subclass's own may be what called here
        return False
    if job := _job_of(thread):
        job.join()
    return True


def _job_of(thread: threading.Thread) -> Spawned | None:
    return _started.get(thread) if type(thread).__hash__ is object.__hash__ else None


def _is_set(original: Method) -> Method:
    def is_set(self: threading.Event) -> bool:
        wait = waits.begin_for(sys._getframe(1), "event")
        return _observe_event(self, wait, lambda: original(self)) if wait else bool(original(self))

    return is_set


def _event_wait(original: Method) -> Method:
    def wait(self: threading.Event, timeout: float | None = None) -> bool:
        turn = waits.begin_for(caller := sys._getframe(1), "event")
        must_wait = turn and not self._flag and not is_parked(caller)  # type: ignore[attr-defined]
        with waiting("event", self, must_wait, timed=timeout is not None) as blocked:
            happened = _observe_event(self, turn, lambda: original(self, timeout))
            note_outcome(blocked, happened)
        return happened

    return wait


def _observe_event(event: threading.Event, wait: waits.Wait | None, live: Method) -> bool:
    happened = bool(live()) if wait is None or wait.recorded is None else wait.recorded != GAVE_UP
    if wait:
        wait.over("" if happened else GAVE_UP)
    if happened:
        signals.notice(event)
    return happened


def _acquire(original: Method, is_block: bool) -> Method:
    def acquire(self: Any, blocking: bool = True, timeout: float | None = None) -> bool:
        wait = waits.begin_for(sys._getframe(1), "semaphore", exclusive=True)
        must_wait = wait and blocking and not self._value
        with waiting("semaphore", self, must_wait, timed=timeout is not None) as blocked:
            if wait is None or wait.recorded is None:
                taken: bool = original(self, blocking, timeout)
            else:
                taken = wait.recorded != GAVE_UP and original(self)
            note_outcome(blocked, taken)
        if taken:
            signals.take(self)
            will_return = is_block or "release" in sys._getframe(1).f_code.co_names
            with self._cond:
                notes.permit_taken(self, notes.holder(), will_return)
        if wait:
            wait.over("" if taken else GAVE_UP)
        return taken

    return acquire


def _release(original: Method) -> Method:
    def release(self: Any, n: int = 1) -> None:
        if not _is_pool(sys._getframe(1)):  # which only counts its idle workers
            signals.give(self)
            with self._cond:
                notes.permit_returned(self, notes.holder())
        original(self, n)

    return release


def _is_pool(caller: FrameType) -> bool:
    return str(caller.f_globals.get("__name__")).startswith("concurrent.futures")


def _barrier_wait(original: Method) -> Method:
    def wait(self: threading.Barrier, timeout: float | None = None) -> int:
        turn = waits.begin_for(sys._getframe(1), "barrier")
        signals.announce(self)
        index: int = original(self, timeout)
        if turn:
            index = int(turn.recorded or index)
            turn.over(index)
        signals.notice(self)
        return index

    return wait


def _condition(original: Method) -> Method:
    def initialise(self: threading.Condition, lock: Any = None) -> None:
        if lock is None and is_users_frame(sys._getframe(1)):
            lock = locks.TracedLock(threading.RLock())
        original(self, lock)

    return initialise


def _condition_wait(original: Method) -> Method:
    def wait(self: Any, timeout: float | None = None) -> bool:
        if (scope := observing()) and scope.run.replaying:
            scope.run.source.blocked()
        if type(self._lock) is not locks.TracedLock:
            return bool(original(self, timeout))
        turn = None if timeout is None else waits.begin("notified")
        if turn and turn.recorded is not None:
            # `wait_for` goes by the real clock, so there the time must really pass.
            direct = sys._getframe(1).f_code.co_name != "wait_for"
            timeout = None if turn.recorded != GAVE_UP else 0 if direct else timeout
        with waiting("condition", self, True, timed=timeout is not None) as blocked:
            notified = bool(original(self, timeout)) and not (turn and turn.recorded == GAVE_UP)
            note_outcome(blocked, notified)
        if turn:
            turn.over("" if notified else GAVE_UP)
        return notified

    return wait
