"""What the translators of model APIs share."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import orjson

Json = dict[str, Any]


class Request(NamedTuple):
    """All that was sent. Nothing may be left out: replay tells requests apart by this."""

    model: str
    messages: list[Json]
    options: Json


class Api(Protocol):
    """A module that translates one API. `agtrace.events.Model` describes what comes out."""

    __name__: str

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


def _events(body: str) -> Iterator[Any]:
    return (json_or_text(line[5:]) for line in body.split("\n") if line.startswith("data:"))
