"""Snapshots the arguments of a call by name, and watches those that it could change."""

import inspect
import linecache
from collections.abc import Callable
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from msgspec import Raw

from agtrace import usercode
from agtrace.tracer.scope import Scope
from agtrace.tracer.state import plain
from agtrace.tracer.state.code import Usage, usage_of
from agtrace.tracer.state.place import IMMUTABLE, places, watched_root
from agtrace.values.encode import encode
from agtrace.values.makeup import Makeup
from agtrace.values.tags import tagged
from agtrace.values.unfold import Verbatim

_MOST_DECORATOR_LINES = 40


class Definition:
    """What is worked out once about a traced function."""

    def __init__(self, function: Callable[..., Any], name: str | None = None) -> None:
        inner = inspect.unwrap(getattr(function, "func", function))
        if not inspect.isroutine(inner):
            name = name or type(inner).__name__
            inner = inner.__call__
        self.name: str = name or inner.__name__
        self._function = function
        self.code = getattr(inner, "__code__", None)
        self.location = None
        if self.code and usercode.is_users_file(self.code.co_filename):
            self.location = f"{self.code.co_filename}:{_def_line(self.code)}"

    @cached_property
    def usage(self) -> Usage | None:
        return usage_of(self.code) if self.code else None

    @cached_property
    def optional(self) -> tuple[str, ...]:
        """The parameters that are blank unless given."""
        defaults = ((p.name, p.default) for p in self._parameters())
        return tuple(name for name, it in defaults if it is None or (type(it) is str and not it))

    def _parameters(self) -> list[inspect.Parameter]:
        try:
            return list(inspect.signature(self._function).parameters.values())
        except ValueError:
            return []

    @cached_property
    def _positional(self) -> tuple[tuple[str, ...], str]:
        parameters = self._parameters()
        names = tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)
        return names, next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments that were given, by name. Extra ones are `args[0]` and so on."""
        names, rest = self._positional
        bound = {}
        for at, value in enumerate(args):  # `dict(zip(...))` takes twice as long for a few
            bound[names[at] if at < len(names) else f"{rest}[{at - len(names)}]"] = value
        return bound | kwargs if kwargs else bound


@lru_cache(maxsize=1024)
def _def_line(code: CodeType) -> int:
    """Return the line of a function's `def`. Its code only knows that of its first decorator."""
    lines = range(code.co_firstlineno, code.co_firstlineno + _MOST_DECORATOR_LINES)
    wanted = f"def {code.co_name}"
    found = (line for line in lines if wanted in linecache.getline(code.co_filename, line))
    return next(found, code.co_firstlineno)


def take(scope: Scope, arguments: dict[str, Any]) -> tuple[dict[str, Raw], dict[str, str]]:
    """Return the stored form of each argument, and the name of each that is state."""
    stored, states = {}, {}
    for name, value in arguments.items():
        if type(value) in IMMUTABLE:
            stored[name] = Raw(encode(value))
        elif id(value) in places and (root := watched_root(value)):
            states[name] = root.state.enter(scope.outer or scope).name
            stored[name] = reference(states[name])
        else:
            makeups: list[Makeup] = []
            text = encode(value, plain.refer_to_state, makeups)
            stored[name] = Raw(text)
            if state := plain.watch(scope, name, value, text, makeups):
                states[name] = state
    return stored, states


@lru_cache(maxsize=1024)
def reference(state: str) -> Raw:
    """Return what stands for watched state that is only held, not read."""
    return Raw(encode(Verbatim(tagged("state", state))))
