"""Kinds of hook that several frameworks need."""

import inspect
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.tracer import launch, process
from agtrace.values.classes import class_name, inspecting
from agtrace.values.encode import to_tree
from agtrace.values.tags import tagged
from agtrace.values.unfold import STAND_INS, Verbatim

Method = Callable[..., Any]

_NO_DEFAULT = object()


def patch_subclasses(
    base: Any, name: str, make: Callable[[Method], Method], wanted: Callable[[type], bool] = bool
) -> None:
    """Patch a method wherever a wanted subclass defines it, those of the future too."""
    inherited = vars(base).get("__init_subclass__")

    def hook(cls: type) -> None:
        if inspect.isfunction(vars(cls).get(name)) and wanted(cls):
            patch(cls, name)(make)

    def __init_subclass__(cls: Any, /, **options: Any) -> None:
        if inherited:
            inherited.__func__(cls, **options)
        else:
            super(base, cls).__init_subclass__(**options)
        try:
            hook(cls)
        except Exception as error:
            process.cannot_see(f"{cls.__name__}.{name} cannot be traced ({error})")

    getattr(base, name)  # a version without it must give a gap
    for cls in _descendants(base):
        hook(cls)
    base.__init_subclass__ = classmethod(__init_subclass__)


def intercept(cls: type, field: str, give: Callable[[Any, Any, FrameType], Any]) -> None:
    """Let `give(instance, value, frame)` choose what the code in a frame reads from a field."""
    setattr(cls, field, _Field(field, vars(cls).get(field, _NO_DEFAULT), give))


def record_only(cls: type, *fields: str) -> None:
    """Store these fields of a framework's object, wherever the program passes one, and no others.

    The rest is machinery, with ids that differ in a replay. With no field, it is never served.
    """

    def summary(instance: Any) -> Verbatim:
        kept = to_tree({field: getattr(instance, field) for field in fields})
        about = {"class": class_name(cls)}
        return Verbatim(tagged("object" if fields else "opaque", kept or None, **about))

    STAND_INS[cls] = summary


def leave_out(owner: Any, name: str) -> None:
    """Keep a framework's calls to its vendor out of the recording. A replay does not make them."""

    @patch(owner, name)
    def _(original: Method) -> Method:
        def unrecorded(*args: Any, **kwargs: Any) -> Any:
            if os.environ.get(launch.REPLAY_VARIABLE):
                return None
            with inspecting():
                return original(*args, **kwargs)

        return unrecorded


class _Field:
    def __init__(self, name: str, default: Any, give: Method) -> None:
        self._name, self._default, self._give = name, default, give

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        value = self._default if instance is None else vars(instance).get(self._name, self._default)
        if value is _NO_DEFAULT:
            raise AttributeError(self._name)
        return value if instance is None else self._give(instance, value, sys._getframe(1))

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self._name] = value

    def __delete__(self, instance: Any) -> None:
        del vars(instance)[self._name]


def _descendants(cls: type) -> set[type]:
    children: list[type] = type.__subclasses__(cls)
    return set(children).union(*map(_descendants, children))
