"""multiprocessing's processes and pools.

Each job of a pool records as a process of its own, so that it does not matter which worker took it.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any

from msgspec.structs import replace

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import children, signals
from agtrace.adapters.runtime.channels import served
from agtrace.adapters.runtime.children import new_origin, polled, then_catch_up
from agtrace.adapters.runtime.draws import asked_by_user
from agtrace.adapters.runtime.jobs import Spawned, note_job, spawn
from agtrace.tracer import launch, process
from agtrace.tracer.origin import Origin
from agtrace.tracer.scope import current
from agtrace.usercode import beyond, is_users_frame

Method = Callable[..., Any]

_ORIGIN = "_agtrace_origin"


def install(module: Any) -> None:
    if module.__name__ == "multiprocessing.process":
        cls = module.BaseProcess
        patch(cls, "start")(_start)
        patch(cls, "_bootstrap")(_bootstrap)
        patch(cls, "join")(then_catch_up)
        patch(cls, "is_alive")(lambda original: polled(original, True, cls.join))
    elif module.__name__ == "multiprocessing.pool":
        patch(module.Pool, "apply_async")(_apply)
        patch(module.Pool, "_guarded_task_generation")(_tasks)
        patch(module.Pool, "join")(_then_follow_jobs)
        patch(module.ApplyResult, "wait")(_then_follow_jobs)
        patch(module.ApplyResult, "ready")(
            lambda ready: polled(ready, False, module.ApplyResult.wait)
        )
        for name in ("next", "__next__"):
            patch(module.IMapIterator, name)(_then_follow_jobs)
            patch(module.IMapUnorderedIterator, name)(_next_unordered)
    else:
        patch(module.ProcessPoolExecutor, "submit")(_submit)
        patch(module.ProcessPoolExecutor, "shutdown")(then_catch_up)


class _Carried:
    """An origin that starts agtrace in the new interpreter that unpickles it."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        if not launch.is_disabled():
            process.start()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Carried, (self.origin,)


class _Remote(Spawned):
    """Stands here for a job that another process does."""

    def catch_up(self, future: object = None) -> None:
        children.catch_up(self._scope, self.strand)

    def join(self) -> None:
        self.catch_up()
        super().join()


def _start(original: Method) -> Method:
    def start(self: Any) -> None:
        if (origin := new_origin("process")) is None:
            return original(self)  # type: ignore[no-any-return]
        vars(self)[_ORIGIN] = _Carried(origin)
        try:
            # A new interpreter imports the program's modules before it gets to the work.
            with children.telling(replace(origin, strand=f"{origin.strand}.imports")):
                original(self)
        finally:
            del vars(self)[_ORIGIN]
        children.note_started(self.pid, origin)
        return None

    return start


def _bootstrap(original: Method) -> Method:
    def bootstrap(self: Any, *args: Any, **kwargs: Any) -> Any:
        if carried := vars(self).pop(_ORIGIN, None):
            children.starting.origin = None
            process.start().settle_in(carried.origin)
        try:
            return original(self, *args, **kwargs)
        finally:
            process.start().leave_all()

    return bootstrap


def _job(origin: Origin, function: Method, /, *args: Any, **kwargs: Any) -> Any:
    this = process.start()
    scope = this.visit(origin, origin.strand)
    token = current.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        current.reset(token)
        scope.look()
        this.leave(scope.run)


def _runs_processes(pool: Any) -> bool:
    return not isinstance(pool, sys.modules["multiprocessing.pool"].ThreadPool)


def _apply(original: Method) -> Method:
    def apply_async(self: Any, func: Method, *args: Any, **kwargs: Any) -> Any:
        if not _runs_processes(self):
            func = _on_thread(func, _is_users_pool(sys._getframe(1)))
        elif origin := new_origin("task"):
            func = partial(_job, origin, func)
        return original(self, func, *args, **kwargs)

    return apply_async


def _tasks(original: Method) -> Method:
    def tasks(self: Any, *args: Any) -> Iterator[Any]:
        made: Iterator[Any] = original(self, *args)
        if not _runs_processes(self):
            feeder = spawn("map", scheduled=False)
            return (
                _as_thread_jobs(made, feeder, _is_users_pool(sys._getframe(1))) if feeder else made
            )
        origin = new_origin("task")
        return _as_jobs(made, origin) if origin else made

    return tasks


def _as_jobs(tasks: Iterator[Any], origin: Origin) -> Iterator[Any]:
    for result, index, function, *arguments in tasks:
        own = replace(origin, strand=f"{origin.strand}-{index}")
        yield result, index, partial(_job, own, function), *arguments


def _is_users_pool(caller: FrameType | None) -> bool:
    return is_users_frame(beyond(caller, ("multiprocessing.pool",)))


def _on_thread(function: Method, scheduled: bool) -> Method:
    """Return a job of a `ThreadPool` as a strand, which whoever waits on such a pool follows."""

    def work(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        finally:
            signals.announce(_on_thread)

    job = spawn("pooled", scheduled)
    return partial(job.run, work) if job else function


def _as_thread_jobs(tasks: Iterator[Any], feeder: Spawned, scheduled: bool) -> Iterator[Any]:
    """The pool's own thread takes these, as the program's iterable gives them."""
    while task := feeder.run(next, tasks, None):
        result, index, function, *arguments = task
        yield result, index, _on_thread(function, scheduled), *arguments


def _then_follow_jobs(original: Method) -> Method:
    def wait(*args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        finally:
            signals.notice(_on_thread)
            del args

    return then_catch_up(wait)


def _next_unordered(original: Method) -> Method:
    def next_(self: Any, *args: Any, **kwargs: Any) -> Any:
        live = partial(_then_follow_jobs(original), self, *args, **kwargs)
        if not asked_by_user(sys._getframe(1)):
            return live()
        return served("imap_unordered", live, [], also_live=True)

    return next_


def _submit(original: Method) -> Method:
    def submit(self: Any, function: Method, /, *args: Any, **kwargs: Any) -> Any:
        scope = process.observing()
        if scope is None or (origin := new_origin("task")) is None:
            return original(self, function, *args, **kwargs)
        future = original(self, partial(_job, origin, function), *args, **kwargs)
        note_job(future, job := _Remote(scope, "future", scheduled=False))
        future.add_done_callback(job.catch_up)  # before an event loop's, which goes on from it
        return future

    return submit
