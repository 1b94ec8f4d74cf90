"""multiprocessing's queues, pipes, managers and signals.

What passes through them is recorded as a draw, so a replay gives each process what it got then,
whichever of them is quicker now.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import managers
from agtrace.adapters.runtime.children import announce, catch_up
from agtrace.tracer.effects import draw
from agtrace.tracer.process import observing
from agtrace.usercode import is_users_frame

Method = Callable[..., Any]

PREFIX = "multiprocessing."

_SENDING = ("put", "send", "send_bytes", "task_done", "_callmethod")
_SERVED: dict[str, dict[str, tuple[str, ...]]] = {
    "multiprocessing.queues": {
        "Queue": ("put", "get", "qsize", "empty", "full"),
        "JoinableQueue": ("put", "task_done", "join"),
        "SimpleQueue": ("put", "get", "empty"),
    },
    "multiprocessing.connection": {
        "_ConnectionBase": ("send", "send_bytes", "recv", "recv_bytes", "poll")
    },
    "multiprocessing.managers": {"BaseProxy": ("_callmethod",)},
    "multiprocessing.synchronize": {"Event": ("is_set", "wait")},
}
_GO_BETWEENS = ("put_nowait", "get_nowait")
_RUN_FOR_THE_USER = ("threading", "agtrace.adapters.runtime.pools", "agtrace.adapters.runtime.jobs")


def install(module: Any) -> None:
    for owner, names in _SERVED[module.__name__].items():
        for name in names:
            patch(getattr(module, owner), name)(partial(_operation, name))
    if module.__name__ == "multiprocessing.synchronize":
        patch(module.Event, "set")(_signalling)
        patch(module.Barrier, "wait")(_signalling)
        for name in ("__enter__", "__exit__"):
            patch(module.SemLock, name)(_signalling)
        patch(module.SemLock, "_make_methods")(_lock_methods)


def served(
    name: str, live: Callable[[], Any], arguments: list[Any], also_live: bool = False
) -> Any:
    """Do an operation and record how it ended, or in a replay end it that way."""
    happened = False

    def attempt() -> dict[str, Any]:
        nonlocal happened
        happened = True
        try:
            return {"result": live()}
        except Exception as error:
            return {"error": error}
        finally:
            catch_up()

    ending = draw(PREFIX + name, attempt, arguments or None)
    if also_live and not happened:
        with suppress(Exception):
            live()
    if "error" in ending:
        raise ending.pop("error")
    return ending["result"]


def _operation(name: str, original: Method) -> Method:
    sends = name in _SENDING

    def operation(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        proxied = name == "_callmethod"
        scope = observing()
        if scope is None or not (proxied or _asked_by_user(sys._getframe(1))):
            return original(self, *args, **kwargs)
        if sends:
            announce()
        live = partial(original, self, *args, **kwargs)
        if proxied and managers.is_audited and type(self).__name__ in managers.STATE_PROXIES:
            return managers.call_proxy(scope, self, args[0], args[1] if args[1:] else (), live)
        given = [*args, *kwargs.values()] if sends else []
        return served(f"{type(self).__name__}.{name.lstrip('_')}", live, given)

    return operation


def _asked_by_user(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code.co_name in _GO_BETWEENS:
        frame = frame.f_back
    if frame is not None and frame.f_globals.get("__name__") in _RUN_FOR_THE_USER:
        return True  # as the target of a thread
    return is_users_frame(frame)


def _signalling(original: Method) -> Method:
    def signal(*args: Any, **kwargs: Any) -> Any:
        if not is_users_frame(sys._getframe(1)):
            return original(*args, **kwargs)
        announce()
        try:
            return original(*args, **kwargs)
        finally:
            catch_up()

    return signal


def _lock_methods(original: Method) -> Method:
    def make_methods(self: Any) -> None:
        original(self)
        self.acquire, self.release = _signalling(self.acquire), _signalling(self.release)

    return make_methods
