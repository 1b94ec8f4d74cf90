"""Hooks a team's run and its manager's choice of speakers."""

from collections.abc import Awaitable, Callable
from typing import Any

from autogen_agentchat.base import TaskResult

from agtrace.adapters.frameworks.autogen.floor import Floor, active, floor_here
from agtrace.adapters.frameworks.autogen.speech import Speech
from agtrace.adapters.frameworks.common import begin_turn
from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.frameworks.streams import Events, Outermost, top_level_stream
from agtrace.adapters.patching import patch
from agtrace.adapters.runtime.jobs import on_strand
from agtrace.events import Decide
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, current, shield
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
    async def begin() -> _TeamRun | None:
        return _TeamRun(scope) if (scope := observing()) else None

    def run_stream(self: Any, *args: Any, **kwargs: Any) -> Events:
        events = original(self, *args, **kwargs)
        return top_level_stream(self.name, Outermost(events, begin)) if observing() else events

    return run_stream


class _TeamRun:
    """Follows a team's stream, and puts its turns before whatever its caller does next."""

    def __init__(self, scope: Scope) -> None:
        self._outer = floor_here()  # a team can be one speaker of another
        self._caller = self._outer.take() if self._outer else scope.strand()
        self._floor = Floor(scope, self._caller.spawn("team"))
        self._floor.home.muted = 0  # a tool that runs agents runs again in a replay
        self._floor.previous = self._outer.previous if self._outer else []

    async def perform(self, step: Awaitable[Any]) -> Any:
        # The runtime starts in here, so its tasks inherit the scope and the floor.
        with setting(active, self._floor), setting(current, self._floor.scope):
            return await step

    def saw(self, event: Any) -> None:
        if isinstance(event, TaskResult):
            self._caller.join(self._floor.gather())

    def end(self, error: BaseException | None) -> None:
        self._caller.join(self._floor.gather())
        if self._outer:
            self._outer.speakers += self._floor.speakers or self._floor.previous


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
        speech = await Speech(outer, self, self._name, messages).begin()
        result = await speech.perform(original(self, message, *args, **kwargs))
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
