"""Child processes: tells each of its origin, and puts waiting for one after its work."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from agtrace.adapters.patching import patch, replace_builtin
from agtrace.adapters.runtime import waits
from agtrace.tracer import launch, process
from agtrace.tracer.origin import Origin, as_variable, origin_in
from agtrace.tracer.process import observing
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.strands import Strand
from agtrace.usercode import is_users_frame

Method = Callable[..., Any]

started: dict[int, str] = {}
"""In a replay, the origin of each child by its pid."""


class _Starting(threading.local):
    origin: Origin | None = None


starting = _Starting()
_environment = threading.RLock()
_ENV_POSITION = 6
_PATIENCE = 0.5


def install(module: Any) -> None:
    if module is os:
        replace_builtin(os, "system", _system)
        replace_builtin(os, "_exit", _exit)
        for name in ("wait", "waitpid"):
            replace_builtin(os, name, _wait)
        os.register_at_fork(after_in_child=_environment._at_fork_reinit)  # type: ignore[attr-defined]
    elif module.__name__ == "subprocess":
        # Not `__init__`, whose warnings look for the first frame outside their own file.
        patch(module.Popen, "_execute_child")(_execute_child)
        patch(module.Popen, "wait")(then_catch_up)
        patch(module.Popen, "poll")(lambda original: polled(original, None, module.Popen.wait))
    else:
        patch(module.Process, "wait")(_wait_async)


def new_origin(label: str) -> Origin | None:
    """Return the origin of work that is about to leave this process, if its run is stored."""
    if scope := observing():
        with shield(scope):
            origin = origin_in(scope, label, str(process.start().folder.path))
            return origin if scope.run.awake else None
    return None


@contextmanager
def telling(origin: Origin | None) -> Iterator[None]:
    """Under `agtrace run`, have the programs that start meanwhile inherit an origin."""
    if origin is None or launch.ORIGIN_VARIABLE not in os.environ:
        yield
        return
    with _environment:
        # The variable is there already, so no other thread sees the environment move.
        os.putenv(launch.ORIGIN_VARIABLE, as_variable(origin))
        starting.origin = origin
        try:
            yield
        finally:
            starting.origin = None
            os.putenv(launch.ORIGIN_VARIABLE, os.environ.get(launch.ORIGIN_VARIABLE, ""))


def note_started(pid: int | None, origin: Origin | None) -> None:
    if pid and origin and (scope := observing()) and scope.run.replaying:
        started[pid] = origin.strand


def announce() -> None:
    """Put what this strand has done before whichever process catches up next."""
    if (scope := observing()) and scope.run.awake and not scope.run.replaying:
        with shield(scope):
            scope.settle()
            process.start().board(scope.run).post(scope.strand().frontier())


def catch_up(scope: Scope | None = None, strand: Strand | None = None) -> None:
    """Put a strand, by default this one, after all that other processes have announced."""
    if (scope := scope or observing()) and scope.run.awake and not scope.run.replaying:
        with shield(scope):
            process.start().board(scope.run).catch_up(scope.run, strand or scope.strand())


def count_writes(run: Run) -> None:
    """From here on, place a run's events among the writes that its processes make on a server."""
    if (run.presence or run.has_children) and run.awake and not (run.tick or run.replaying):
        run.tick = process.start().board(run).tick


def then_catch_up(original: Method) -> Method:
    def wait(*args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        finally:
            catch_up()
            del args  # or a result's own exception would refer to it through this frame

    return wait


def polled(original: Method, unfinished: object, finish: Method) -> Method:
    """Have a replay find work unfinished just as often as the recording did."""

    def poll(self: Any) -> Any:
        wait = waits.begin_for(sys._getframe(1), "poll")
        if wait is None:
            return original(self)
        if wait.recorded == "":
            finish(self)
        answer = unfinished if wait.recorded == waits.GAVE_UP else original(self)
        wait.over(waits.GAVE_UP if answer is unfinished else "")
        if answer is not unfinished:
            catch_up()
        return answer

    return poll


def _execute_child(original: Method) -> Method:
    def execute_child(self: Any, *args: Any, **kwargs: Any) -> None:
        origin, arguments = new_origin("program"), list(args)
        given = args[_ENV_POSITION] if len(args) > _ENV_POSITION else None
        if origin and given and launch.ORIGIN_VARIABLE in given:
            arguments[_ENV_POSITION] = {**given, launch.ORIGIN_VARIABLE: as_variable(origin)}
        with telling(origin):
            original(self, *arguments, **kwargs)
        note_started(self.pid, origin)

    return execute_child


def _system(original: Method, /, *args: Any, **kwargs: Any) -> Any:
    # Unlike `telling`, this must not keep other threads from starting programs until it returns.
    if launch.ORIGIN_VARIABLE in os.environ and (origin := new_origin("program")):
        os.putenv(launch.ORIGIN_VARIABLE, as_variable(origin))
    return then_catch_up(original)(*args, **kwargs)


def _wait(original: Method, /, *args: Any) -> Any:
    ended = original(*args)
    if ended[0] and is_users_frame(sys._getframe().f_back):
        catch_up()
    return ended


def _wait_async(original: Method) -> Method:
    async def wait(self: Any) -> Any:
        code = await original(self)
        catch_up()
        return code

    return wait


def _exit(original: Method, /, *args: Any, **kwargs: Any) -> Any:
    try:
        if lock.acquire(timeout=_PATIENCE):  # a watchdog must get out, whatever has hung
            lock.release()
            process.start().leave_all()
    finally:
        original(*args, **kwargs)
