"""The program's signal handlers. Each call is a turn, so a replay makes it at the same point."""

import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.events import PART
from agtrace.tracer.process import observing
from agtrace.tracer.run import Run, lock
from agtrace.usercode import is_users_frame

SIGNAL = "signal"
REQUESTS = frozenset(
    number
    for number in signal.Signals
    if number.name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
)
"""What one process asks of another. Timers and dying children signal in a replay by themselves."""
_PATIENCE = 0.5

silenced: dict[int, Any] = {}
"""In a replay, the signals that are now ignored, each with its handler."""
_handled: Counter[int] = Counter()
"""In a replay, the real signals that came before their turn, as a process's own do."""
_raised = 0
"""The identity of the latest exception that came from a handler of the program's."""


@dataclass(frozen=True)
class _Noted:
    handler: Callable[[int, FrameType | None], Any]

    def __call__(self, number: int, frame: FrameType | None) -> None:
        global _raised
        try:
            self.handler(number, frame)
        except BaseException as error:
            _raised = id(error)
            _note(number, raised=True)
            raise
        _note(number)


def install(module: ModuleType) -> None:
    @patch(module, "signal")
    def _(original: Callable[..., Any]) -> Callable[..., Any]:
        def set_handler(signalnum: int, handler: Any) -> Any:
            is_own = callable(handler) and handler is not signal.default_int_handler
            noted = is_own and signalnum in REQUESTS and is_users_frame(sys._getframe(1))
            return _plain(original(signalnum, _Noted(handler) if noted else handler))

        return set_handler

    patch(module, "getsignal")(lambda original: lambda signalnum: _plain(original(signalnum)))


def note_interrupt(error: KeyboardInterrupt) -> None:
    """Record that Python's own handler has ended a sleep."""
    if _raised != id(error):
        _note(signal.SIGINT, raised=True)


def deliver(run: Run, number: int) -> None:
    """Call a handler as a recorded signal did."""
    if _handled[number]:
        _handled[number] -= 1
        return
    current = signal.getsignal(number)
    handler = current if callable(current) else silenced.get(number)
    if is_child(run):
        silenced[number] = handler
        ignore(number)
    if handler:
        handler(number, sys._getframe())


def is_child(run: Run) -> bool:
    """Say whether a parent will send the real signal too, after its handler was called."""
    return run.seq >= PART


def ignore(number: int) -> None:
    if threading.current_thread() is threading.main_thread():
        signal.signal(number, signal.SIG_IGN)


def _note(number: int, raised: bool = False) -> None:
    scope = observing()
    if scope and scope.run.replaying:
        _handled[number] += 1
    # The handler may have interrupted the writing of a record.
    elif scope and not lock._is_owned() and lock.acquire(timeout=_PATIENCE):  # type: ignore[attr-defined]
        try:
            if not (raised and scope.strand().muted):  # an effect's error is served with it
                scope.run.turn(scope.strand(), f"{SIGNAL}={int(number)}")
        finally:
            lock.release()


def _plain(handler: Any) -> Any:
    return handler.handler if isinstance(handler, _Noted) else handler
