"""The SDK's items as plain messages, without their ids."""

from collections.abc import Iterable
from typing import Any

from agtrace.adapters.frameworks.answers import Message, tool_call


def conversation(given: Any, run_items: list[Any]) -> str | list[Message]:
    """Return a run's input and the items that it has made since. A lone prompt stays text."""
    made = messages_of(item.raw_item for item in run_items if item.type != "tool_approval_item")
    if isinstance(given, str):
        return [{"role": "user", "content": given}, *made] if made else given
    return messages_of(given) + made


def messages_of(items: Iterable[Any]) -> list[Message]:
    return [message for item in items if (message := _message(item))]


def _message(item: Any) -> Message | None:
    kind = _field(item, "type") or ""
    if role := _field(item, "role"):
        return {"role": role, "content": _text(_field(item, "content"))}
    if kind.endswith("_call_output"):
        return {"role": "tool", "content": _text(_field(item, "output"))}
    if kind.endswith("_call"):
        arguments = _field(item, "arguments") or _field(item, "input") or "{}"
        return tool_call(_field(item, "name") or kind, arguments)
    return None  # reasoning, and the SDK's own bookkeeping


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    # Any other iterable may be a generator, which must not be used up.
    parts = content if isinstance(content, list | tuple) else ()
    texts = (
        _field(part, "text") or _field(part, "refusal") or _field(part, "stdout") for part in parts
    )
    return "\n".join(filter(None, texts))


def _field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, dict) else getattr(item, name, None)
