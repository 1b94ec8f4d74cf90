"""Thread pools and their futures."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Future, _base
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import notes, signals, waits
from agtrace.adapters.runtime.blocking import Waiting, note_outcome, waiting
from agtrace.adapters.runtime.jobs import FUTURE_HASH, Pool, jobs, note_job, spawn
from agtrace.adapters.runtime.waits import GAVE_UP
from agtrace.events import Primitive
from agtrace.usercode import beyond, is_users_frame

Method = Callable[..., Any]

_GO_BETWEENS = ("concurrent.futures._base", "asyncio.base_events", "asyncio.threads")

_users_futures: WeakValueDictionary[int, Future[Any]] = WeakValueDictionary()


def install(module: Any) -> None:
    if module is not futures:
        patch(module.ThreadPoolExecutor, "submit")(_submit)
        patch(module.ThreadPoolExecutor, "shutdown")(_shutdown)
        return
    for name in ("result", "exception"):
        patch(Future, name)(_result)
    patch(Future, "__init__")(_create)
    patch(Future, "done")(_done)
    patch(Future, "__hash__")(lambda own: lambda self: vars(self).get(FUTURE_HASH) or own(self))
    patch(futures, "wait")(_wait)
    patch(futures, "as_completed")(_as_completed)


def _submit(original: Method) -> Method:
    def submit(self: Any, function: Method, /, *args: Any, **kwargs: Any) -> Any:
        users = is_users_frame(beyond(sys._getframe(1), _GO_BETWEENS))
        pickles = type(self).__name__ == "InterpreterPoolExecutor"
        job = None if pickles else spawn("" if users else "job", users)
        if job is None:
            return original(self, function, *args, **kwargs)

        def work() -> Any:
            try:
                return function(*args, **kwargs)
            finally:
                signals.announce(self)

        future = original(self, partial(job.run, work))
        note_job(future, job)
        _pool(self).add(job, future)
        return future

    return submit


def _pool(executor: Any) -> Pool:
    note = notes.on(executor)
    note.pool = note.pool or Pool(executor._max_workers)
    return note.pool


def _shutdown(original: Method) -> Method:
    def shutdown(self: Any, wait: bool = True, **options: Any) -> None:
        original(self, wait, **options)
        if wait:
            signals.notice(self)

    return shutdown


def _join(future: Future[Any]) -> None:
    if type(future) is Future and future.done() and (job := jobs.get(future)):
        job.join()


def _result(original: Method) -> Method:
    def result(self: Future[Any], timeout: float | None = None) -> Any:
        wait = waits.begin_for(sys._getframe(1), "result")
        try:
            if wait and wait.recorded == GAVE_UP:
                raise TimeoutError
            timeout = None if wait and wait.recorded is not None else timeout
            with _waiting_on(self, timeout) if wait else nullcontext() as blocked:
                try:
                    return original(self, timeout)
                finally:
                    note_outcome(blocked, Future.done(self))
        finally:
            if wait:
                timed_out = isinstance(sys.exception(), TimeoutError) and not _raised(self)
                wait.over(GAVE_UP if timed_out or wait.recorded == GAVE_UP else "")
            _join(self)
            del self  # or the future's own exception would refer to it through this frame

    return result


def _waiting_on(
    future: Future[Any], timeout: float | None
) -> AbstractContextManager[Waiting | None]:
    """Record a wait for a pool's job, or on a future of the user's. A library settles its own."""
    job = jobs.get(future) if type(future) is Future else None
    must_wait = (job or id(future) in _users_futures) and not Future.done(future)
    on: Primitive = "join" if job else "future"
    awaits = (job.strand.name,) if job else ()
    ahead = job.pool.ahead_of(job) if must_wait and job and job.pool else ()
    return waiting(on, future, must_wait, awaits=awaits, holding=ahead, timed=timeout is not None)


def _create(original: Method) -> Method:
    def initialise(self: Future[Any]) -> None:
        original(self)
        if is_users_frame(sys._getframe(1)):
            _users_futures[id(self)] = self

    return initialise


def _raised(future: Future[Any]) -> bool:
    return Future.done(future) and Future.exception(future) is sys.exception()


def _done(original: Method) -> Method:
    def done(self: Future[Any]) -> bool:
        wait = waits.begin_for(sys._getframe(1), "done")
        if wait is None:
            return bool(original(self))
        if wait.recorded == "":
            _finish(self)
        finished = wait.recorded != GAVE_UP and bool(original(self))
        wait.over("" if finished else GAVE_UP)
        _join(self)
        return finished

    return done


def _finish(future: Future[Any]) -> None:
    with suppress(futures.CancelledError):
        Future.exception(future)


def _names(pending: Iterable[Future[Any]]) -> dict[str, Future[Any]] | None:
    """Return futures by the names of their strands, or None if one is not a pool's."""
    with suppress(KeyError, TypeError):
        return {jobs[future].strand.name: future for future in pending}
    return None


def _wait(original: Method) -> Method:
    def wait(fs: Iterable[Future[Any]], *args: Any, **kwargs: Any) -> Any:
        fs = set(fs)
        named = _names(fs) if is_users_frame(sys._getframe(1)) else None
        waiting = waits.begin("finished") if named else None
        if named and waiting and waiting.recorded is not None:
            done = {named[name] for name in waiting.recorded.split() if name in named}
            original(done)
            outcome = _base.DoneAndNotDoneFutures(done, fs - done)
        else:
            outcome = original(fs, *args, **kwargs)
        if waiting:
            waiting.over(" ".join(sorted(_names(outcome.done) or ())))
        for future in outcome.done:
            _join(future)
        return outcome

    return wait


def _as_completed(original: Method) -> Method:
    def as_completed(fs: Iterable[Future[Any]], timeout: float | None = None) -> Iterator[Any]:
        users = is_users_frame(sys._getframe(1))
        fs = list(dict.fromkeys(fs))
        named, live = _names(fs) if users else None, None
        pending = set(fs)
        del fs
        while pending:
            wait = waits.begin("completed") if named else None
            try:
                if wait and named and wait.recorded in named:
                    _finish(future := named[wait.recorded])
                elif wait and wait.recorded == GAVE_UP:
                    raise TimeoutError(f"{len(pending)} (of {len(named or ())}) futures unfinished")
                else:
                    live = live or original(pending, timeout)
                    future = next(live)
            except TimeoutError:
                if wait:
                    wait.over(GAVE_UP)
                raise
            pending.discard(future)
            if wait:
                wait.over(jobs[future].strand.name)
            _join(future)
            yield future

    return as_completed
