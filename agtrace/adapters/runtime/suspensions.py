"""What an asyncio task waits on: a lock or the like, a future, or other tasks."""

import asyncio
import sys
from collections.abc import Callable
from functools import partial
from types import CodeType, CoroutineType, FrameType, GeneratorType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import blocking, notes, signals
from agtrace.events import Primitive
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.strands import current_unit
from agtrace.tracer.wrapping import within
from agtrace.usercode import beyond, is_users_file, is_users_frame, module_of

Method = Callable[..., Any]

_WAIT_FOR = asyncio.wait_for.__code__
_GATHERING = asyncio.tasks._GatheringFuture  # type: ignore[attr-defined]
_GO_BETWEENS = ("asyncio.locks", "asyncio.tasks", "contextlib")
_GIVING = ("set", "set_result", "release", "put_nowait")
_GIVEN = (asyncio.Future, asyncio.Event, asyncio.Lock, asyncio.Semaphore, asyncio.Queue)
_LIMIT = "_agtrace_limit"

_librarys_futures: WeakValueDictionary[int, object] = WeakValueDictionary()


class _Limit(NamedTuple):
    """The call of `wait_for` that, in Python 3.11, made a task to do its waiting."""

    caller: notes.Holder
    location: str
    code: CodeType


def install() -> None:
    # These look at fields, since a subclass may have its own methods, or its own store of items.
    _blocks(asyncio.Lock, "acquire", "lock", lambda it: it._locked)
    _blocks(asyncio.Semaphore, "acquire", "semaphore", asyncio.Semaphore.locked)
    _blocks(asyncio.Queue, "get", "queue", lambda it: not getattr(it, "_queue", True))
    _blocks(asyncio.Queue, "put", "queue", _is_full)
    _blocks(asyncio.Event, "wait", "event", lambda it: not it._value)
    _blocks(asyncio.Condition, "wait", "condition", lambda it: True)
    signals.before(asyncio.Semaphore, "release", lambda it: notes.permit_returned(it, _holder()))


def _is_full(queue: Any) -> bool:
    return bool(0 < queue._maxsize <= len(getattr(queue, "_queue", ())))


def create_future(original: Method) -> Method:
    """Note the futures of libraries, which stand for the outside world and not for an agent."""

    def create(self: Any) -> Any:
        future, caller = original(self), sys._getframe(1)
        if not (module_of(caller).startswith("asyncio.") or is_users_frame(caller)):
            _librarys_futures[id(future)] = future
        return future

    return create


def timer_set(callback: Method) -> None:
    """Note what a timer will give, as in `call_later(1, semaphore.release)`."""
    if getattr(callback, "__name__", None) in _GIVING:
        owner = getattr(callback, "__self__", None)
        if isinstance(owner, _GIVEN):
            notes.promised(owner)


def _blocks(cls: type, name: str, on: Primitive, must_wait: Callable[[Any], bool]) -> None:
    @patch(cls, name)
    def _(original: Method) -> Method:
        async def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            facts = _about_call(sys._getframe().f_back, on, name) if must_wait(self) else None
            with blocking.waiting(on, self, facts, **facts or {}):
                result = await original(self, *args, **kwargs)
            if on == "lock":
                notes.on(self).holders = (_holder(),)
            elif on == "semaphore":
                notes.permit_taken(self, _holder(), _will_release(sys._getframe().f_back))
            return result

        return method


def _about_call(caller: FrameType | None, on: Primitive, name: str) -> dict[str, Any] | None:
    """Return what is known of a wait that an agent's own code asked for, or else None."""
    scope, frame = observing(), caller
    if scope is None or scope.act is None:
        return None
    while frame and frame.f_code is not _WAIT_FOR and frame.f_code is not within.__code__:
        frame = frame.f_back
    limit = _limit_of(current_unit(), scope.act)
    facts = {"timed": bool(limit or (frame and frame.f_code is _WAIT_FOR)), "full": name == "put"}
    while caller and module_of(caller) in _GO_BETWEENS:
        if on == "lock" and caller.f_code.co_name == "wait":
            return None  # a condition takes its lock back
        caller = caller.f_back
    if caller and is_users_frame(caller):
        facts["serving"] = name == "get" and blocking.is_serving(caller)
        return None if on == "event" and blocking.is_parked(caller) else facts
    is_whole_task = caller and module_of(caller) == "agtrace.adapters.runtime.loops"
    return {**facts, "location": limit.location} if limit and is_whole_task else None


def _will_release(caller: FrameType | None) -> bool:
    """Say whether a semaphore was entered as a block, or by code that also releases."""
    if caller and caller.f_code is asyncio.Semaphore.__aenter__.__code__:
        return True
    caller = beyond(caller, _GO_BETWEENS)
    limit = getattr(current_unit(), _LIMIT, None)
    return any(
        "release" in it.co_names for it in (caller and caller.f_code, limit and limit.code) if it
    )


