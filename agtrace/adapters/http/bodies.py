"""The stored forms of a request's body and of a reply."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

from agtrace.adapters.models.wire import json_or_text

Decompress = Callable[[list[bytes]], list[bytes]]

_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_OF_ENCODING = ("content-encoding", "content-length")


@dataclass
class Reply:
    """A reply, with its body in the chunks that the program read."""

    status: int
    headers: list[tuple[str, str]]
    chunks: list[bytes] = field(default_factory=list)
    reason: str | None = None


def decoded(reply: Reply, decompress: Decompress | None) -> Reply:
    """Return a reply as if it had never been compressed, so that masking can see into it."""
    if not any(name.lower() == "content-encoding" for name, _ in reply.headers):
        return reply
    chunks = decompress(reply.chunks) if decompress else reply.chunks
    headers = [header for header in reply.headers if header[0].lower() not in _OF_ENCODING]
    return Reply(reply.status, headers, list(filter(None, chunks)), reply.reason)


def as_bytes(body: Any) -> bytes | None:
    """Return a request's body, or None if it is a stream, which only the client may read."""
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body or b"") if body is None or isinstance(body, bytes | bytearray) else None


def content_of(body: bytes, content_type: str) -> Any:
    if boundary := re.search(r'boundary="?([^";]+)', content_type):
        body = body.replace(boundary[1].encode(), b"boundary")  # clients pick one at random
    text = _text_or_bytes(body)
    if "json" not in content_type:
        return text
    if b"0" * 19 in body.translate(_DIGITS):  # orjson would round so long an integer
        with suppress(ValueError):
            return json.loads(text)
    return json_or_text(text)


def _text_or_bytes(body: bytes) -> str | bytes:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body


def to_stored(reply: Reply) -> Any:
    headers, chunks = reply.headers, reply.chunks
    stored = {"status": reply.status, "reason": reply.reason, "headers": list(map(list, headers))}
    return stored | {"body": _text_or_bytes(b"".join(chunks)), "chunks": list(map(len, chunks))}


def from_stored(stored: dict[str, Any]) -> Reply:
    body = stored["body"] if isinstance(stored["body"], bytes) else stored["body"].encode()
    # A stand-in for a secret may be a few bytes off, so the last chunk takes what is left.
    cuts = [*accumulate(stored["chunks"][:-1], initial=0), len(body)] if stored["chunks"] else []
    chunks = [body[start:end] for start, end in pairwise(cuts)]
    headers = [(name, value) for name, value in stored["headers"]]
    return Reply(stored["status"], headers, chunks, stored["reason"])


def set_body(stored: dict[str, Any], body: str) -> None:
    """Replace a stored text with one of the same lines, and cut it after the same lines."""
    if body != stored["body"]:
        old, lines = stored["body"].encode(), body.encode().split(b"\n")
        starts = [0, *accumulate(len(line) + 1 for line in lines)]
        spans = pairwise(accumulate(stored["chunks"][:-1], initial=0))
        cuts = {starts[line] for line in accumulate(old.count(b"\n", *span) for span in spans)}
        sizes = pairwise(sorted({0, *cuts, starts[-1] - 1}))
        stored.update(body=body, chunks=[end - start for start, end in sizes])
