"""The MCP client. Each request is a tool call, whichever transport carries it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import awaitables
from agtrace.tracer.effects import begin_tool
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.wrapping import arrive, perform_async

Method = Callable[..., Any]


def install(session: Any) -> None:
    awaitables.TRANSPORTS.add("mcp.")
    client = session.ClientSession
    # From version 2 on, every message passes one of these as plain data.
    raw = ("_request_raw", "_notify_raw", "send_discover")
    for name in raw if hasattr(client, raw[0]) else ("send_request", "send_notification"):
        patch(client, name)(_send)


def _send(original: Method) -> Method:
    async def send(self: Any, message: Any, /, *args: Any, **kwargs: Any) -> Any:
        live = partial(original, self, message, *args, **kwargs)
        await arrive()
        effect = None
        if outer := observing():
            with shield(outer):
                effect = begin_tool(outer, *_call(message))
        return await (perform_async(effect, live) if effect else live())

    return send


def _call(message: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(message, str):
        return "mcp:server/discover", {"version": message}
    data = message if isinstance(message, dict) else message.model_dump(mode="json", by_alias=True)
    # `_meta` holds trace context and progress tokens, which differ on every run.
    given = {key: value for key, value in (data.get("params") or {}).items() if key != "_meta"}
    if data["method"] == "tools/call":
        return given["name"], dict(given.get("arguments") or {})
    return f"mcp:{data['method']}", given
