"""The program's signal handlers. Each call is a turn, so a replay makes it at the same point."""

import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing
from agtrace.tracer.run import lock
from agtrace.usercode import is_users_frame

SIGNAL = "signal"
_PATIENCE = 0.5

silenced: dict[int, Any] = {}
"""In a replay, the signals that are now ignored, each with its handler."""


@dataclass(frozen=True)
class _Noted:
    handler: Callable[[int, FrameType | None], Any]

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.handler(number, frame)  # what it raises is recorded where that comes out
        scope = observing()
        if not scope or scope.run.replaying or lock._is_owned():  # type: ignore[attr-defined]
            return  # it may have interrupted the writing of a record
        if lock.acquire(timeout=_PATIENCE):
            try:
                scope.run.turn(scope.strand(), f"{SIGNAL}={number}")
            finally:
                lock.release()


def install(module: ModuleType) -> None:
    @patch(module, "signal")
    def _(original: Callable[..., Any]) -> Callable[..., Any]:
        def set_handler(signalnum: int, handler: Any) -> Any:
            is_own = callable(handler) and handler is not signal.default_int_handler
            noted = is_own and is_users_frame(sys._getframe(1))
            return _plain(original(signalnum, _Noted(handler) if noted else handler))

        return set_handler

    patch(module, "getsignal")(lambda original: lambda signalnum: _plain(original(signalnum)))


def deliver(number: int) -> None:
    """Call a handler as a recorded signal did."""
    silence(number)
    if callable(handler := silenced[number]):
        handler(number, sys._getframe())


def silence(number: int) -> None:
    """Ignore the real signal, which in a replay comes after its handler was called."""
    if callable(handler := signal.getsignal(number)) or number not in silenced:
        silenced[number] = handler
    if threading.current_thread() is threading.main_thread():
        signal.signal(number, signal.SIG_IGN)


def _plain(handler: Any) -> Any:
    return handler.handler if isinstance(handler, _Noted) else handler
