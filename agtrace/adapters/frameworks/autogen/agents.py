"""Hooks every kind of agent, the user's own too."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any

from autogen_agentchat.base import Response

from agtrace.adapters.frameworks.autogen.speech import Speech
from agtrace.adapters.frameworks.common import call_tool_async, remember_where_built
from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing

Method = Callable[..., Any]

_speaking: ContextVar[Any] = ContextVar("agtrace_autogen_agent", default=None)
"""The agent whose turn it is. Its two methods call each other, and those of its base class."""


def install(agents: Any) -> None:
    def speaks(cls: type) -> bool:
        # The agent inside a filter is the one that shows what got through.
        return not issubclass(cls, agents.MessageFilterAgent)

    patch_subclasses(agents.BaseChatAgent, "on_messages", _on_messages, speaks)
    patch_subclasses(agents.BaseChatAgent, "on_messages_stream", _on_messages_stream, speaks)
    remember_where_built(agents.BaseChatAgent)
    patch(agents.UserProxyAgent, "_get_input")(_get_input)


def _speech(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Speech | None:
    outer = observing()
    if outer is None or _speaking.get() is agent:
        return None
    return Speech(outer, agent, agent.name, args[0] if args else kwargs.get("messages"))


async def _speak(agent: Any, speech: Speech, work: Any) -> Any:
    with setting(_speaking, agent):
        return await speech.run(work)


def _on_messages(original: Method) -> Method:
    async def on_messages(self: Any, *args: Any, **kwargs: Any) -> Any:
        speech = _speech(self, args, kwargs)
        if speech is None:
            return await original(self, *args, **kwargs)
        await speech.begin()
        response = await _speak(self, speech, original(self, *args, **kwargs))
        await speech.answer(getattr(response, "chat_message", None))
        return response

    return on_messages


def _on_messages_stream(original: Method) -> Method:
    async def on_messages_stream(self: Any, *args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        speech, items = _speech(self, args, kwargs), original(self, *args, **kwargs)
        async with aclosing(_traced(self, speech, items) if speech else items) as stream:
            async for item in stream:
                yield item

    return on_messages_stream


async def _traced(agent: Any, speech: Speech, items: Any) -> AsyncGenerator[Any, None]:
    await speech.begin()
    try:
        while True:
            try:
                item = await _speak(agent, speech, anext(items))
            except StopAsyncIteration:
                return
            if isinstance(item, Response):
                await speech.answer(item.chat_message)
            yield item
    finally:
        speech.stop(None)
        await items.aclose()


def _get_input(original: Method) -> Method:
    async def get_input(self: Any, prompt: str, *args: Any, **kwargs: Any) -> Any:
        return await call_tool_async(
            "input", {"prompt": prompt}, lambda: original(self, prompt, *args, **kwargs)
        )

    return get_input
