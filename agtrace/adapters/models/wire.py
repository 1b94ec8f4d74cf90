"""What the translators of model APIs share."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import orjson

Json = dict[str, Any]

_MOST_TOKENS = 10**12


class Request(NamedTuple):
    """All that was sent. Nothing may be left out: replay tells requests apart by this."""

    model: str
    messages: list[Json]
    options: Json


class Api(Protocol):
    """A module that translates one API. `agtrace.events.Model` describes what comes out.

    Bodies come from anywhere, so none of these functions may raise on a strange one.
    """

    __name__: str
    CONVERSATION: str
    """The key of the list that `request` gives to `read_messages`, to put after all else."""

    def matches(self, path: str, body: Json) -> bool: ...
    def request(self, path: str, body: Json) -> Request: ...
    def reply(self, parts: list[Json]) -> Json:
        """Translate a whole reply, which is one part, or the events of a streamed one."""

    def forge(self, result: Json, streamed: bool) -> str:
        """Return a reply's body that `reply` translates into `result`, for a fork to serve."""


def parts_of(body: str) -> list[Json]:
    """Return the JSON objects in a reply, whole or streamed. One that was cut off is left out."""
    whole = json_or_text(body)
    found = whole if isinstance(whole, list) else [whole] if whole is not body else _events(body)
    return [part for part in found if isinstance(part, dict)]


def event_stream(parts: list[Json]) -> str:
    """Return parts as server-sent events, each named after its `type` where it has one."""
    names = [f"event: {part['type']}\n" if "type" in part else "" for part in parts]
    lines = [f"data: {orjson.dumps(part).decode()}\n\n" for part in parts]
    return "".join(map(str.__add__, names, lines))


def json_or_text(text: Any) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def dig(value: Any, *path: str) -> Any:
    """Return what lies at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[Json]:
    """Return the objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def listed(value: Any) -> list[Any]:
    """Return a list for what may also be given as one item, or left out."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Any) -> str:
    """Return text as it is, and other data as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def without(body: Json, *keys: str) -> Json:
    return {key: value for key, value in body.items() if key not in keys}


def tokens(counts: Any, *path: str) -> int:
    """Return the count at a path, or 0 where there is none."""
    count = dig(counts, *path)
    return int(count) if type(count) in (int, float) and 0 < count < _MOST_TOKENS else 0


def usage(input: int, output: int, cache_read: int = 0, cache_write: int = 0) -> Json:
    """Return the `usage` of a result. Cached tokens are part of `input`, at another price."""
    cached = {"cache_read": cache_read, "cache_write": cache_write}
    return {"input": input, "output": output} | {key: n for key, n in cached.items() if n}


def forged_calls(result: Json) -> Iterator[tuple[str, str, Any]]:
    """Yield the id, name and arguments of each tool call in a result that a user wrote."""
    for index, call in enumerate(objects(result.get("tool_calls"))):
        yield call.get("id") or f"call_{index}", call.get("name", ""), call.get("arguments", {})


def _events(body: str) -> Iterator[Any]:
    return (json_or_text(line[5:]) for line in body.split("\n") if line.startswith("data:"))
