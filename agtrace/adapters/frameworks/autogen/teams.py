"""Hooks a team's run and its manager's choice of speakers."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from autogen_agentchat.base import TaskResult

from agtrace.adapters.frameworks.autogen.floor import Floor, active, floor_here
from agtrace.adapters.frameworks.autogen.speech import Speech
from agtrace.adapters.frameworks.common import begin_turn, on_strand
from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.adapters.frameworks.relay import setting, top_level_stream
from agtrace.adapters.patching import patch, shield
from agtrace.events import Decide
from agtrace.tracer.process import observing
from agtrace.tracer.scope import current
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.wrapping import arrive, perform_async

Method = Callable[..., Any]


def install(teams: Any) -> None:
    from autogen_agentchat.teams._group_chat import _base_group_chat_manager, _selector_group_chat
    from autogen_agentchat.teams._group_chat._magentic_one import _magentic_one_orchestrator

    patch(teams.BaseGroupChat, "run_stream")(_run_stream)
    selector = _selector_group_chat.SelectorGroupChatManager
    patch(selector, "_select_speaker")(_ask_model)
    patch(selector, "select_speaker")(_decide)
    patch_subclasses(_base_group_chat_manager.BaseGroupChatManager, "select_speaker", _select)
    patch(_magentic_one_orchestrator.MagenticOneOrchestrator, "on_message_impl")(_orchestrate)


def _run_stream(original: Method) -> Method:
    async def run_stream(self: Any, *args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        items = top_level_stream(self.name, _on_floor(original(self, *args, **kwargs)))
        async with aclosing(items):
            async for item in items:
                yield item

    return run_stream


async def _on_floor(items: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
    scope, outer_floor = observing(), floor_here()
    if scope is None:
        async with aclosing(items):
            async for item in items:
                yield item
        return
    # A team can be one speaker of another.
    caller = outer_floor.take() if outer_floor else scope.strand()
    floor = Floor(scope, caller.spawn("team"))
    floor.home.muted = 0  # a tool that runs agents runs again in a replay
    floor.previous = outer_floor.previous if outer_floor else []
    try:
        while (item := await _advance(floor, items)) is not None:
            if isinstance(item, TaskResult):
                caller.join(floor.gather())
            yield item
    finally:
        try:
            await items.aclose()
        finally:
            caller.join(floor.gather())
            if outer_floor:
                outer_floor.speakers += floor.speakers or floor.previous


async def _advance(floor: Floor, items: AsyncGenerator[Any, None]) -> Any:
    # The runtime starts in here, so its tasks inherit the scope and the floor.
    with setting(active, floor), setting(current, floor.scope):
        return await anext(items, None)


def _select(original: Method) -> Method:
    async def select_speaker(self: Any, *args: Any, **kwargs: Any) -> Any:
        speakers = await original(self, *args, **kwargs)
        if floor := floor_here():
            floor.next_step(len(speakers) if isinstance(speakers, list) else 1)
        return speakers

    return select_speaker


def _decide(original: Method) -> Method:
    async def select_speaker(self: Any, *args: Any, **kwargs: Any) -> Any:
        floor = floor_here()
        if floor is None:
            return await original(self, *args, **kwargs)
        with on_strand(floor.scope, floor.gather()):
            speakers = await original(self, *args, **kwargs)
            await arrive()
            with shield(floor.scope):
                floor.scope.say(Decide(choice=snapshot(speakers[0])))
        return speakers

    return select_speaker


def _ask_model(original: Method) -> Method:
    """Give the selector's model requests an agent, which is no speaker and hands nothing on."""

    async def select(self: Any, *args: Any, **kwargs: Any) -> Any:
        await arrive()
        act = (outer := observing()) and begin_turn(outer, self._name, {})
        work = original(self, *args, **kwargs)
        return await (perform_async(act, lambda: work) if act else work)

    return select


def _orchestrate(original: Method) -> Method:
    """Magentic-One's manager plans, instructs and answers, so it speaks like any other agent."""

    async def on_message(self: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
        outer, messages = observing(), _news(message)
        if outer is None or messages is None:
            return await original(self, message, *args, **kwargs)
        speech = Speech(outer, self, self._name, messages)
        await speech.begin()
        result = await speech.run(original(self, message, *args, **kwargs))
        await speech.answer(self._message_thread[-1] if self._message_thread else None)
        return result

    return on_message


def _news(message: Any) -> list[Any] | None:
    """Return the messages that make a manager act, or None for the runtime's bookkeeping."""
    match type(message).__name__:
        case "GroupChatStart":
            return list(message.messages or ())
        case "GroupChatAgentResponse":
            return [message.response.chat_message]
    return None
