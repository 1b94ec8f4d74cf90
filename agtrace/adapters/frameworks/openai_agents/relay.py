"""One call of the runner, in which agents pass a conversation from one to the next."""

from collections.abc import Awaitable, Callable
from typing import Any

from agents.run_internal.run_steps import NextStepFinalOutput, NextStepHandoff

from agtrace.adapters.frameworks.common import (
    begin_turn,
    fail_turn,
    finish_turn,
    hand_over,
)
from agtrace.adapters.frameworks.dicts import lend
from agtrace.adapters.frameworks.locations import (
    built_at,
)
from agtrace.adapters.frameworks.openai_agents.items import conversation, messages_of
from agtrace.events import Handoff
from agtrace.tracer.acts import Act
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.wrapping import arrive, within


class Relay:
    """Joins the runner's steps, each one model request and its tools, into turns."""

    def __init__(self, outer: Scope, called_at: str | None) -> None:
        self._outer, self._called_at = outer, called_at
        self._act: Act | None = None
        self._handed: tuple[Handoff | None, Any] | None = None

    async def run(self, whole: Awaitable[Any]) -> Any:
        strand = self._outer.strand()
        muted, strand.muted = strand.muted, 0  # a tool that runs agents runs again in a replay
        try:
            return await whole
        except BaseException as error:
            if self._act:
                fail_turn(self._act, error)
            raise
        finally:
            if self._act:  # it waits for an approval, or was stopped
                self._act.end("partial")
            strand.muted = muted

    async def step(self, given: dict[str, Any], take: Callable[[], Awaitable[Any]]) -> Any:
        """Take one step. `given` holds the arguments of the SDK's function, by name."""
        if self._act is None:
            await arrive()
            with shield(self._outer):
                self._act = self._begin(given)
        if self._act is None:
            return await take()
        act = self._act
        result = await within(act, take())
        with shield(act):
            next_step = getattr(result, "next_step", None)
            if isinstance(next_step, NextStepFinalOutput | NextStepHandoff):
                await arrive()
                self._end(act, result, next_step)
        return result

    def _begin(self, given: dict[str, Any]) -> Act | None:
        agent, context = given["bindings"].public_agent, given["context_wrapper"].context
        handed, self._handed = self._handed, None
        handoff, received = handed or (None, _input_of(given))
        return begin_turn(
            self._outer,
            agent.name,
            {"input": received},
            location=built_at(agent) or self._called_at,
            handoffs=[handoff],
            context={"context": lend(self._outer, "context", context)},
        )

    def _end(self, act: Act, result: Any, next_step: Any) -> None:
        self._act = None
        said = [
            message for message in messages_of(result.model_response.output) if message["content"]
        ]
        last_message = said[-1] if said else None
        if isinstance(next_step, NextStepFinalOutput):
            finish_turn(act, next_step.output, last_message)
            return
        # These are what is left once the handoff's filter has run.
        items = result.pre_step_items + result.new_step_items
        received = conversation(result.original_input, items)
        self._handed = hand_over(act, next_step.new_agent.name, received), received
        act.finish(last_message and last_message["content"])


def _input_of(given: dict[str, Any]) -> Any:
    if streamed := given.get("streamed_result"):
        return conversation(streamed.input, streamed._model_input_items)
    items = given.get("generated_items") or given.get("original_pre_step_items") or []
    return conversation(given["original_input"], items)
