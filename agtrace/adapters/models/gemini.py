"""Gemini's generateContent, in the Gemini API and on Vertex AI."""

import json
import re

from agtrace.adapters.models import wire
from agtrace.adapters.models.messages import read_message, read_messages, result_of, system_messages
from agtrace.adapters.models.wire import Json, Request, as_text, dig, objects, tokens

CONVERSATION = "contents"

_PATH = re.compile(r"/([^/]+)(?::|%3A)(?:generate|streamGenerate)Content$")


def matches(path: str, body: Json) -> bool:
    return "contents" in body and bool(_PATH.search(path))


def request(path: str, body: Json) -> Request:
    # Protocol buffers take either spelling of a field.
    system = "systemInstruction" if "systemInstruction" in body else "system_instruction"
    messages = system_messages(body.get(system)) + read_messages(body["contents"])
    model = _PATH.search(path)
    return Request(model[1] if model else "", messages, wire.without(body, system, "contents"))


def reply(parts: list[Json]) -> Json:
    text, calls, counts = "", [], None
    for part in parts:
        counts = part.get("usageMetadata") or counts
        first = [found for found in objects(part.get("candidates")) if not found.get("index")]
        for piece in objects(dig(first and first[0], "content", "parts")):
            if "functionCall" in piece:
                calls.append(piece)
            elif not piece.get("thought"):
                text += as_text(piece.get("text"))
    usage = counts and wire.usage(
        tokens(counts, "promptTokenCount") + tokens(counts, "toolUsePromptTokenCount"),
        tokens(counts, "candidatesTokenCount") + tokens(counts, "thoughtsTokenCount"),
        tokens(counts, "cachedContentTokenCount"),
    )
    return result_of(read_message({"role": "model", "parts": [text, *calls]}), usage)


def forge(result: Json, streamed: bool) -> str:
    parts: list[Json] = [
        {"functionCall": {"id": identity, "name": name, "args": arguments}}
        for identity, name, arguments in wire.forged_calls(result)
    ]
    if (text := as_text(result.get("content"))) or not parts:
        parts.insert(0, {"text": text})
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = dict.fromkeys(("promptTokenCount", "candidatesTokenCount", "totalTokenCount"), 0)
    response = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "edited"}
    return wire.event_stream([response]) if streamed else json.dumps(response)
