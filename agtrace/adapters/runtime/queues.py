"""`queue.Queue` and its kin."""

import queue
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import signals, simple_queues, waits
from agtrace.adapters.runtime.blocking import is_serving, waiting

Method = Callable[..., Any]


class _Moving(threading.local):
    wait: waits.Wait | None = None


_moving = _Moving()


def install(module: ModuleType) -> None:
    signals.carry_with_items(queue, _moved)
    patch(queue.Queue, "put")(lambda original: _transfer(original, "put", 1, queue.Full))
    patch(queue.Queue, "get")(lambda original: _transfer(original, "get", 0, queue.Empty))
    for name in ("qsize", "empty", "full"):
        patch(queue.Queue, name)(_measure)
    patch(queue.Queue, "join")(_join)
    simple_queues.install()


def _moved() -> None:
    # This runs under the queue's own lock, so turns are in the order that items really moved.
    if wait := _moving.wait:
        wait.over()


def _transfer(original: Method, name: str, items: int, failure: type[Exception]) -> Method:
    def transfer(self: Any, *args: Any, **kwargs: Any) -> Any:
        wait = waits.begin_for(sys._getframe(1), name, exclusive=True)
        if wait is None:
            return original(self, *args, **kwargs)
        if wait.recorded is not None:  # it succeeds or fails as recorded, whatever the clock says
            args, kwargs = args[:items], {"item": kwargs["item"]} if "item" in kwargs else {}
        _moving.wait = wait
        try:
            if wait.recorded == waits.GAVE_UP:
                raise failure
            is_stuck = 0 < self.maxsize <= self._qsize() if items else not self._qsize()
            limits = dict(zip(("block", "timeout"), args[items:], strict=False), **kwargs)
            is_stuck = is_stuck and limits.get("block", True)
            timed = limits.get("timeout") is not None
            serving = bool(is_stuck) and not items and is_serving(sys._getframe(1))
            with waiting("queue", self, is_stuck, full=bool(items), timed=timed, serving=serving):
                result = original(self, *args, **kwargs)
        except failure:
            wait.over(waits.GAVE_UP)
            raise
        finally:
            _moving.wait = None
        wait.over()
        return result

    return transfer


def _measure(original: Method) -> Method:
    def measure(self: Any) -> Any:
        wait = waits.begin_for(sys._getframe(1), "size", exclusive=True)
        return waits.measured(wait, original(self))

    return measure


def _join(original: Method) -> Method:
    def join(self: Any) -> None:
        wait = waits.begin_for(sys._getframe(1), "drained")
        original(self)
        if wait:
            wait.over()
        signals.notice(self)

    return join
