"""OpenAI chat completions, which most other vendors also speak."""

import json

from agtrace.adapters.models import wire
from agtrace.adapters.models.messages import read_message, read_messages, result_of
from agtrace.adapters.models.wire import Json, Request, as_text, dig, objects, tokens

CONVERSATION = "messages"


def matches(path: str, body: Json) -> bool:
    return path.endswith("/chat/completions") and isinstance(body.get("messages"), list)


def request(path: str, body: Json) -> Request:
    options = wire.without(body, "model", "messages")
    return Request(as_text(body.get("model")), read_messages(body["messages"]), options)


def reply(parts: list[Json]) -> Json:
    text: list[str] = []
    calls: dict[str, Json] = {}
    counts = None
    for part in parts:
        counts = part.get("usage") or counts
        for choice in objects(part.get("choices")):
            if choice.get("index"):
                continue
            said = choice.get("message") or choice.get("delta")
            content = dig(said, "content") or dig(said, "refusal")
            if not isinstance(content, str):  # some vendors answer in parts
                content = read_message({"content": content})[-1]["content"]
            text.append(content)
            for position, piece in enumerate(objects(dig(said, "tool_calls"))):
                # Some vendors give every call the index 0, or none, and tell them apart by id.
                slot = str(piece.get("index", position))
                if piece.get("id") and dig(calls, slot, "id") not in (None, piece["id"]):
                    calls[f"{slot}/{len(calls)}"] = calls.pop(slot)
                _add_piece(calls.setdefault(slot, {"name": "", "arguments": ""}), piece)
    message = {"role": "assistant", "content": "".join(text), "tool_calls": list(calls.values())}
    usage = counts and wire.usage(
        tokens(counts, "prompt_tokens"),
        tokens(counts, "completion_tokens"),
        tokens(counts, "prompt_tokens_details", "cached_tokens"),
    )
    return result_of(read_message(message), usage)


def forge(result: Json, streamed: bool) -> str:
    said: Json = {"role": "assistant", "content": as_text(result.get("content")) or None}
    for index, (identity, name, arguments) in enumerate(wire.forged_calls(result)):
        function = {"name": name, "arguments": as_text(arguments)}
        call = {"index": index, "id": identity, "type": "function", "function": function}
        said.setdefault("tool_calls", []).append(call)
    if "tool_calls" not in said:
        said["content"] = said["content"] or ""
    choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in said else "stop"}
    usage = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 0)
    head = {"id": "chatcmpl-edited", "created": 1, "model": "edited", "usage": usage}
    if streamed:
        chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": said}]}
        return wire.event_stream([chunk]) + "data: [DONE]\n\n"
    return json.dumps(head | {"object": "chat.completion", "choices": [choice | {"message": said}]})


def _add_piece(call: Json, piece: Json) -> None:
    function = piece.get("function") or piece.get("custom")
    call["id"] = piece.get("id") or call.get("id")
    call["name"] += as_text(dig(function, "name"))
    call["arguments"] += as_text(dig(function, "arguments")) + as_text(dig(function, "input"))
