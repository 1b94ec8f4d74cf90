"""OpenAI chat completions, which most other vendors also speak."""

import json
from typing import Any

from agtrace.adapters.models.wire import Json, Request, event_stream, json_or_text


def matches(path: str, body: Json) -> bool:
    return path.endswith("/chat/completions") and isinstance(body.get("messages"), list)


def request(path: str, body: Json) -> Request:
    options = {key: value for key, value in body.items() if key not in ("model", "messages")}
    return Request(str(body.get("model", "")), list(map(message, body["messages"])), options)


def message(sent: Json) -> Json:
    extra = dict(sent)
    content = extra.pop("content", None)
    translated = {"role": extra.pop("role", "user"), "content": _text(content)}
    if isinstance(content, list) and content != [{"type": "text", "text": translated["content"]}]:
        extra["content"] = content
    translated |= {key: extra.pop(key) for key in ("name", "tool_call_id") if key in extra}
    if calls := extra.pop("tool_calls", None):
        translated["tool_calls"] = list(map(_call, calls))
    return translated | {"extra": extra} if extra else translated


def reply(parts: list[Json]) -> Json:
    text: list[str] = []
    usage: Json = {}
    calls: dict[int, Json] = {}
    for part in parts:
        usage = part.get("usage") or usage
        for choice in part.get("choices") or ():
            if choice.get("index"):
                continue
            said = choice.get("message") or choice.get("delta") or {}
            text.append(_text(said.get("content")) or said.get("refusal") or "")
            for position, piece in enumerate(said.get("tool_calls") or ()):
                _add_piece(calls.setdefault(piece.get("index", position), {}), piece)
    result: Json = {"content": "".join(text), "tool_calls": list(map(_call, calls.values()))}
    if usage:
        result["usage"] = {
            "input": usage.get("prompt_tokens") or 0,
            "output": usage.get("completion_tokens") or 0,
        }
    return result


def forge(result: Json, streamed: bool) -> str:
    said: Json = {"role": "assistant", "content": result.get("content")}
    for index, call in enumerate(result.get("tool_calls") or ()):
        function = {"name": call["name"], "arguments": json.dumps(call.get("arguments", {}))}
        entry = {"index": index, "id": call.get("id") or f"call_{index}", "type": "function"}
        said.setdefault("tool_calls", []).append(entry | {"function": function})
    choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in said else "stop"}
    usage = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 0)
    head = {"id": "chatcmpl-edited", "created": 1, "model": "edited", "usage": usage}
    if streamed:
        chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": said}]}
        return event_stream([chunk]) + "data: [DONE]\n\n"
    return json.dumps(head | {"object": "chat.completion", "choices": [choice | {"message": said}]})


def _add_piece(call: Json, piece: Json) -> None:
    call["id"] = piece.get("id") or call.get("id")
    function = call.setdefault("function", {"name": "", "arguments": ""})
    for key in function:
        function[key] += (piece.get("function") or {}).get(key) or ""


def _call(call: Json) -> Json:
    function = call.get("function") or call.get("custom") or {}
    arguments = json_or_text(function.get("arguments", function.get("input", "")))
    return {"id": call.get("id"), "name": function.get("name"), "arguments": arguments}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""
