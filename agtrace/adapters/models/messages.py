"""Any vendor's message as the common messages that `agtrace.events.Model` describes.

Vendors differ only in how they spell a text, a tool call and a tool's result, and transcripts and
spans quote them all, so one reader takes every spelling. What it does not move into a common field
stays in `extra`.
"""

import json
from typing import Any

from agtrace.adapters.models.wire import Json, as_text, listed, objects

_CALL_TYPES = ("tool_use", "function_call", "custom_tool_call", "tool_call")
_CALL_WRAPPERS = ("function", "custom", "functionCall", "function_call")
_RESULT_TYPES = (
    "tool_result", "function_call_output", "custom_tool_call_output", "tool_call_response",
)  # fmt: skip
_RESULT_WRAPPERS = ("functionResponse", "function_response")
_THOUGHT_TYPES = ("thinking", "reasoning")
_PART_KEYS = frozenset({
    "type", "text", "arguments", "call_id", "inlineData", "inline_data", "fileData", "file_data",
    *_CALL_WRAPPERS, *_RESULT_WRAPPERS,
})  # fmt: skip


def read_messages(sent: Any) -> list[Json]:
    """Return a conversation, which may be a single message or a text, as common messages."""
    return [message for item in listed(sent) for message in read_message(item)]


def read_message(sent: Any) -> list[Json]:
    """Return one message, after a `tool` message for each tool result that it carries."""
    if not isinstance(sent, dict):
        sent = {"role": "user", "content": sent}
    elif is_bare_part(sent):
        sent = {"role": "assistant", "content": [sent]}
    extra = dict(sent)
    role = _take_text(extra, "role") or "user"
    message: Json = {"role": "assistant" if role == "model" else role, "content": ""}
    message |= {key: text for key in ("name", "tool_call_id") if (text := _take_text(extra, key))}
    parts = _Parts(_take(extra, "content", "parts"))
    if isinstance(extra.get("tool_calls"), list):
        for call in extra.pop("tool_calls"):
            parts.add(call, is_call=True)
    message["content"] = parts.text
    if parts.calls:
        message["tool_calls"] = parts.calls
    if parts.rest:
        extra = {"parts": parts.rest} | ({"fields": extra} if "parts" in extra else extra)
    only_results = parts.results and not parts.texts and not parts.calls
    messages = parts.results if only_results and len(message) == 2 else [*parts.results, message]
    if extra:
        messages[-1]["extra"] = extra
    return messages


def system_messages(instructions: Any) -> list[Json]:
    """Return the instructions that an API takes beside the conversation."""
    if isinstance(instructions, dict) and "parts" in instructions:
        return read_message(instructions | {"role": "system"})
    return [] if instructions is None else read_message({"role": "system", "content": instructions})


def result_of(said: list[Json], usage: Json | None = None) -> Json:
    """Return the common messages of a reply as the result of a model call."""
    result = {
        "content": "\n".join(message["content"] for message in said if message["content"]),
        "tool_calls": [call for message in said for call in message.get("tool_calls", ())],
    }
    return result | {"usage": usage} if usage else result


def is_bare_part(item: Json) -> bool:
    """Say whether this is an item that the Responses API lists beside messages, without a role."""
    kind = item.get("type")
    return "role" not in item and isinstance(kind, str) and (
        kind in _THOUGHT_TYPES or kind.endswith(("_call", "_output", "_reference", "_response"))
    )  # fmt: skip


def is_parts(content: Any) -> bool:
    """Say whether content is a list of parts, rather than data that happens to be a list."""
    return isinstance(content, list) and all(
        isinstance(part, str) or (isinstance(part, dict) and not _PART_KEYS.isdisjoint(part))
        for part in content
    )


def thoughts_in(message: Json) -> str:
    """Return the reasoning that a common message keeps in `extra`."""
    extra = message.get("extra", {})
    found = [extra.get("reasoning_content")]
    for part in filter(_is_thought, objects(extra.get("parts"))):
        found += map(part.get, ("thinking", "text", "content"))
        found += [summary.get("text") for summary in objects(part.get("summary"))]
    return "\n".join(text for text in found if text and isinstance(text, str))


