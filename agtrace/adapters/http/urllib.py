"""`urllib.request`."""

import copy
import io
from collections.abc import Callable
from functools import partial
from http.client import HTTPMessage, HTTPResponse
from types import SimpleNamespace
from typing import Any

from agtrace.adapters.http import exchange as exchanges
from agtrace.adapters.http.bodies import Reply, as_bytes
from agtrace.adapters.http.exchange import Exchange
from agtrace.adapters.patching import patch

Method = Callable[..., Any]


def install(request: Any) -> None:
    patch(request.AbstractHTTPHandler, "do_open")(_do_open)


def _do_open(original: Method) -> Method:
    def do_open(self: Any, connection: Any, request: Any, **options: Any) -> Any:
        content_type, body = request.get_header("Content-type", ""), as_bytes(request.data)
        exchange = exchanges.begin(request.get_method(), request.full_url, content_type, body)
        if exchange is None:
            return original(self, connection, request, **options)
        exchange.still_encoded = True  # urllib never decompresses
        sent = request
        if context := exchange.trace_context(request.full_url, dict(request.header_items())):
            sent = copy.copy(request)
            sent.unredirected_hdrs = request.unredirected_hdrs | {
                name.capitalize(): value for name, value in context.items()
            }
        response = exchange.send(partial(original, self, connection, sent, **options))
        if response is None:
            response = _served(exchange, request)
        else:
            exchange.reply = Reply(
                response.status, response.headers.items(), reason=response.reason
            )
        _Body(exchange, response)
        return response

    return do_open


class _Body:
    """Takes over the reading methods of one response."""

    def __init__(self, exchange: Exchange, response: HTTPResponse) -> None:
        self._exchange, self._response, self._reading = exchange, response, False
        for name in ("read", "read1", "readline"):
            vars(response)[name] = partial(self._read, name)
        vars(response).update(readinto=self._readinto, close=self._close)

    def _read(self, name: str, *size: Any, **named: Any) -> bytes:
        live = partial(getattr(HTTPResponse, name), self._response, *size, **named)
        if self._reading:  # a chunked `readline` calls `read`
            return bytes(live())
        self._reading = True
        try:
            data = self._exchange.read_some(None if self._exchange.served else live)
        finally:
            self._reading = False
        if name == "read" and not any((*size, *named.values())):
            self._exchange.close(complete=True)
        return data

    def _readinto(self, buffer: Any) -> int:
        if self._reading:
            return HTTPResponse.readinto(self._response, buffer)
        data = self._read("read", len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _close(self) -> None:
        HTTPResponse.close(self._response)
        self._exchange.close()


def _served(exchange: Exchange, request: Any) -> HTTPResponse:
    assert exchange.reply
    socket: Any = SimpleNamespace(makefile=lambda mode: io.BufferedReader(io.BytesIO()))
    response = HTTPResponse(socket, method=request.get_method())
    headers = HTTPMessage()
    for name, value in exchange.reply.headers:
        headers[name] = value
    status, reason = exchange.reply.status, exchange.reply.reason
    vars(response).update(status=status, code=status, reason=reason, msg=reason, version=11)
    vars(response).update(headers=headers, url=request.full_url, chunked=False, length=None)
    return response
