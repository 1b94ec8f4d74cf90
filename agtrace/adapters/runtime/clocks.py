"""Clocks and sleeping."""

import ctypes
import datetime as dt
import gc
import inspect
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from types import BuiltinMethodType, ModuleType
from typing import Any

from agtrace.adapters.patching import replace_builtin
from agtrace.adapters.runtime.draws import asked_by_user, drawn
from agtrace.adapters.runtime.handlers import note_interrupt
from agtrace.tracer.effects import draw
from agtrace.tracer.process import observing

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time")
_CONVERTERS = {"localtime": 0, "gmtime": 0, "ctime": 0, "asctime": 0, "strftime": 1}
"""These read the clock only when given no more than this many arguments."""
_NOWS = ("now", "utcnow")  # `today` asks `time.time`
_SHORTEST_SLEEP = 0.001


def install(module: ModuleType) -> None:
    for name in (*_CLOCKS, *(f"{clock}_ns" for clock in _CLOCKS)):
        replace_builtin(time, name, drawn(f"time.{name}"))
    for name, most in _CONVERTERS.items():
        replace_builtin(time, name, partial(_convert, most))
    replace_builtin(time, "sleep", _sleep)
    for name in _NOWS:
        _replace_class_method(dt.datetime, name)


def traced_now(value: Any) -> Any:
    """Return the traced twin of `datetime.now` as it was bound earlier, or None."""
    if type(value) is BuiltinMethodType and (value.__self__ is dt.datetime):
        return getattr(dt.datetime, value.__name__) if value.__name__ in _NOWS else None
    return None


def _convert(most: int, original: Callable[..., Any], /, *args: Any) -> Any:
    if len(args) != most or not asked_by_user(sys._getframe().f_back):
        return original(*args)
    now = draw("time.time", time.time.args[0])  # type: ignore[attr-defined]
    takes_parts = original.__name__ in ("asctime", "strftime")
    return original(*args, time.localtime(now) if takes_parts else now)


def _sleep(original: Callable[[float], None], seconds: float, /) -> None:
    scope = observing()
    if scope is None or scope.run.closed:
        return original(seconds)
    if not asked_by_user(sys._getframe().f_back):
        # A client's pause before a retry is cut short. A background thread would only spin.
        hurry = scope.run.source.hurries and not threading.current_thread().daemon
        return original(min(seconds, _SHORTEST_SLEEP) if hurry else seconds)
    scope.look()
    strand = scope.strand()
    source = scope.run.source
    unrecorded = source.hurries and source.outcome(strand, "sleep") is None
    hurry = source.hurries and not (unrecorded and source.linger(strand))
    is_alone = strand is scope.home and not scope.spawned
    scope.suspended = is_alone  # so that what changes meanwhile is taken for another's doing
    try:
        original(min(seconds, 0) if hurry else seconds)
        if not strand.muted:
            scope.run.turn(strand, "sleep")
    except KeyboardInterrupt as error:
        note_interrupt(error)
        raise
    finally:
        scope.suspended = False
    if is_alone:
        scope.resume()
    return None


def _replace_class_method(cls: type, name: str) -> None:
    """Change a C class itself. Putting a subclass in its place would break Pydantic."""
    original = vars(cls)[name]

    def method(owner: type, /, *args: Any, **kwargs: Any) -> Any:
        live = partial(original, owner, *args, **kwargs)
        if owner is not cls or not asked_by_user(sys._getframe().f_back):
            return live()
        moment = draw(f"datetime.{name}", live)
        zone = [*args, *kwargs.values(), None][0]
        # A stored moment keeps its offset, but not every kind of time zone object.
        return moment.astimezone(zone) if zone is not None and moment.tzinfo else moment

    method.__name__, method.__qualname__ = name, f"{cls.__name__}.{name}"
    method.__doc__, method.__signature__ = original.__doc__, _signature(name)  # type: ignore[attr-defined]
    gc.get_referents(vars(cls))[0][name] = classmethod(method)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))


def _signature(name: str) -> Any:
    return inspect.signature((lambda cls, tz=None: None) if name == "now" else lambda cls: None)