class _Parts:
    """Sorts the content of a message into texts, tool calls, tool results and the rest."""

    def __init__(self, content: Any, only_text: bool = False) -> None:
        self.texts: list[str] = []
        self.calls: list[Json] = []
        self.results: list[Json] = []
        self._only_text = only_text
        self._left: list[Any] = []
        if isinstance(content, list):
            for part in content:
                self.add(part)
        elif content is not None:
            self.texts.append(as_text(content))

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    @property
    def rest(self) -> list[Any]:
        """What is left of each part, unless that says nothing that the common fields do not."""
        translated = len(self.texts) + len(self.calls) + len(self.results)
        bare = all(isinstance(part, dict) and part.keys() <= {"type"} for part in self._left)
        return [] if bare and translated >= len(self._left) and self._in_order() else self._left

    def add(self, part: Any, is_call: bool = False) -> None:
        left = {"text": part} if isinstance(part, str) and not is_call else part
        if isinstance(left, dict):
            left = dict(left)
            if self._only_text or not (self._result(left) or self._call(left, is_call)):
                self._text(left)
        self._left.append(left)

    def _in_order(self) -> bool:
        """Say whether results came first, then the text, then calls, as they are given back."""
        kinds = [part.get("type") for part in self._left]
        ranks = [(kind not in _RESULT_TYPES) + (kind in _CALL_TYPES) for kind in kinds]
        return ranks == sorted(ranks)

    def _text(self, part: Json) -> None:
        keys = ("text", "refusal", "content") if part.get("type") == "text" else ("text", "refusal")
        key = next((key for key in keys if isinstance(part.get(key), str)), None)
        if key and not _is_thought(part):
            # Later texts also stay where they were, or their boundaries would be lost.
            self.texts.append(part[key] if self.texts else part.pop(key))

    def _call(self, part: Json, is_call: bool) -> bool:
        wrapper = _wrapper(part, _CALL_WRAPPERS)
        untyped = part.keys() == {"id", "name", "arguments"}
        if not (is_call or wrapper or untyped or part.get("type") in _CALL_TYPES):
            return False
        fields = part[wrapper] if wrapper else part
        identity = _take_text(part, "call_id", "id") or _take_text(fields, "id")
        name, arguments = _take_text(fields, "name"), _take(fields, "arguments", "input", "args")
        self.calls.append({"id": identity, "name": name, "arguments": parsed(arguments)})
        if wrapper and not fields:
            del part[wrapper]
        return True

    def _result(self, part: Json) -> bool:
        wrapper = _wrapper(part, _RESULT_WRAPPERS)
        untyped = "type" not in part and part.keys() >= {"call_id", "content"}
        if not (wrapper or untyped or part.get("type") in _RESULT_TYPES):
            return False
        fields = part[wrapper] if wrapper else part
        value = _take(fields, "content", "output", "response", "result")
        output = _Parts(value if is_parts(value) else as_text(value), only_text=True)
        result: Json = {"role": "tool", "content": output.text}
        if name := _take_text(fields, "name"):
            result["name"] = name
        if identity := _take_text(fields, "tool_use_id", "call_id", "id"):
            result["tool_call_id"] = identity
        if fields.get("is_error") is True:
            result["is_error"] = fields.pop("is_error")
        if output.rest:
            part["parts"] = [part["parts"], *output.rest] if "parts" in part else output.rest
        if wrapper and not fields:
            del part[wrapper]
        self.results.append(result)
        return True


def parsed(arguments: Any) -> Any:
    """Return a tool's arguments as an object, where they are the JSON text of one."""
    try:
        found = json.loads(arguments)  # orjson would round a long integer
    except (TypeError, ValueError, RecursionError):
        return arguments
    return found if isinstance(found, dict) else arguments


def _is_thought(part: Json) -> bool:
    return part.get("thought") is True or part.get("type") in _THOUGHT_TYPES


def _wrapper(part: Json, keys: tuple[str, ...]) -> str | None:
    """Return the key under which a part nests its fields, which are then a copy."""
    key = next((key for key in keys if isinstance(part.get(key), dict)), None)
    if key:
        part[key] = dict(part[key])
    return key


def _take(fields: Json, *keys: str) -> Any:
    return next((fields.pop(key) for key in keys if key in fields), None)


def _take_text(fields: Json, *keys: str) -> str | None:
    found = (key for key in keys if fields.get(key) and isinstance(fields[key], str))
    return next(map(fields.pop, found), None)
