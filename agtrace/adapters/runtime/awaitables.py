"""Tasks and futures that tell who waits for them. The C classes have no way to find that out."""

import asyncio
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agtrace.adapters.runtime import suspensions
from agtrace.adapters.runtime.jobs import steady_hash
from agtrace.tracer import strands
from agtrace.tracer.run import Run
from agtrace.tracer.scope import Scope
from agtrace.tracer.strands import Strand, current_unit
from agtrace.usercode import is_users_file

TRANSPORTS: set[str] = set()
"""Packages whose tasks only carry the bytes of effects that are recorded at a higher level."""

if TYPE_CHECKING:
    _Future = asyncio.Future[Any]
else:
    _Future = object


class _Awaited(_Future):
    """Puts the work of a strand before whoever waits for its result."""

    def stand_for(self, run: Run, strand: Strand) -> None:
        self._run, self._strand, self._hash = run, strand, steady_hash(strand)
        self._awaiting: list[tuple[Any, Strand]] = []

    def __hash__(self) -> int:
        return self._hash

    def __await__(self) -> Any:
        self._join()
        return super().__await__()

    def result(self) -> Any:
        self._join()
        return super().result()

    def add_done_callback(self, callback: Any, /, **options: Any) -> None:
        self._join()
        if not self.done() and (strand := self._run.strands.get(current_unit())):
            self._awaiting.append((callback, strand))
        super().add_done_callback(callback, **options)

    def remove_done_callback(self, callback: Any, /) -> int:
        self._awaiting = [entry for entry in self._awaiting if entry[0] != callback]
        return super().remove_done_callback(callback)

    def stepped(self) -> None:
        if self.done():
            for _, strand in self._awaiting:
                strand.join(self._strand)
            self._awaiting.clear()

    def _join(self) -> None:
        if self.done() and (strand := self._run.strands.get(current_unit())):
            strand.join(self._strand)


class Task(_Awaited, asyncio.Task[Any]):
    """A task that is a strand."""

    abandoned = False
    """Whether it was still running when its event loop shut down."""
    _suspension: Callable[[], None] | None = None

    def __init__(self, scope: Scope, coroutine: Any, **options: Any) -> None:
        code = getattr(coroutine, "cr_code", None)
        # A decorated coroutine is agtrace's wrapper, which is named `traced`.
        users = code is not None and (is_users_file(code.co_filename) or code.co_name == "traced")
        scope.spawned = True
        # The loop closes a dropped async generator in a task of its own, which a replay may lack.
        self.finalises = type(coroutine).__name__ == "async_generator_athrow"
        label = "aclose" if self.finalises else getattr(code, "co_name", "task")
        strand = scope.strand().spawn("" if users else label)
        if TRANSPORTS and _started_by_transport():
            strand.muted = strands.TRANSPORT
        self.stand_for(scope.run, strand)
        scope.run.strands[self] = strand
        super().__init__(coroutine, **options)

    def suspend(self) -> None:
        """Called after each step."""
        self._suspension = suspensions.begin(self)

    def resume(self) -> None:
        """Called before each step."""
        if self._suspension:
            self._suspension = self._suspension()

    def cancel(self, msg: Any = None) -> bool:
        self.abandoned = self.abandoned or sys._getframe(1).f_code.co_name == "_cancel_all_tasks"
        return super().cancel(msg)


class JobFuture(_Awaited, asyncio.Future[Any]):
    """Stands on an event loop for the job of a pool."""

    def set_result(self, result: Any, /) -> None:
        super().set_result(result)
        self.stepped()

    def set_exception(self, exception: Any, /) -> None:
        super().set_exception(exception)
        self.stepped()


def _started_by_transport() -> bool:
    frame = sys._getframe(2).f_back
    while frame and str(frame.f_globals.get("__name__")).startswith(("asyncio", "anyio")):
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith((*TRANSPORTS,))
