"""Starts tracing in this process, once, and says which scope the running code records into."""

import atexit
import os
from collections.abc import Callable
from contextlib import suppress

from agtrace.tracer import launch
from agtrace.tracer.lifecycle import Process, blind_spots
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, current
from agtrace.values.classes import inspection

on_start: list[Callable[[], None]] = []
"""What to do when tracing first begins: the adapters hook in here."""

make_process: Callable[[], Process] = Process
"""Replay puts its own kind of process here."""
_process: Process | None = None


def start() -> Process:
    """Get ready to trace, if that has not happened yet."""
    global _process
    with lock:
        if _process is None:
            _process = process = make_process()
            process.begin()
            atexit.register(process.exit)
            os.register_at_fork(
                before=_before_fork, after_in_parent=_after_forking, after_in_child=_after_fork
            )
            for hook in on_start:
                hook()
    return _process


def observing() -> Scope | None:
    """Return the scope that adapters record into, or None where nothing is being recorded."""
    if inspection.active:
        return None
    return current.get() or root()


def root() -> Scope | None:
    """Return the scope of what happens outside any trace, while that is being recorded."""
    scope = _process and _process.root
    return scope if scope and (scope.run.awake or not scope.run.closed) else None


def tracing() -> Scope | None:
    """Return the scope of a call that the user asked to trace. Outside any, that is the process."""
    if inspection.active:
        return None
    scope = current.get()
    if scope is None:
        if _process is None and launch.is_disabled():
            return None
        scope = (_process or start()).root
    if scope is not None and not scope.run.awake:
        with lock:
            if not scope.run.awake:
                start().wake(scope.run)
    return scope


def cannot_see(reason: str) -> None:
    """Put a gap in the current run and in every later one, for a part that cannot be traced."""
    blind_spots.append(reason)
    if scope := observing():
        scope.gap(reason)


def _before_fork() -> None:
    lock.acquire()
    with suppress(Exception):
        start().before_fork()


def _after_forking() -> None:
    start().forked_runs()
    lock.release()


def _after_fork() -> None:
    lock._at_fork_reinit()  # type: ignore[attr-defined]
    with suppress(Exception):
        start().after_fork()
