"""asyncio tasks: each is a strand, ordered by what it awaits."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from types import ModuleType
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import signals, suspensions
from agtrace.adapters.runtime.awaitables import JobFuture, Task
from agtrace.adapters.runtime.jobs import jobs
from agtrace.tracer import strands
from agtrace.tracer.process import observing

Method = Callable[..., Any]


def install(module: ModuleType) -> None:
    from agtrace.adapters.runtime import loops

    strands.find_tasks_with(asyncio._get_running_loop, asyncio.current_task)
    follow_tasks_of(asyncio.BaseEventLoop)
    loops.schedule(asyncio.BaseEventLoop, "call_at")
    asyncio.as_completed = patch(asyncio.tasks, "as_completed")(_as_completed)
    asyncio.wrap_future = patch(asyncio.futures, "wrap_future")(_wrap_future)
    loops.schedule_signals(asyncio.SelectorEventLoop)
    signals.carry_with_items(asyncio)
    _after(asyncio.Queue, "join", signals.notice)
    signals.before(asyncio.Event, "set", signals.announce)
    _after(asyncio.Event, "wait", signals.notice)
    patch(asyncio.Event, "is_set")(_is_set)
    for cls in (asyncio.Lock, asyncio.Semaphore):
        signals.before(cls, "release", signals.give)
        _after(cls, "acquire", signals.take)
    suspensions.install()


def is_closed(loop: Any) -> bool:
    return bool(type(loop).is_closed(loop))  # not the loop's own, which a test may count calls of


def follow_tasks_of(loop_class: type) -> None:
    patch(loop_class, "create_task")(_create_task)
    patch(loop_class, "create_future")(suspensions.create_future)


def _create_task(original: Method) -> Method:
    def create_task(self: asyncio.BaseEventLoop, coro: Any, **options: Any) -> Any:
        scope = observing()
        ordinary = self.get_task_factory() is None and asyncio.tasks.Task is Task.__bases__[-1]
        if scope is None or not ordinary or is_closed(self):
            return original(self, coro, **options)
        return Task(scope, coro, loop=self, **options)

    return create_task


def _wrap_future(original: Method) -> Method:
    def wrap_future(future: Any, *, loop: Any = None) -> Any:
        scope = observing()
        job = jobs.get(future) if scope and type(future) is Future else None
        if scope is None or job is None or (loop := loop or asyncio._get_running_loop()) is None:
            return original(future, loop=loop)
        wrapper = JobFuture(loop=loop)
        wrapper.stand_for(scope.run, job.strand)
        asyncio.futures._chain_future(future, wrapper)  # type: ignore[attr-defined]
        return wrapper

    return wrap_future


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


def _is_set(original: Method) -> Method:
    def is_set(self: asyncio.Event) -> bool:
        if happened := bool(original(self)):
            signals.notice(self)
        return happened

    return is_set
