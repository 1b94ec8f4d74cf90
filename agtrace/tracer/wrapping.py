"""Wraps a function of any kind, so that each call is a scope and nothing else changes."""

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Mapping
from typing import Any

from agtrace.tracer import launch
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.strands import TRANSPORT

Begin = Callable[[tuple[Any, ...], dict[str, Any]], Scope | None]
"""Starts the scope of one call, or returns None to leave the call untraced. Never raises."""

_NO_KEYWORDS: Mapping[str, Any] = types.MappingProxyType({})


def wrap(function: Any, begin_for: Callable[[Any], Begin]) -> Any:
    """Return `function` traced, with its kind, signature and binding kept."""
    if isinstance(function, classmethod | staticmethod):
        return type(function)(wrap(function.__func__, begin_for))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"agtrace can trace a function or a method, not {function!r}.")
    if launch.is_disabled():
        return function
    plain = inspect.isroutine(function) or isinstance(function, functools.partial)
    body = function if plain else function.__call__
    if inspect.isasyncgenfunction(body):
        make = _async_generator
    elif inspect.iscoroutinefunction(body):
        make = _coroutine
    else:
        make = _generator if inspect.isgeneratorfunction(body) else _function
    traced = functools.wraps(function)(make(function, begin_for(function)))
    for name in dir(type(function)):  # such as a cache's `cache_clear`
        if not name.startswith("_") and inspect.isroutine(getattr(type(function), name)):
            setattr(traced, name, getattr(function, name))
    return traced


def perform(
    scope: Scope,
    live: Callable[..., Any],
    args: tuple[Any, ...] = (),
    kwargs: Mapping[str, Any] = _NO_KEYWORDS,
) -> Any:
    """Run the body of a call that has begun, or what replay serves in its place, and end it."""
    token = current.set(scope)
    try:
        result = scope.answer.function() if scope.answer else live(*args, **kwargs)
    except BaseException as error:
        scope.fail(error)
        raise
    finally:
        current.reset(token)
    if type(result) is types.CoroutineType:  # as from a coroutine under another decorator
        scope.home.muted = scope.was_muted
        return _await_later(scope, result)
    scope.end("ok", result)
    return result


async def _await_later(scope: Scope, coroutine: Awaitable[Any]) -> Any:
    scope.home, scope.awaited = scope.strand(), True
    scope.was_muted, scope.home.muted = (
        scope.home.muted,
        scope.seq if scope.call == scope.seq else 0,
    )
    return await _perform_awaitable(scope, lambda: coroutine)


def perform_async(scope: Scope, live: Callable[[], Awaitable[Any]]) -> Coroutine[Any, Any, Any]:
    """Like `perform`, for a body that is awaited."""
    return _perform_awaitable(scope, scope.answer.coroutine if scope.answer else live)


async def _perform_awaitable(scope: Scope, body: Callable[[], Awaitable[Any]]) -> Any:
    try:
        result = await within(scope, body())
    except BaseException as error:
        scope.fail(error)
        raise
    scope.finish(result)
    return result


@types.coroutine
def within(scope: Scope, awaitable: Awaitable[Any]) -> Generator[Any, Any, Any]:
    """Await something inside a scope, and tell the scope each time that control leaves it."""
    steps = awaitable.__await__()
    advance: Callable[[Any], Any] = steps.send
    given, before = None, current.get()
    current.set(scope)
    closing = False
    try:
        while True:
            try:
                waited_for = advance(given)
            except StopIteration as stop:
                return stop.value
            scope.look(awaitable)
            scope.suspended = True
            try:
                advance, given = steps.send, (yield waited_for)
            except BaseException as error:
                advance, given = steps.throw, error
                closing = isinstance(error, GeneratorExit)
            scope.suspended = False
            scope.resume()
    finally:
        given = None
        if not closing:  # the collector closes a coroutine in whatever context it runs in
            current.set(before)


async def arrive() -> None:
    """In replay, wait for this task's next event without holding up the others."""
    if (scope := observing()) and scope.run.replaying and scope.strand().muted != TRANSPORT:
        await scope.run.source.arrive(scope.strand())


def _function(function: Any, begin: Begin) -> Callable[..., Any]:
    def traced(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        scope = begin(args, kwargs)
        if scope is None:
            return function(*args, **kwargs)
        return perform(scope, function, args, kwargs)

    return traced


def _coroutine(function: Any, begin: Begin) -> Callable[..., Any]:
    async def traced(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        await arrive()
        scope = begin(args, kwargs)
        if scope is None:
            return await function(*args, **kwargs)
        return await perform_async(scope, functools.partial(function, *args, **kwargs))

    return traced


def _generator(function: Any, begin: Begin) -> Callable[..., Any]:
    def traced(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        scope = begin(args, kwargs)
        if scope is None:
            return (yield from function(*args, **kwargs))
        with _Iteration(scope) as iteration:
            items = scope.answer.generator() if scope.answer else function(*args, **kwargs)
            advance, given = items.send, None
            while True:
                token = current.set(iteration.inner)
                try:
                    item = advance(given)
                    iteration.inner = current.get()
                except StopIteration as stop:
                    iteration.result = stop.value
                    return stop.value
                finally:
                    current.reset(token)
                iteration.pause(item)
                try:
                    advance, given = items.send, (yield item)
                except BaseException as error:
                    advance, given = items.throw, error
                iteration.go_on()

    return traced


def _async_generator(function: Any, begin: Begin) -> Callable[..., Any]:
    async def traced(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        await arrive()
        scope = begin(args, kwargs)
        with _Iteration(scope) as iteration:
            answer = scope.answer if scope else None
            items = answer.async_generator() if answer else function(*args, **kwargs)
            step = _first_step(items)
            while True:
                try:
                    item = await (within(scope, step) if scope else step)
                except StopAsyncIteration:
                    return
                iteration.pause(item)
                try:
                    given = yield item
                except BaseException as error:
                    step = items.athrow(error)
                else:
                    step = items.asend(given)
                iteration.go_on()

    return traced


def _first_step(items: AsyncGenerator[Any, Any]) -> Any:
    """Start a generator unknown to the event loop, which would close it twice at shutdown."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return items.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class _Iteration:
    """Keeps a generator's scope in step with its consumer, whose code runs between the items."""

    def __init__(self, scope: Scope | None) -> None:
        self._scope = self.inner = scope
        self._muted = 0
        self.result: Any = None

    def __enter__(self) -> "_Iteration":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._scope and error is None:
            self._scope.finish(self.result)
        elif self._scope and error:
            self._scope.fail(error)

    def pause(self, item: Any) -> None:
        if scope := self._scope:
            scope.yielded(item)
            scope.suspended = True
            self._muted, scope.home.muted = scope.home.muted, scope.was_muted

    def go_on(self) -> None:
        if scope := self._scope:
            if consumer := observing():
                consumer.look()
            scope.home = scope.strand()
            scope.was_muted, scope.home.muted = scope.home.muted, self._muted
            scope.suspended = False
            scope.resume()
