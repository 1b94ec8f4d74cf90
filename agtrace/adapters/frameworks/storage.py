"""A framework's own database. It is outside the program: replay neither reads nor changes it."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from agtrace.events import Http
from agtrace.tracer.effects import Effect, begin_request
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.strands import TRANSPORT, Strand
from agtrace.tracer.wrapping import arrive, perform, perform_async

Method = Callable[..., Any]


@contextmanager
def unscheduled() -> Iterator[None]:
    """Leave out the steps, draws and requests of a block, since a replay will not make them."""
    scope = observing()
    strand = scope.strand() if scope else Strand("")
    muted, strand.muted = strand.muted, TRANSPORT
    try:
        yield
    finally:
        strand.muted = muted


async def _unscheduled(live: Method) -> Any:
    with unscheduled():
        return await live()


def as_request(address: Callable[[Any], str | None], original: Method, shown: str = "") -> Method:
    """Make a method an effect. `address` names an object's data, or is None if it is in memory.

    `shown` names the one keyword argument that is recorded.
    """

    def begin(url: str, kwargs: dict[str, Any]) -> Effect | None:
        outer = observing()
        if outer is None or (isinstance(outer, Effect) and not outer.is_tool):
            return None  # one such method often calls another
        with shield(outer):
            # Not a tool, and without what is stored: storing a fact is not using it.
            body = snapshot(kwargs.get(shown))
            return begin_request(outer, Http(name=original.__name__, url=url, body=body))
        return None

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        live = partial(original, self, *args, **kwargs)
        effect = (url := address(self)) and begin(url, kwargs)
        return perform(effect, unscheduled()(live)) if effect else live()

    async def coroutine(self: Any, *args: Any, **kwargs: Any) -> Any:
        live, effect = partial(original, self, *args, **kwargs), None
        if url := address(self):
            await arrive()
            effect = begin(url, kwargs)
        return await (perform_async(effect, partial(_unscheduled, live)) if effect else live())

    return coroutine if inspect.iscoroutinefunction(original) else method
