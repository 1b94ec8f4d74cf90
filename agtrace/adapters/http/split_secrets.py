"""A model streams its words a few letters at a time, so no one event shows a secret whole."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import orjson

from agtrace.adapters.models.wire import json_or_text
from agtrace.tracer.masking import Masker

Fragment = tuple[int, Any, Any]
"""The line that a piece of text is on, the object that holds it, and its key there."""

_TEXT_FIELDS = ("content", "text", "delta", "arguments", "partial_json", "thinking", "refusal")


def join_split_secrets(body: str, masker: Masker) -> str:
    """Return an event stream in which each secret lies whole in the event where it began."""
    lines = body.split("\n")
    events = {
        at: json_or_text(line[5:]) for at, line in enumerate(lines) if line.startswith("data:")
    }
    streams: dict[tuple[Any, ...], list[Fragment]] = defaultdict(list)
    for at, event in events.items():
        for path, holder, key in _texts(event, ()):
            streams[path].append((at, holder, key))
    for fragments in streams.values():
        for at in _move_together(fragments, masker):
            ending = "\r" * lines[at].endswith("\r")
            lines[at] = f"data: {orjson.dumps(events[at]).decode()}{ending}"
    return "\n".join(lines)


def _texts(node: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any, Any]]:
    if isinstance(node, list):
        for item in node:
            yield from _texts(item, path)
    elif isinstance(node, dict):
        for key, item in node.items():
            if isinstance(item, str) and key in _TEXT_FIELDS:
                yield (*path, key), node, key
            else:
                yield from _texts(item, (*path, key))


def _move_together(fragments: list[Fragment], masker: Masker) -> Iterator[int]:
    """Shift the cuts that fall inside a secret to its end. Yield the lines that change."""
    texts = [holder[key] for _, holder, key in fragments]
    whole, ends = "".join(texts), list(accumulate(map(len, texts)))
    for start, end in masker.find(whole):
        masker.mask_of(whole[start:end])  # its label may be in another event: learn it now
        for at in range(bisect_right(ends, start), bisect_right(ends, end - 1)):
            ends[at] = end
    for (line, holder, key), start, end in zip(fragments, [0, *ends], ends, strict=False):
        if holder[key] != whole[start:end]:
            holder[key] = whole[start:end]
            yield line
