"""asyncio tasks: each is a strand, ordered by what it awaits."""

import asyncio
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import blocking, signals
from agtrace.adapters.runtime.jobs import steady_hash
from agtrace.tracer import strands
from agtrace.tracer.process import observing
from agtrace.tracer.run import Run
from agtrace.tracer.scope import Scope
from agtrace.tracer.strands import Strand, current_unit
from agtrace.usercode import is_users_file, is_users_frame

Method = Callable[..., Any]

TRANSPORTS: set[str] = set()
"""Packages whose tasks only carry the bytes of effects that are recorded at a higher level."""

_holders: WeakKeyDictionary[asyncio.Lock, int | None] = WeakKeyDictionary()


class Task(asyncio.Task[Any]):
    """A task that tells who waits for it. The C class has no other way to find that out."""

    abandoned = False
    """Whether it was still running when its event loop shut down."""

    def __init__(self, scope: Scope, coroutine: Any, **options: Any) -> None:
        code = getattr(coroutine, "cr_code", None)
        # A decorated coroutine is agtrace's wrapper, which is named `traced`.
        users = code is not None and (is_users_file(code.co_filename) or code.co_name == "traced")
        scope.spawned = True
        # The loop closes a dropped async generator in a task of its own.
        self.finalises = type(coroutine).__name__ == "async_generator_athrow"
        self._run: Run = scope.run
        self._strand = scope.strand().spawn("" if users else getattr(code, "co_name", "task"))
        if TRANSPORTS and _started_by_transport():
            self._strand.muted = strands.TRANSPORT
        self._awaiting: list[tuple[Any, Strand]] = []
        self._hash = steady_hash(self._strand)
        scope.run.strands[self] = self._strand
        super().__init__(coroutine, **options)

    def __hash__(self) -> int:
        return self._hash

    def __await__(self) -> Any:
        self._join()
        return super().__await__()

    def result(self) -> Any:
        self._join()
        return super().result()

    def add_done_callback(self, callback: Any, /, **options: Any) -> None:
        self._join()
        if not self.done() and (strand := self._run.strands.get(current_unit())):
            self._awaiting.append((callback, strand))
        super().add_done_callback(callback, **options)

    def remove_done_callback(self, callback: Any, /) -> int:
        self._awaiting = [entry for entry in self._awaiting if entry[0] != callback]
        return super().remove_done_callback(callback)

    def cancel(self, msg: Any = None) -> bool:
        self.abandoned = self.abandoned or sys._getframe(1).f_code.co_name == "_cancel_all_tasks"
        return super().cancel(msg)

    def stepped(self) -> None:
        if self.done():
            for _, strand in self._awaiting:
                strand.join(self._strand)
            self._awaiting.clear()

    def _join(self) -> None:
        if self.done() and (strand := self._run.strands.get(current_unit())):
            strand.join(self._strand)


def install(module: ModuleType) -> None:
    from agtrace.adapters.runtime import loops

    strands.find_tasks_with(asyncio._get_running_loop, asyncio.current_task)
    follow_tasks_of(asyncio.BaseEventLoop)
    loops.schedule(asyncio.BaseEventLoop, "call_at")
    asyncio.as_completed = patch(asyncio.tasks, "as_completed")(_as_completed)
    loops.schedule_signals(asyncio.SelectorEventLoop)
    signals.carry_with_items(asyncio)
    _after(asyncio.Queue, "join", signals.notice)
    signals.before(asyncio.Event, "set", signals.announce)
    _after(asyncio.Event, "wait", signals.notice)
    patch(asyncio.Event, "is_set")(_is_set)
    for cls in (asyncio.Lock, asyncio.Semaphore):
        signals.before(cls, "release", signals.give)
        _after(cls, "acquire", signals.take)
    _blocks(asyncio.Lock, "acquire", "lock", asyncio.Lock.locked)
    _blocks(asyncio.Queue, "get", "queue", asyncio.Queue.empty)
    _blocks(asyncio.Event, "wait", "event", lambda event: not event._value)


def is_closed(loop: Any) -> bool:
    return bool(type(loop).is_closed(loop))  # not the loop's own, which a test may count calls of


def follow_tasks_of(loop_class: type) -> None:
    patch(loop_class, "create_task")(_create_task)


def _started_by_transport() -> bool:
    frame = sys._getframe(2).f_back
    while frame and str(frame.f_globals.get("__name__")).startswith(("asyncio", "anyio")):
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith((*TRANSPORTS,))


def _create_task(original: Method) -> Method:
    def create_task(self: asyncio.BaseEventLoop, coro: Any, **options: Any) -> Any:
        scope = observing()
        ordinary = self.get_task_factory() is None and asyncio.tasks.Task is Task.__base__
        if scope is None or not ordinary or is_closed(self):
            return original(self, coro, **options)
        return Task(scope, coro, loop=self, **options)

    return create_task


def _as_completed(original: Method) -> Method:
    def as_completed(fs: Any, *args: Any, **kwargs: Any) -> Any:
        is_refused = asyncio.isfuture(fs) or asyncio.iscoroutine(fs)
        if observing() and isinstance(fs, Iterable) and not is_refused:
            # Python would start them in the order of a set, which is that of their addresses.
            fs = map(asyncio.ensure_future, dict.fromkeys(fs))
        return original(fs, *args, **kwargs)

    return as_completed


def _after(cls: type, name: str, signal: Callable[[Any], None]) -> None:
    @patch(cls, name)
    def _(original: Method) -> Method:
        async def method(self: Any) -> Any:
            result = await original(self)
            signal(self)
            return result

        return method


def _blocks(cls: type, name: str, on: blocking.Primitive, must_wait: Callable[[Any], bool]) -> None:
    @patch(cls, name)
    def _(original: Method) -> Method:
        async def method(self: Any) -> Any:
            caller = sys._getframe().f_back
            if caller and caller.f_code.co_name == "__aenter__":
                caller = caller.f_back
            if not is_users_frame(caller):
                return await original(self)
            with blocking.waiting(
                on, must_wait(self), _holders.get(self) if on == "lock" else None
            ):
                result = await original(self)
            if on == "lock":
                _holders[self] = blocking.current_act()
            return result

        return method


def _is_set(original: Method) -> Method:
    def is_set(self: asyncio.Event) -> bool:
        if happened := bool(original(self)):
            signals.notice(self)
        return happened

    return is_set
