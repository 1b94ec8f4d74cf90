"""Anthropic messages, also as Vertex AI and Bedrock serve them."""

import json
import re
from collections.abc import Iterator

from agtrace.adapters.models import wire
from agtrace.adapters.models.messages import read_message, read_messages, result_of, system_messages
from agtrace.adapters.models.wire import Json, Request, as_text, dig, objects, tokens

CONVERSATION = "messages"

_HOSTED = re.compile(r"/models?/([^/]+)(?::rawPredict|:streamRawPredict|/invoke)$")


def matches(path: str, body: Json) -> bool:
    direct = path.endswith("/messages") and "model" in body
    hosted = "anthropic_version" in body and _HOSTED.search(path)
    return bool(direct or hosted) and isinstance(body.get("messages"), list)


def request(path: str, body: Json) -> Request:
    hosted = _HOSTED.search(path)
    model = as_text(body.get("model", hosted and hosted[1]))
    messages = system_messages(body.get("system")) + read_messages(body["messages"])
    return Request(model, messages, wire.without(body, "model", "system", "messages"))


def reply(parts: list[Json]) -> Json:
    blocks: dict[str, Json] = {}
    pieces: dict[str, list[str]] = {}
    counts: Json = {}
    for part in parts:
        blocks |= {str(at): block for at, block in enumerate(objects(part.get("content")))}
        slot, delta = str(part.get("index")), part.get("delta")
        if isinstance(part.get("content_block"), dict):
            blocks[slot] = part["content_block"]
        pieces.setdefault(slot, []).append(
            as_text(dig(delta, "text") or dig(delta, "partial_json"))
        )
        for counted in objects([dig(part, "message", "usage"), part.get("usage")]):
            counts |= {key: count for key, count in counted.items() if count is not None}
    text, calls = "", []
    for slot, block in blocks.items():
        streamed = "".join(pieces.get(slot, ()))
        if block.get("type") == "text":  # citations cut one sentence into several blocks
            text += as_text(block.get("text")) + streamed
        elif block.get("type") == "tool_use":
            calls.append(block | {"input": streamed} if streamed else block)
    said = read_message({"role": "assistant", "content": [text, *calls]})
    return result_of(said, _usage(counts) if counts else None)


def forge(result: Json, streamed: bool) -> str:
    calls: list[Json] = [
        {"type": "tool_use", "id": identity, "name": name, "input": arguments}
        for identity, name, arguments in wire.forged_calls(result)
    ]
    text = as_text(result.get("content"))
    message = {
        "id": "msg_edited", "type": "message", "role": "assistant", "model": "edited",
        "content": [{"type": "text", "text": text}, *calls] if text or not calls else calls,
        "stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }  # fmt: skip
    return wire.event_stream(list(_events(message))) if streamed else json.dumps(message)


def _usage(counts: Json) -> Json:
    read = tokens(counts, "cache_read_input_tokens")
    written = tokens(counts, "cache_creation_input_tokens")
    fresh = tokens(counts, "input_tokens")  # here, cached tokens are not part of this count
    return wire.usage(fresh + read + written, tokens(counts, "output_tokens"), read, written)


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        empty: Json = {"text": ""} if "text" in block else {"input": {}}
        delta = {"type": "text_delta", "text": block.get("text")}
        if "input" in block:
            delta = {"type": "input_json_delta", "partial_json": as_text(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}}
    yield {"type": "message_stop"}
