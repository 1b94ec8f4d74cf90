"""Web servers: what handles a request from a traced service is recorded as part of its run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime.draws import unrepeated
from agtrace.adapters.runtime.jobs import on_strand
from agtrace.recording.calls import SERVED
from agtrace.tracer.process import observing
from agtrace.tracer.services import HEADERS, caller, serving

Method = Callable[..., Any]

_SERVING = "_agtrace_serving"


def install(module: Any) -> None:
    match module.__name__:
        case "starlette.applications":
            patch(module.Starlette, "__call__")(_asgi)
        case "flask.app":
            patch(module.Flask, "wsgi_app")(_wsgi)
        case "aiohttp.web_app":
            patch(module.Application, "_handle")(_aiohttp)
        case "http.server":
            patch(module.BaseHTTPRequestHandler, "parse_request")(_parse_request)
            for name in ("handle_one_request", "finish"):
                patch(module.BaseHTTPRequestHandler, name)(_end_request)


@contextmanager
def _handling(headers: Mapping[str, str | None], by_socket: bool = True) -> Iterator[None]:
    """A request that names no sender stays in this run, on a strand that shows what it is."""
    with serving(headers), ExitStack() as stack:
        if by_socket and not (caller.get() or unrepeated.get()) and (scope := observing()):
            own = scope.strand()
            strand = own.spawn(SERVED)
            stack.callback(own.join, strand)
            stack.enter_context(on_strand(scope, strand))
            stack.callback(unrepeated.set, None)
            unrepeated.set(scope)
        yield


def _asgi(original: Method) -> Method:
    async def call(self: Any, scope: Any, receive: Any, send: Any) -> Any:
        headers = dict(scope.get("headers") or ())
        ours = {name: headers.get(name.encode(), b"").decode("latin-1") for name in HEADERS}
        # A test client calls the application itself, and so does its replay.
        by_socket = scope.get("type") == "http" and "spec_version" in scope.get("asgi", ())
        with _handling(ours, by_socket):
            return await original(self, scope, receive, send)

    return call


def _wsgi(original: Method) -> Method:
    def wsgi_app(self: Any, environ: Any, start_response: Any) -> Any:
        ours = {name: environ.get(f"HTTP_{name.upper()}") for name in HEADERS}
        with _handling(ours, by_socket="SERVER_SOFTWARE" in environ):
            return original(self, environ, start_response)

    return wsgi_app


def _aiohttp(original: Method) -> Method:
    async def handle(self: Any, request: Any) -> Any:
        with _handling(request.headers):
            return await original(self, request)

    return handle


def _parse_request(original: Method) -> Method:
    def parse_request(self: Any) -> Any:
        if understood := original(self):
            vars(self).setdefault(_SERVING, ExitStack()).enter_context(_handling(self.headers))
        return understood

    return parse_request


def _end_request(original: Method) -> Method:
    def end(self: Any) -> Any:
        try:
            return original(self)
        finally:
            if stack := vars(self).pop(_SERVING, None):
                stack.close()

    return end
