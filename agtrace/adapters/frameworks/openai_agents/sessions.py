"""A session in a SQLite file is outside the program: replay neither reads it nor adds to it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.events import Http
from agtrace.tracer.effects import begin_request
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.wrapping import arrive, perform_async

Method = Callable[..., Any]


def install(module: Any) -> None:
    for name in ("get_items", "add_items", "pop_item", "clear_session"):
        patch(module.SQLiteSession, name)(_request)


def _request(original: Method) -> Method:
    async def request(self: Any, *args: Any, **kwargs: Any) -> Any:
        live, effect = partial(original, self, *args, **kwargs), None
        if str(self.db_path) != ":memory:" and (outer := observing()):
            await arrive()
            with shield(outer):
                # Not a tool, and with no body: storing a fact is not using it.
                event = Http(name=original.__name__, url=f"session:{self.session_id}")
                effect = begin_request(outer, event)
        return await (perform_async(effect, live) if effect else live())

    return request
