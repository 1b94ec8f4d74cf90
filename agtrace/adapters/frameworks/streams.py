"""Follows a framework's stream of events, without being one more generator around it.

A caller may drop a stream half read, and the event loop then closes it. With a further generator
in between, that closing ends in errors which the untraced program does not have.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Protocol

from agtrace.adapters.frameworks.common import begin_split_run, end_split_run
from agtrace.tracer.wrapping import within

Events = AsyncGenerator[Any, Any]


class Follower(Protocol):
    """What is told about a stream. Only `perform` may raise, and only what its step raises."""

    async def perform(self, step: Awaitable[Any]) -> Any:
        """Await one step of the stream's own code."""

    def saw(self, event: Any) -> None: ...

    def end(self, error: BaseException | None) -> None:
        """Called once. A stream that was closed early ends with `GeneratorExit`."""


class Followed(Events):
    """Stands for a stream. `begin` is awaited when that is first read."""

    def __init__(self, events: Events, begin: Callable[[], Awaitable[Follower | None]]) -> None:
        self._events = events
        self._begin: Callable[[], Awaitable[Follower | None]] | None = begin
        self._follower: Follower | None = None

    async def asend(self, value: Any) -> Any:
        if begin := self._begin:
            self._begin = None
            self._follower = await begin()
        return await self._step(self._events.asend(value))

    async def athrow(self, *error: Any) -> Any:
        return await self._step(self._events.athrow(*error))

    async def aclose(self) -> None:
        step = self._events.aclose()
        try:
            await (self._follower.perform(step) if self._follower else step)
        finally:
            self._end(GeneratorExit())

    async def _step(self, step: Awaitable[Any]) -> Any:
        follower = self._follower
        if follower is None:
            return await step
        try:
            event = await follower.perform(step)
        except BaseException as error:
            self._end(None if isinstance(error, StopAsyncIteration) else error)
            raise
        follower.saw(event)
        return event

    def _end(self, error: BaseException | None) -> None:
        follower, self._follower = self._follower, None
        if follower:
            follower.end(error)


class Outermost(Followed):
    """A stream that the user reads, and can leave with `break`."""

    def __del__(self) -> None:
        self._end(GeneratorExit())


class _SplitRun:
    def __init__(self, name: str) -> None:
        self.run = begin_split_run(name)

    async def perform(self, step: Awaitable[Any]) -> Any:
        return await (within(self.run, step) if self.run else step)

    def saw(self, event: Any) -> None:
        pass

    def end(self, error: BaseException | None) -> None:
        end_split_run(self.run, error)


def top_level_stream(name: str, events: Events) -> Events:
    """Like `top_level`, for a call that is a stream of events."""

    async def begin() -> Follower:
        return _SplitRun(name)

    return Outermost(events, begin)
