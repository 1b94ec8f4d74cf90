"""aiohttp's client."""

import asyncio
import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlencode

from agtrace.adapters.http import exchange as exchanges
from agtrace.adapters.http.bodies import Reply, as_bytes
from agtrace.adapters.http.exchange import Exchange
from agtrace.adapters.patching import patch
from agtrace.tracer.wrapping import arrive

Method = Callable[..., Any]


_sending: ContextVar[Exchange | None] = ContextVar("agtrace exchange", default=None)


def install(aiohttp: Any) -> None:
    @patch(aiohttp.ClientRequest, "__init__")
    def _(original: Method) -> Method:
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            original(self, *args, **kwargs)
            if exchange := _sending.get():  # each redirect is judged by its own host
                self.headers.update(exchange.trace_context(str(self.url), self.headers))

        return __init__

    @patch(aiohttp.ClientSession, "_request")
    def _(original: Method) -> Method:
        async def request(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
            live = partial(original, self, method, str_or_url, **options)
            if self.closed or "Upgrade" in (options.get("headers") or ()):  # a websocket
                return await live()
            url = self._build_url(str_or_url).extend_query(options.get("params") or {})
            await arrive()
            exchange = exchanges.begin(method.upper(), str(url), *_body(options))
            if exchange is None:
                return await live()
            # The status is raised below instead, so that a replay has the reply to raise it from.
            check = options.get("raise_for_status")
            check = self._raise_for_status if check is None else check
            token = _sending.set(exchange)
            try:
                response = await exchange.send_async(partial(live, raise_for_status=False))
            finally:
                _sending.reset(token)
            if response is None:
                response = _served(aiohttp, exchange, method, url, self)
            else:
                headers = [(str.__str__(name), text) for name, text in response.headers.items()]
                exchange.reply = Reply(response.status, headers, reason=response.reason)
                exchange.still_encoded = not options.get("auto_decompress", self.auto_decompress)
            _follow(exchange, response)
            if callable(check):
                await check(response)
            elif check:
                response.raise_for_status()
            return response

        return request


def _body(options: dict[str, Any]) -> tuple[str, bytes | None]:
    if options.get("json") is not None:
        return "application/json", json.dumps(options["json"], default=str).encode()
    data, headers = options.get("data"), dict(options.get("headers") or ())
    content_type = next((v for k, v in headers.items() if k.lower() == "content-type"), "")
    if isinstance(data, dict) and all(isinstance(v, str | int | float) for v in data.values()):
        data = urlencode(data)
    return content_type, as_bytes(data)


def _follow(exchange: Exchange, response: Any) -> None:
    response.content = _Content(exchange, response.content)

    def end(original: Method) -> Any:
        exchange.close()
        return original()

    for name in ("release", "close"):
        vars(response)[name] = partial(end, getattr(response, name))


class _Content:
    """A response's stream. Each read gives what the same read gave when it was recorded."""

    def __init__(self, exchange: Exchange, stream: Any) -> None:
        self._exchange, self._stream = exchange, stream

    async def read(self, n: int = -1) -> bytes:
        data = await self._take("read", n)
        if n < 0:
            self._exchange.close(complete=True)
        return data

    async def readchunk(self) -> tuple[bytes, bool]:
        data = await self._take("readany")
        return data, bool(data)

    def __getattr__(self, name: str) -> Any:
        reads = name in ("readany", "readline", "readuntil", "readexactly")
        return partial(self._take, name) if reads else getattr(self._stream, name)

    def at_eof(self) -> bool:
        return self._exchange.is_read if self._exchange.served else bool(self._stream.at_eof())

    def __aiter__(self) -> Any:
        return self._until_end("readline")

    def iter_any(self) -> Any:
        return self._until_end("readany")

    def iter_chunked(self, n: int) -> Any:
        return self._until_end("read", n)

    async def iter_chunks(self) -> Any:
        async for data in self.iter_any():
            yield data, True

    async def _until_end(self, name: str, *args: Any) -> Any:
        while data := await self._take(name, *args):
            yield data

    async def _take(self, name: str, *args: Any, **kwargs: Any) -> bytes:
        live = None if self._exchange.served else getattr(self._stream, name)
        return await self._exchange.read_some_async(live and partial(live, *args, **kwargs))


def _served(aiohttp: Any, exchange: Exchange, method: str, url: Any, session: Any) -> Any:
    from multidict import CIMultiDict, CIMultiDictProxy

    assert exchange.reply
    headers = CIMultiDictProxy(CIMultiDict(exchange.reply.headers))
    # The constructor's parameters change between releases, and it would start a connection's work.
    response = aiohttp.ClientResponse.__new__(aiohttp.ClientResponse)
    vars(response).update(
        method=method,
        status=exchange.reply.status,
        reason=exchange.reply.reason,
        version=aiohttp.HttpVersion11,
        content=SimpleNamespace(exception=lambda: None, set_exception=lambda *error: None),
        _url=url,
        _real_url=url,
        _headers=headers,
        _raw_headers=tuple((k.encode(), v.encode()) for k, v in exchange.reply.headers),
        _request_info=aiohttp.RequestInfo(url, method, CIMultiDictProxy(CIMultiDict()), url),
        _cache={},
        _traces=[],
        _loop=asyncio.get_running_loop(),
        _session=session,
        _resolve_charset=session._resolve_charset,
        _closed=True,
    )
    return response
