"""Decides which draws are the program's own. A library's are not recorded: their number varies."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any

from agtrace.tracer.effects import draw
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope
from agtrace.tracer.strands import TRANSPORT
from agtrace.usercode import beyond, is_users_frame

# These only pass a draw on to their caller.
_GO_BETWEENS = frozenset({"random", "uuid", "pydantic.main", "pydantic.fields"})


unrepeated: ContextVar[Scope | None] = ContextVar("agtrace unrepeated", default=None)
"""A scope whose own code, from here on, no replay will run. Its draws would only be missed."""

deeds: dict[str, Callable[..., object]] = {}
"""What a tool can do to a framework's objects, by name. A replay does it in the tool's place."""


def note_deed(name: str, *arguments: Any) -> None:
    """Record that the running tool, if there is one, has done one of the `deeds`."""
    if (scope := observing()) and scope.call:
        draw(name, lambda: None, list(arguments))


def asked_by_user(frame: FrameType | None) -> bool:
    if not is_users_frame(beyond(frame, _GO_BETWEENS)):
        return False
    scope = observing()
    return scope is None or not (scope is unrepeated.get() or scope.strand().muted == TRANSPORT)


def drawn(name: str) -> Callable[..., Any]:
    """Return a replacement for `replace_builtin` that records the user's calls as `name`."""

    def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if asked_by_user(sys._getframe().f_back):
            return draw(name, partial(original, *args, **kwargs), [*args, *kwargs.values()] or None)
        return original(*args, **kwargs)

    return call
