"""One turn of an AutoGen agent, from the messages that it is given to its response."""

from collections.abc import Awaitable
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any, Self

from autogen_agentchat.base import Response

from agtrace import usercode
from agtrace.adapters.frameworks.autogen.floor import Floor, floor_here
from agtrace.adapters.frameworks.autogen.messages import answer_of, messages_of
from agtrace.adapters.frameworks.common import (
    begin_split_run,
    begin_turn,
    end_split_run,
    fail_turn,
    finish_turn,
    hand_over,
)
from agtrace.adapters.frameworks.locations import (
    built_at,
)
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.runtime.jobs import on_strand
from agtrace.events import Handoff
from agtrace.tracer.acts import Act
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.wrapping import arrive, within

speaking: ContextVar[Any] = ContextVar("agtrace_autogen_agent", default=None)
"""The agent whose turn it is. Its two methods call each other, and those of its base class."""


class Speech:
    """Call `begin`, await the agent's work through `perform`, then `answer` or `end`."""

    def __init__(self, outer: Scope, speaker: Any, name: str, messages: Any) -> None:
        self._own_run = begin_split_run(name)
        self._outer = self._own_run or outer
        self._speaker, self._name, self._messages = speaker, name, messages
        self._floor = floor_here()
        self._strand = self._floor and self._floor.take()
        self.act: Act | None = None

    async def begin(self) -> Self:
        with self._on_strand():
            await arrive()
            with shield(self._outer):
                received, floor = messages_of(self._messages), self._floor
                self.act = begin_turn(
                    self._outer,
                    self._name,
                    {"input": received},
                    location=built_at(self._speaker) or (None if floor else usercode.here()),
                    handoffs=self._handoffs(floor, received) if floor else (),
                    step=floor.step if floor else None,
                )
        if self.act and self._floor:
            self._floor.speakers.append(self.act)
        return self

    async def perform(self, step: Awaitable[Any]) -> Any:
        """Await some of the agent's work. A `Response` ends the turn."""
        with self._on_strand(), setting(speaking, self._speaker):
            try:
                result = await within(self.act or self._outer, step)
            except BaseException as error:
                self.end(None if isinstance(error, StopAsyncIteration) else error)
                raise
        if isinstance(result, Response):
            await self.answer(result.chat_message)
        return result

    def saw(self, event: Any) -> None:
        pass

    async def answer(self, message: Any) -> None:
        with self._on_strand():
            if self.act and not self.act.ended:
                await arrive()
                with shield(self.act):
                    finish_turn(self.act, message and answer_of(message))
        self.end(None)

    def end(self, error: BaseException | None) -> None:
        """End the turn, unless it has answered."""
        with self._on_strand():
            if self.act and not self.act.ended:
                fail_turn(self.act, error or GeneratorExit())
        run, self._own_run = self._own_run, None
        end_split_run(run, error)

    def _on_strand(self) -> Any:
        return on_strand(self._outer, self._strand) if self._strand else nullcontext()

    def _handoffs(self, floor: Floor, received: list[dict[str, Any]]) -> list[Handoff | None]:
        # Of several speakers, a filter may let only some through. Of one, it may let nothing.
        sources = {message.get("name") for message in received}
        senders = [act for act in floor.previous if act.agent in sources] or floor.previous
        return [hand_over(act, self._name, received) for act in senders if act.agent != self._name]
