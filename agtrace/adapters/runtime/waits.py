"""Makes a thread's waiting part of the schedule, so that a replay wakes it at the same point."""

from types import FrameType
from typing import TypeVar

from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope
from agtrace.usercode import is_users_frame

GAVE_UP = "no"

Size = TypeVar("Size", int, bool)


class Wait:
    """One call that may block, such as taking a lock."""

    __slots__ = ("_name", "_over", "_run", "_strand", "recorded")

    def __init__(self, scope: Scope, name: str, exclusive: bool) -> None:
        scope.look()
        self._run, self._strand, self._name, self._over = scope.run, scope.strand(), name, False
        source = scope.run.source
        self.recorded = source.outcome(self._strand, name)
        """How it ended when recorded, or None if it is live."""
        if exclusive:  # what this thread gets, another cannot: it may only try in its turn
            source.wait(self._strand, name)
        source.blocked()

    def over(self, outcome: object = "") -> None:
        if not self._over:
            self._over = True
            self._run.turn(self._strand, f"{self._name}={outcome}")


def begin(name: str, *, exclusive: bool = False) -> Wait | None:
    """Return the wait that is starting, or None where the schedule is not recorded."""
    scope = observing()
    if scope is None or scope.run.closed or scope.strand().muted:
        return None
    return Wait(scope, name, exclusive)


def measured(wait: Wait | None, size: Size) -> Size:
    """Record what a look at a queue showed, or return what it showed when recorded."""
    if wait:
        size = type(size)(int(wait.recorded or size))
        wait.over(int(size))
    return size


def begin_for(caller: FrameType | None, name: str, *, exclusive: bool = False) -> Wait | None:
    """Like `begin`, for the user's own calls only. A library's depend on what replay leaves out."""
    while caller is not None and caller.f_globals.get("__name__") in ("queue", "threading"):
        if caller.f_code.co_name not in ("get_nowait", "put_nowait"):
            return None
        caller = caller.f_back
    return begin(name, exclusive=exclusive) if is_users_frame(caller) else None