def _limit_of(task: object, act: int | None) -> _Limit | None:
    limit: _Limit | None = getattr(task, _LIMIT, None)
    return limit if limit and limit.caller.act == act else None


def _holder() -> notes.Holder | None:
    """What a task takes for a `wait_for` is held by the caller of that."""
    own = notes.holder()
    limit = own and _limit_of(current_unit(), own.act)
    return limit.caller if limit else own


def begin(task: Any) -> Callable[[], None] | None:
    """Record the future that a task has just stopped at, and return what ends that wait."""
    future = task._fut_waiter
    if future is None or (scope := observing()) is None:
        return None
    with shield(scope):
        outer, frame, limit = _innermost(task.get_coro())
        parts = None
        if outer and frame and (parts := _group(frame)):
            frame = outer
        if frame is None or not is_users_file(frame.f_code.co_filename):
            return None
        location = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        if limit and "waiter" in limit.f_code.co_varnames:  # Python 3.11 awaits a future between
            future = _local(limit, "fut")
            if hasattr(future, "_strand") and (caller := _holder()):
                setattr(future, _LIMIT, _Limit(caller, location, frame.f_code))
        parts = parts or (future._children if type(future) is _GATHERING else [future])
        parts = list(filter(_is_at_work, parts))
        if not parts and not (scope.act and _is_users(future, frame)):
            return None
        wait = blocking.Waiting(
            scope,
            "join" if parts else "future",
            future,
            awaits=_names(parts),
            timed=bool(limit or _limit_of(task, scope.act)),
            location=location,
        ).__enter__()
        return partial(_end, wait, future, parts)
    return None


def _end(wait: blocking.Waiting, future: Any, parts: list[Any]) -> None:
    awaited = parts or [future]
    # Not `exception()`, after which asyncio would no longer report one that nobody took.
    failed = [part for part in awaited if part._exception is not None]
    going = [part for part in awaited if not part.done()]
    cancelled = [part for part in awaited if part.cancelled()]
    wait.woken = not cancelled and (not going or bool(failed and future.done()))
    if parts and not wait.woken:
        wait.record.awaits = _names(going + cancelled + failed)
    wait.__exit__()


def _names(parts: list[Any]) -> tuple[str, ...]:
    return tuple(part._strand.name for part in parts[: notes.MOST_NAMED])


def _innermost(step: Any) -> tuple[FrameType | None, FrameType | None, FrameType | None]:
    """Return where a coroutine is suspended: a user's last frame, the last, and any `wait_for`."""
    outer = frame = limit = None
    while True:
        if type(step) is CoroutineType:
            if step.cr_code is _WAIT_FOR:
                limit = step.cr_frame
            else:
                if not (frame and module_of(frame).startswith("asyncio.")):
                    outer = frame
                frame = step.cr_frame
            step = step.cr_await
        elif type(step) is GeneratorType and step.gi_code is within.__code__ and step.gi_frame:
            step, limit = _local(step.gi_frame, "awaitable"), None
        elif step is None or type(step).__name__ == "FutureIter":
            return outer, frame, limit
        else:  # an async generator does not show what it awaits
            return None, None, None


def _group(frame: FrameType) -> list[Any] | None:
    """Return the tasks that must all end, if this is the frame of a task group or of `wait`."""
    if (module := module_of(frame)) == "asyncio.taskgroups":
        return list(_local(frame, "self")._tasks)
    if module == "asyncio.tasks" and frame.f_code.co_name == "_wait":
        tasks = list(_local(frame, "fs"))
        if len(tasks) == 1 or _local(frame, "return_when") != asyncio.FIRST_COMPLETED:
            return tasks
    return None


def _local(frame: FrameType, name: str) -> Any:
    values = frame.f_locals
    value = values[name]
    if type(values) is dict:  # before Python 3.13 a copy, which would keep old values alive
        values.clear()
    return value


def _is_at_work(future: Any) -> bool:
    """Say whether a future stands for a strand that has not ended or been told to stop."""
    return hasattr(future, "_strand") and not (
        future.done() or (isinstance(future, asyncio.Task) and future.cancelling())
    )


def _is_users(future: Any, frame: FrameType) -> bool:
    """Say whether a future is for the user's code to settle, and not tied to another."""
    return (
        type(future) is asyncio.Future
        and id(future) not in _librarys_futures
        and not any(
            "<locals>" in getattr(callback, "__qualname__", "")
            and str(callback.__module__).startswith("asyncio.")
            for callback, _ in future._callbacks or ()
        )
        and not blocking.is_parked(frame)
    )
