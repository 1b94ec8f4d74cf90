"""A `SimpleQueue` of the user's. Python's own is a C object, which cannot be hooked."""

import queue
import sys
from _queue import SimpleQueue as Plain
from typing import Any

from agtrace.adapters.patching import replace
from agtrace.adapters.runtime import notes, signals, waits
from agtrace.adapters.runtime.blocking import is_serving, waiting
from agtrace.tracer.run import lock
from agtrace.usercode import is_users_frame


class _Either(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is SimpleQueue and not is_users_frame(sys._getframe().f_back):
            return Plain(*args, **kwargs)
        return super().__call__(*args, **kwargs)

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(Plain if cls is SimpleQueue else cls, instance)


class SimpleQueue(Plain[Any], metaclass=_Either):
    """A taker waits for a ticket, and only then takes an item, in one step with its turn."""

    __slots__ = ("_tickets",)

    _tickets: Plain[None]

    def __new__(cls, *args: Any, **kwargs: Any) -> "SimpleQueue":
        self = super().__new__(cls, *args, **kwargs)
        self._tickets = Plain()
        return self

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        # A signal handler or a finaliser may put an item while a record is being written.
        interrupts = lock._is_owned()  # type: ignore[attr-defined]
        wait = None if interrupts else _begin("put")
        with lock:
            if wait:
                wait.over()
            if not interrupts:
                signals.give(self, item)
                notes.item_put(self)
            Plain.put(self, item)
            self._tickets.put(None)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        wait = _begin("get")
        try:
            if wait and wait.recorded == waits.GAVE_UP:
                raise queue.Empty
            if wait and wait.recorded is not None:
                block, timeout = True, None
            must_wait = wait and block and self._tickets.empty()
            serving = bool(must_wait) and is_serving(sys._getframe(1))
            with waiting("queue", self, must_wait, timed=timeout is not None, serving=serving):
                self._tickets.get(block, timeout)
        except queue.Empty:
            if wait:
                wait.over(waits.GAVE_UP)
            raise
        with lock:
            if wait:
                wait.over()
            item = Plain.get_nowait(self)
        signals.take(self, item)
        notes.item_taken(self)
        return item

    def put_nowait(self, item: Any) -> None:
        SimpleQueue.put(self, item)

    def get_nowait(self) -> Any:
        return SimpleQueue.get(self, block=False)

    def qsize(self) -> int:
        return waits.measured(_begin("size"), self._tickets.qsize())

    def empty(self) -> bool:
        return not SimpleQueue.qsize(self)


def _begin(name: str) -> waits.Wait | None:
    caller = sys._getframe().f_back
    while caller and caller.f_globals is globals():
        caller = caller.f_back
    return waits.begin_for(caller, name, exclusive=True)


def install() -> None:
    SimpleQueue.__module__ = "queue"
    replace(queue, "SimpleQueue", SimpleQueue)
