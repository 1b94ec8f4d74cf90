"""Hooks every kind of agent, the user's own too."""

from collections.abc import Callable
from typing import Any

from agtrace.adapters.frameworks.autogen.speech import Speech, speaking
from agtrace.adapters.frameworks.common import call_tool_async
from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.adapters.frameworks.locations import (
    remember_where_built,
)
from agtrace.adapters.frameworks.streams import Events, Outermost
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing

Method = Callable[..., Any]


def install(agents: Any) -> None:
    def speaks(cls: type) -> bool:
        # The agent inside a filter is the one that shows what got through.
        return not issubclass(cls, agents.MessageFilterAgent)

    patch_subclasses(agents.BaseChatAgent, "on_messages", _on_messages, speaks)
    patch_subclasses(agents.BaseChatAgent, "on_messages_stream", _on_messages_stream, speaks)
    remember_where_built(agents.BaseChatAgent)
    patch(agents.UserProxyAgent, "_get_input")(_get_input)


async def _begin(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Speech | None:
    outer = observing()
    if outer is None or speaking.get() is agent:
        return None
    messages = args[0] if args else kwargs.get("messages")
    return await Speech(outer, agent, agent.name, messages).begin()


def _on_messages(original: Method) -> Method:
    async def on_messages(self: Any, *args: Any, **kwargs: Any) -> Any:
        speech = await _begin(self, args, kwargs)
        response = original(self, *args, **kwargs)
        return await (speech.perform(response) if speech else response)

    return on_messages


def _on_messages_stream(original: Method) -> Method:
    def on_messages_stream(self: Any, *args: Any, **kwargs: Any) -> Events:
        events = original(self, *args, **kwargs)
        return Outermost(events, lambda: _begin(self, args, kwargs)) if observing() else events

    return on_messages_stream


def _get_input(original: Method) -> Method:
    async def get_input(self: Any, prompt: str, *args: Any, **kwargs: Any) -> Any:
        return await call_tool_async(
            "input", {"prompt": prompt}, lambda: original(self, prompt, *args, **kwargs)
        )

    return get_input
