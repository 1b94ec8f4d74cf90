"""Where the user wrote a function, or made one of a framework's objects."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agtrace import usercode
from agtrace.adapters.frameworks.variables import variable_holding
from agtrace.adapters.patching import patch
from agtrace.tracer.arguments import Definition

Method = Callable[..., Any]

_built_at: dict[int, str | None] = {}


def defined_at(function: Any) -> str | None:
    return Definition(function).location if callable(function) else None


def remember_where_built(cls: type, method: str = "__init__") -> None:
    """Note the user's line at which each instance of a class is made, for `built_at`."""

    @patch(cls, method)
    def _(original: Method) -> Method:
        def initialise(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            if id(self) not in _built_at:
                note_location(self, usercode.here())
            return original(self, *args, **kwargs)

        return initialise


def built_at(instance: Any) -> str | None:
    """Return the user's line that made an object or, failing that, put it in a global variable."""
    if id(instance) not in _built_at:
        variable = variable_holding(instance)
        note_location(instance, variable.location if variable else None)
    return _built_at.get(id(instance))


def note_location(instance: Any, location: str | None) -> None:
    with suppress(TypeError):  # it cannot be referred to weakly
        weakref.finalize(instance, _built_at.pop, id(instance), None).atexit = False
        _built_at[id(instance)] = location
