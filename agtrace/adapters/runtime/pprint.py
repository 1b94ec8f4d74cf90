"""`pprint` picks a layout by exact type, and would print watched state on one line."""

from collections.abc import Callable
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.tracer.state.dicts import WatchedDict
from agtrace.tracer.state.lists import WatchedList

Method = Callable[..., Any]


def install(pprint: Any) -> None:
    for name in ("_format", "format"):
        patch(pprint.PrettyPrinter, name)(_with_plain_value)


def _with_plain_value(original: Method) -> Method:
    def method(self: Any, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        watched = type(value) in (WatchedDict, WatchedList)
        return original(self, value.copy() if watched else value, *args, **kwargs)

    return method
