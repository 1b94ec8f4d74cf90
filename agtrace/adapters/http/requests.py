"""requests."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from http.client import HTTPMessage
from types import SimpleNamespace
from typing import Any

from agtrace.adapters.http import exchange as exchanges
from agtrace.adapters.http.bodies import Reply, as_bytes
from agtrace.adapters.http.exchange import Exchange
from agtrace.adapters.patching import patch
from agtrace.values.special import Special, register

Method = Callable[..., Any]

_KEPT = ("status_code", "reason", "url", "encoding", "_content")
_CHUNK = 1 << 16


def install(adapters: Any) -> None:
    patch(adapters.HTTPAdapter, "send")(_send)
    # So that a tool can return a response, or raise an error that holds one.
    register(adapters.Response, Special(_describe, partial(_rebuild, adapters)))


def _describe(response: Any) -> dict[str, Any]:
    if vars(response)["_content"] is False:
        raise ValueError("reading it would take the stream from the program")
    return {name: getattr(response, name) for name in _KEPT} | {"headers": dict(response.headers)}


def _rebuild(adapters: Any, fields: dict[str, Any]) -> Any:
    response = adapters.Response()
    vars(response).update(fields, _content_consumed=True)
    response.headers = adapters.CaseInsensitiveDict(fields["headers"])
    return response


def _send(original: Method) -> Method:
    def send(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        content_type = str(request.headers.get("Content-Type", ""))
        exchange = exchanges.begin(
            request.method, request.url, content_type, as_bytes(request.body)
        )
        if exchange is None:
            return original(self, request, *args, **kwargs)
        with exchange.context_on(request):
            response = exchange.send(partial(original, self, request, *args, **kwargs))
        if response is None:
            assert exchange.reply
            response = self.build_response(request, _served(exchange.reply))
        else:
            raw = response.raw
            exchange.reply = Reply(raw.status, list(raw.headers.items()), reason=raw.reason)
        response.raw = _Body(response.raw, exchange)
        return response

    return send


class _Body:
    """urllib3's response, with what the program reads from it recorded or served."""

    def __init__(self, raw: Any, exchange: Exchange) -> None:
        vars(self).update(_raw=raw, _exchange=exchange)

    def stream(self, amt: int | None = _CHUNK, decode_content: bool | None = None) -> Any:
        self._note_encoding(decode_content)
        live = None if self._exchange.served else self._raw.stream(amt, decode_content)
        return self._exchange.read(live)

    def read(self, amt: int | None = None, decode_content: bool | None = None, **more: Any) -> Any:
        self._note_encoding(decode_content)
        live = partial(self._raw.read, amt, decode_content, **more)
        data = self._exchange.read_some(None if self._exchange.served else live)
        if amt is None:
            self._exchange.close(complete=True)
        return data

    def close(self) -> None:
        self._raw.close()
        self._exchange.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._raw, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._raw, name, value)

    def __iter__(self) -> Iterator[bytes]:
        return iter(io.BytesIO(self.read(decode_content=True)))

    def _note_encoding(self, decode_content: bool | None) -> None:
        decodes = self._raw.decode_content if decode_content is None else decode_content
        self._exchange.still_encoded = not decodes


def _served(reply: Reply) -> Any:
    from urllib3 import HTTPResponse

    cookies = HTTPMessage()  # where requests looks for them
    for name, value in reply.headers:
        cookies[name] = value
    headers: Any = reply.headers
    served = HTTPResponse(
        io.BytesIO(), headers, reply.status, reason=reply.reason, preload_content=False,
        decode_content=False,
    )  # fmt: skip
    vars(served)["_original_response"] = SimpleNamespace(msg=cookies, close=lambda: None)
    return served
