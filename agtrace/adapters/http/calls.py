"""The event for a request. A conversation is sent whole each time, but a message is read once."""

from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Raw
from xxhash import xxh3_128_digest

from agtrace.adapters import models
from agtrace.adapters.http.bodies import content_of
from agtrace.adapters.models.messages import read_message
from agtrace.adapters.models.wire import Api
from agtrace.events import Call, Http, Model
from agtrace.tracer.scribe import snapshot
from agtrace.values.encode import encode
from agtrace.values.stretch import fields_of, items_of

_REMEMBERED_BYTES = 1 << 24
_CONVERSATIONS = tuple(api.CONVERSATION for api in models.APIS)


class _Translations:
    """The common form of the messages that were sent lately, encoded, without brackets."""

    def __init__(self) -> None:
        self._known: dict[bytes, bytes] = {}
        self._size = 0

    def of(self, sent: list[Raw]) -> list[bytes]:
        if self._size > _REMEMBERED_BYTES:
            self._known, self._size = {}, 0
        known = map(self._known.get, map(xxh3_128_digest, sent))
        return [text or self._learn(message) for text, message in zip(known, sent, strict=True)]

    def _learn(self, message: Raw) -> bytes:
        text = encode(read_message(content_of(bytes(message), "json")))[1:-1]
        self._known[xxh3_128_digest(message)] = text
        self._size += len(text)
        return text


_translations = _Translations()


def call_for(method: str, url: str, content_type: str, body: bytes) -> tuple[Call, Api | None]:
    """Return the event that begins a request and, if it is to a model, the API that it speaks."""
    path = urlsplit(url).path
    key, rest, sent = _set_apart(body) if "json" in content_type else (None, body, [])
    content = content_of(rest, content_type)
    api = models.api_for(path, content)
    if key and not (api and key == api.CONVERSATION):
        content, sent = content_of(body, content_type), []
    if api is None:
        return Http(name=method, url=url, body=snapshot(content or None)), None
    request = api.request(path, content)
    texts = [encode(message) for message in request.messages] + _translations.of(sent)
    event = Model(name=request.model, api=api.__name__.rpartition(".")[2], url=url)
    event.messages, event.options = Raw(b"[%b]" % b",".join(texts)), snapshot(request.options)
    return event, api


def _set_apart(body: bytes) -> tuple[str | None, bytes, list[Raw]]:
    """Return the key of what may be a conversation, the body with that emptied, and its items."""
    try:
        fields: dict[str, Any] = fields_of(body)
        key = next(key for key in _CONVERSATIONS if key in fields)
        return key, msgspec.json.encode(fields | {key: []}), items_of(fields[key])
    except (StopIteration, ValueError, RecursionError):
        return None, body, []
