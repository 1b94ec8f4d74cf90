"""Pydantic AI's messages as plain ones, without their ids and times."""

from collections.abc import Iterable
from typing import Any

from agtrace.adapters.frameworks.answers import Message, tool_call

_ROLES = {"system-prompt": "system", "user-prompt": "user", "text": "assistant"}


def conversation(history: Any, prompt: Any) -> str | list[Message]:
    """Return what a run is given. A lone prompt stays text."""
    earlier = messages_of(history) if isinstance(history, list | tuple) else []
    if not earlier:
        return _text(prompt)
    return [*earlier, {"role": "user", "content": _text(prompt)}] if prompt else earlier


def messages_of(history: Iterable[Any]) -> list[Message]:
    parts = (part for message in history for part in message.parts)
    return [message for part in parts if (message := _message(part))]


def _message(part: Any) -> Message | None:
    kind = part.part_kind
    if kind in _ROLES:
        return {"role": _ROLES[kind], "content": _text(part.content)}
    if kind.endswith("tool-call"):
        return tool_call(part.tool_name, part.args)
    if kind.endswith("tool-return"):
        return {"role": "tool", "name": part.tool_name, "content": part.model_response_str()}
    return None  # thoughts, files, requests to retry, and the framework's own bookkeeping


def _text(content: Any) -> str:
    parts = content if isinstance(content, list | tuple) else [content]
    texts = (getattr(part, "url", None) or getattr(part, "content", part) for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
