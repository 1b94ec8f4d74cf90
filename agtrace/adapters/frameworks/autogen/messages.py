"""AutoGen's messages as plain ones, without their ids and times."""

from collections.abc import Iterator
from typing import Any

from autogen_agentchat.messages import HandoffMessage

from agtrace.adapters.frameworks.answers import Message
from agtrace.adapters.models.wire import json_or_text


def messages_of(messages: Any) -> list[Message]:
    # Any other iterable may be a generator, which must not be used up.
    given = messages if isinstance(messages, list | tuple) else ()
    return [plain for message in given for plain in _messages(message)]


def answer_of(message: Any) -> Any:
    """Return the text of a message, or the model that a structured one carries."""
    content = getattr(message, "content", None)
    return message.to_text() if content is None or isinstance(content, list) else content


def _messages(message: Any) -> Iterator[Message]:
    for carried in message.context if isinstance(message, HandoffMessage) else ():
        yield from _context(carried)
    role = "user" if message.source == "user" else "assistant"
    yield {"role": role, "name": message.source, "content": message.to_text()}


def _context(message: Any) -> Iterator[Message]:
    """Yield what a handoff carries along: the tool calls of the same step, and their results."""
    if message.type == "FunctionExecutionResultMessage":
        for result in message.content:
            yield {"role": "tool", "name": result.name, "content": result.content}
    elif isinstance(message.content, str):
        yield {"role": message.type.removesuffix("Message").lower(), "content": message.content}
    elif message.type == "AssistantMessage":
        calls = [{"name": c.name, "arguments": json_or_text(c.arguments)} for c in message.content]
        yield {"role": "assistant", "name": message.source, "content": "", "tool_calls": calls}
