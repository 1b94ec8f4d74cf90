"""A model streams its words a few letters at a time, so no one event shows a secret whole."""

from collections import defaultdict
from typing import Any

import orjson

from agtrace.adapters.http.bodies import set_body
from agtrace.adapters.models.wire import json_or_text
from agtrace.events import Path
from agtrace.tracer.secrets.fragments import masked_together, texts_in
from agtrace.tracer.secrets.masking import Masker

_TEXT_FIELDS = ("content", "text", "delta", "arguments", "partial_json", "thinking", "refusal")


def mask_split_secrets(stored: dict[str, Any], masker: Masker) -> None:
    """Mask the secrets that the events of a stored stream spell out between them."""
    lines = stored["body"].split("\n")
    events = {
        at: [json_or_text(line[5:])] for at, line in enumerate(lines) if line.startswith("data:")
    }
    streams: dict[Path, list[tuple[int, Any, str]]] = defaultdict(list)
    for at, event in events.items():
        for path, holder, key in texts_in(event):
            if key in _TEXT_FIELDS:
                streams[path].append((at, holder, key))
    changes = []
    for spots in streams.values():
        masked = masked_together([holder[key] for _, holder, key in spots], masker)
        changes += [
            (at, holder, key, text)
            for (at, holder, key), text in zip(spots, masked, strict=True)
            if text != holder[key]
        ]

    def body() -> str:
        for at, *_ in changes:
            ending = "\r" * lines[at].endswith("\r")
            lines[at] = f"data: {orjson.dumps(events[at][0]).decode()}{ending}"
        return "\n".join(lines)

    set_body(stored, body())  # the chunks must fit the text that replay serves, without masks
    for _, holder, key, text in changes:
        holder[key] = text
    stored["body"] = body()
