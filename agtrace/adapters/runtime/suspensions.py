"""What an asyncio task waits on: a lock or the like, a future, or other tasks."""

import asyncio
import sys
from collections.abc import Callable
from types import CoroutineType, FrameType, GeneratorType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import blocking, signals
from agtrace.events import Primitive
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.wrapping import within
from agtrace.usercode import is_users_file, is_users_frame

Method = Callable[..., Any]

_WAIT_FOR = asyncio.wait_for.__code__
_GO_BETWEENS = ("asyncio.locks", "asyncio.tasks")
_LIMITED_BY = "_agtrace_limited_by"

_holders: WeakKeyDictionary[asyncio.Lock, int | None] = WeakKeyDictionary()
_librarys_futures: WeakValueDictionary[int, object] = WeakValueDictionary()


def install() -> None:
    _blocks(asyncio.Lock, "acquire", "lock", asyncio.Lock.locked)
    _blocks(asyncio.Semaphore, "acquire", "semaphore", asyncio.Semaphore.locked)
    signals.before(asyncio.Semaphore, "release", blocking.permit_returned)
    _blocks(asyncio.Queue, "get", "queue", asyncio.Queue.empty)
    _blocks(asyncio.Queue, "put", "queue", asyncio.Queue.full)
    _blocks(asyncio.Event, "wait", "event", lambda event: not event._value)
    _blocks(asyncio.Condition, "wait", "condition", lambda condition: True)


def create_future(original: Method) -> Method:
    """Note the futures of libraries, which stand for the outside world and not for an agent."""

    def create(self: Any) -> Any:
        future, caller = original(self), sys._getframe(1)
        if not (_module(caller).startswith("asyncio.") or is_users_frame(caller)):
            _librarys_futures[id(future)] = future
        return future

    return create


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _blocks(cls: type, name: str, on: Primitive, must_wait: Callable[[Any], bool]) -> None:
    @patch(cls, name)
    def _(original: Method) -> Method:
        async def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            facts = _about_call(sys._getframe().f_back, on) if must_wait(self) else None
            if facts is not None:
                facts["full"] = name == "put"
                if on == "lock":
                    facts["holder"] = _holders.get(self)
                elif on == "semaphore":
                    facts["sharers"] = blocking.permit_holders(self)
            with blocking.waiting(on, self, facts is not None, **facts or {}):
                result = await original(self, *args, **kwargs)
            if on == "lock":
                _holders[self] = blocking.current_act()
            elif on == "semaphore":
                blocking.permit_taken(self)
            return result

        return method


def _about_call(caller: FrameType | None, on: Primitive) -> dict[str, Any] | None:
    """Return what is known of a wait that the user's code asked for, or else None."""
    frame = caller
    while frame and frame.f_code is not _WAIT_FOR and frame.f_code is not within.__code__:
        frame = frame.f_back
    location = _limit_of_task()
    facts = {"timed": bool(location or (frame and frame.f_code is _WAIT_FOR))}
    while caller and _module(caller) in _GO_BETWEENS:
        if on == "lock" and caller.f_code.co_name == "wait":
            return None  # a condition takes its lock back
        caller = caller.f_back
    if caller and is_users_frame(caller):
        return None if on == "event" and blocking.is_parked(caller) else facts
    is_whole_task = caller and _module(caller) == "agtrace.adapters.runtime.loops"
    return {**facts, "location": location} if location and is_whole_task else None


def _limit_of_task() -> str | None:
    """Return where this act called the `wait_for` that, in Python 3.11, made the running task."""
    act, location = getattr(asyncio.current_task(), _LIMITED_BY, (None, None))
    return location if act == blocking.current_act() else None


def begin(task: Any) -> Callable[[], None] | None:
    """Record the future that a task has just stopped at, and return what ends that wait."""
    scope, future = observing(), task._fut_waiter
    if scope is None or future is None:
        return None
    with shield(scope):
        frame, limit = _innermost(task.get_coro())
        if frame is None or not is_users_file(frame.f_code.co_filename):
            return None
        location = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        if limit and "waiter" in limit.f_code.co_varnames:  # Python 3.11 awaits a future between
            future = limit.f_locals["fut"]
            if scope.act and hasattr(future, "_strand"):
                setattr(future, _LIMITED_BY, (scope.act, location))
        parts = [part for part in getattr(future, "_children", [future]) if not part.done()]
        strands = [part._strand.name for part in parts if _is_at_work(part)]
        if not strands and not (scope.act and _is_users(future, frame)):
            return None
        wait = blocking.Waiting(
            scope,
            "join" if strands else "future",
            future,
            awaits=tuple(strands[: blocking.MOST_NAMED]),
            timed=bool(limit) or getattr(task, _LIMITED_BY, [0])[0] == scope.act,
            location=location,
        ).__enter__()

        def end() -> None:
            wait.woken = future.done() and not any(part.cancelled() for part in parts)
            wait.__exit__()

        return end
    return None


def _innermost(step: Any) -> tuple[FrameType | None, FrameType | None]:
    """Return the frame that a coroutine is suspended in, and any `wait_for` of the same act."""
    frame = limit = None
    while True:
        if type(step) is CoroutineType:
            if step.cr_code is _WAIT_FOR:
                limit = step.cr_frame
            else:
                frame = step.cr_frame
            step = step.cr_await
        elif type(step) is GeneratorType and step.gi_code is within.__code__ and step.gi_frame:
            step, limit = step.gi_frame.f_locals["awaitable"], None
        else:  # an async generator does not show what it awaits
            return frame if step is None or type(step).__name__ == "FutureIter" else None, limit


def _is_at_work(future: Any) -> bool:
    """Say whether a future stands for a strand that has not been told to stop."""
    return hasattr(future, "_strand") and not (
        isinstance(future, asyncio.Task) and future.cancelling()
    )


def _is_users(future: Any, frame: FrameType) -> bool:
    """Say whether a future is for the user's code to settle, and not tied to another."""
    return (
        type(future) is asyncio.Future
        and id(future) not in _librarys_futures
        and not any(
            "<locals>" in getattr(callback, "__qualname__", "")
            and callback.__module__.startswith("asyncio.")
            for callback, _ in future._callbacks or ()
        )
        and not blocking.is_parked(frame)
    )
