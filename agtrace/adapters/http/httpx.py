"""httpx and httpx2, which the model vendors' SDKs send through."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from agtrace.adapters.http import exchange as exchanges
from agtrace.adapters.http.bodies import Reply, decoded
from agtrace.adapters.http.exchange import Exchange
from agtrace.adapters.patching import patch
from agtrace.tracer.wrapping import arrive
from agtrace.values.special import Special, register

Method = Callable[..., Any]

_LARGEST_UPLOAD = 1 << 26


def install(httpx: Any) -> None:
    class Body(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        """A reply's body on its way to the program. `live` is None when it is served."""

        def __init__(self, exchange: Exchange, live: Any) -> None:
            self._exchange, self._live = exchange, live

        def __iter__(self) -> Iterator[bytes]:
            return self._exchange.read(self._live and iter(self._live))

        def __aiter__(self) -> AsyncIterator[bytes]:
            return self._exchange.read_async(self._live and aiter(self._live))

        def close(self) -> None:
            if self._live:
                self._live.close()
            self._exchange.close()

        async def aclose(self) -> None:
            await self._exchange.close_async(self._live and self._live.aclose)

    def respond(exchange: Exchange, response: Any) -> Any:
        if response is None and (reply := exchange.reply):
            headers = [(name.encode("latin-1"), v.encode("latin-1")) for name, v in reply.headers]
            extensions = {"reason_phrase": (reply.reason or "").encode()}
            stream = Body(exchange, None)
            return httpx.Response(
                reply.status, headers=headers, stream=stream, extensions=extensions
            )
        raw = response.headers.raw
        named = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in raw]
        exchange.reply = Reply(response.status_code, named, reason=response.reason_phrase)
        exchange.decompress = partial(_decompress, httpx, raw)
        response.stream = Body(exchange, response.stream)
        return response

    _keep_objects(httpx)

    @patch(httpx.HTTPTransport, "handle_request")
    def _(original: Method) -> Method:
        def handle_request(self: Any, request: Any) -> Any:
            exchange = _begin(httpx, request)
            if exchange is None:
                return original(self, request)
            with exchange.context_on(request):
                return respond(exchange, exchange.send(partial(original, self, request)))

        return handle_request

    @patch(httpx.AsyncHTTPTransport, "handle_async_request")
    def _(original: Method) -> Method:
        async def handle_async_request(self: Any, request: Any) -> Any:
            await arrive()
            exchange = _begin(httpx, request)
            if exchange is None:
                return await original(self, request)
            with exchange.context_on(request):
                response = await exchange.send_async(partial(original, self, request))
            return respond(exchange, response)

        return handle_async_request


def _keep_objects(httpx: Any) -> None:
    """Let a tool return a response, or raise an error that holds one."""

    def describe(response: Any) -> dict[str, Any]:
        headers = decoded(Reply(0, response.headers.multi_items()), None).headers
        fields = {"status_code": response.status_code, "headers": list(map(list, headers))}
        return fields | {"content": response.content, "request": vars(response)["_request"]}

    def rebuild(fields: dict[str, Any]) -> Any:
        response = httpx.Response(**fields)
        response.headers = httpx.Headers(fields["headers"])  # without those that it has just added
        return response

    def address(request: Any) -> dict[str, Any]:
        return {"method": request.method, "url": str(request.url)}

    register(httpx.Response, Special(describe, rebuild))
    register(httpx.Request, Special(address, lambda fields: httpx.Request(**fields)))


def _begin(httpx: Any, request: Any) -> Exchange | None:
    content_type = request.headers.get("content-type", "")
    length = request.headers.get("content-length", "")
    try:
        body = request.content
    except httpx.RequestNotRead:
        # Reading ahead is harmless only where the upload has a known, modest size.
        modest = isinstance(request.stream, httpx.ByteStream)
        modest |= length.isdigit() and int(length) <= _LARGEST_UPLOAD
        body = (
            request.read() if modest and isinstance(request.stream, httpx.SyncByteStream) else None
        )
    return exchanges.begin(request.method, str(request.url), content_type, body)


def _decompress(httpx: Any, headers: Any, chunks: list[bytes]) -> list[bytes]:
    """Return what each chunk decodes to, using the client's own decoders."""
    decoded: list[bytes] = []

    def feed() -> Iterator[bytes]:
        for chunk in chunks:
            decoded.append(b"")
            yield chunk

    with suppress(httpx.DecodingError):  # the program may have stopped reading part way
        for data in httpx.Response(200, headers=headers, content=feed()).iter_bytes():
            decoded[-1] += data
    return decoded
