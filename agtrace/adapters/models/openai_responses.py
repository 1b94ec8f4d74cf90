"""The OpenAI Responses API."""

import json
from collections.abc import Iterator

from agtrace.adapters.models import wire
from agtrace.adapters.models.messages import read_messages, result_of, system_messages
from agtrace.adapters.models.wire import Json, Request, as_text, dig, objects, tokens

CONVERSATION = "input"

_GROWING = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "content",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}


def matches(path: str, body: Json) -> bool:
    names_a_model = isinstance(body.get("model"), str) or dig(body, "prompt", "id")
    return path.endswith("/responses") and bool(names_a_model)


def request(path: str, body: Json) -> Request:
    messages = system_messages(body.get("instructions"))
    for message in messages:  # unlike a system message, these are not kept for the next turn
        message.setdefault("extra", {})["instructions"] = True
    options = wire.without(body, "model", "instructions", "input")
    return Request(as_text(body.get("model")), messages + read_messages(body.get("input")), options)


def reply(parts: list[Json]) -> Json:
    last = next((part["response"] for part in reversed(parts) if "response" in part), None)
    response = last or next(iter(parts), None)
    output = objects(dig(response, "output")) or _items_so_far(parts)
    counts = dig(response, "usage")
    usage = counts and wire.usage(
        tokens(counts, "input_tokens"),
        tokens(counts, "output_tokens"),
        tokens(counts, "input_tokens_details", "cached_tokens"),
    )
    return result_of(read_messages(output), usage)


def forge(result: Json, streamed: bool) -> str:
    output: list[Json] = [
        {"type": "function_call", "call_id": identity, "name": name, "arguments": as_text(given)}
        for identity, name, given in wire.forged_calls(result)
    ]
    if (text := as_text(result.get("content"))) or not output:
        part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
        output.insert(0, {"type": "message", "role": "assistant", "content": [part]})
    for index, item in enumerate(output):
        item |= {"id": f"{'fc' if 'call_id' in item else 'msg'}_{index}", "status": "completed"}
    usage: Json = dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), 0)
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    response = {
        "id": "resp_edited", "object": "response", "created_at": 1, "model": "edited",
        "status": "completed", "parallel_tool_calls": True, "tool_choice": "auto", "tools": [],
        "output": output, "usage": usage,
    }  # fmt: skip
    if not streamed:
        return json.dumps(response)
    return wire.event_stream([
        {"type": f"response.{name}", "sequence_number": number, **fields}
        for number, (name, fields) in enumerate(_events(response))
    ])  # fmt: skip


def _items_so_far(events: list[Json]) -> list[Json]:
    """Return the output of a stream that stopped before its last event, which repeats it all."""
    items: dict[str, Json] = {}
    for event in events:
        slot = str(event.get("output_index"))
        if isinstance(event.get("item"), dict):
            items[slot] = dict(event["item"])
        elif (key := _GROWING.get(str(event.get("type")))) and slot in items:
            items[slot][key] = as_text(items[slot].get(key) or "") + as_text(event.get("delta"))
    return list(items.values())


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        empty: Json = {"arguments": ""} if "call_id" in item else {"content": []}
        yield "output_item.added", {"output_index": index, "item": item | empty}
        place = {"output_index": index, "item_id": item["id"]}
        if "call_id" in item:
            yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
            whole = {"name": item["name"], "arguments": item["arguments"]}
            yield "function_call_arguments.done", place | whole
        for part in item.get("content", ()):
            place["content_index"] = 0
            yield "content_part.added", place | {"part": part | {"text": ""}}
            yield "output_text.delta", place | {"delta": part["text"], "logprobs": []}
            yield "output_text.done", place | {"text": part["text"], "logprobs": []}
            yield "content_part.done", place | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": response}
