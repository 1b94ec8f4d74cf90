"""Watches dataclasses, Pydantic models and the user's own objects where they are.

The hooks go on the class and look the instance up, so the object keeps its identity and its exact
type, and other instances behave as before.
"""

import dataclasses
import enum
import sys
import threading
from types import FrameType
from typing import Any

from agtrace.tracer.state import access
from agtrace.tracer.state.access import ABSENT
from agtrace.tracer.state.place import Place
from agtrace.tracer.state.registry import Registry
from agtrace.usercode import is_users_class, is_users_module
from agtrace.values.classes import attributes, inspection, is_model

_HOOKED = "_agtrace_hook"
_CONVERTERS = ("_asdict_inner", "_astuple_inner")

watched: Registry[Place] = Registry()


class _Changing(threading.local):
    identity = 0


_changing = _Changing()


def watch_object(place: Place) -> Any:
    """Start reporting the accesses to an object's fields, and return it; or None if impossible."""
    cls = type(place.obj)
    structured = dataclasses.is_dataclass(cls) or is_model(cls)
    # A library's class is hooked only where the user chose it as the state itself.
    ours = is_users_class(cls) or (
        structured and (not place.path or is_users_module(cls.__module__))
    )
    if not ours or issubclass(cls, enum.Enum | type):
        return None
    if not hasattr(cls.__getattribute__, _HOOKED):
        _hook(cls)
    watched.put(place.obj, place)
    place.watched = True
    return place.obj


def _place_of(instance: Any) -> Place | None:
    quiet = inspection.active or _changing.identity == id(instance)
    return None if quiet else watched.find(instance)


def _field(instance: Any, name: str) -> Any:
    try:
        return object.__getattribute__(instance, "__dict__").get(name, ABSENT)
    except AttributeError:
        return attributes(instance).get(name, ABSENT)


def _hook(cls: Any) -> None:
    get, put, delete = cls.__getattribute__, cls.__setattr__, cls.__delattr__

    def __getattribute__(self: Any, name: str) -> Any:
        if id(self) in watched and (place := _place_of(self)):
            if name == "__dict__":
                access.read_whole(place, hands_out=True)
            elif _field(self, name) is not ABSENT and not name.startswith("__"):
                caller = sys._getframe(1)
                if not _reads_every_field(caller):
                    return access.read(place, name, lambda: get(self, name), caller, name)
                access.read_whole(place, hands_out=False)
        return get(self, name)

    def change(self: Any, name: str, action: Any, *value: Any) -> None:
        place = _place_of(self)
        if place is None or name.startswith("__") or _is_computed(self, name):
            return action(self, name, *value)  # type: ignore[no-any-return]

        def quietly() -> None:
            outer, _changing.identity = _changing.identity, id(self)
            try:
                action(self, name, *value)
            finally:
                _changing.identity = outer

        access.write(place, name, lambda: _field(self, name), quietly)
        return None

    def __setattr__(self: Any, name: str, value: Any) -> None:
        change(self, name, put, access.unwrap(value) if id(self) in watched else value)

    def __delattr__(self: Any, name: str) -> None:
        change(self, name, delete)

    __getattribute__.__wrapped__ = get  # type: ignore[attr-defined]
    for hook in (__getattribute__, __setattr__, __delattr__):
        setattr(hook, _HOOKED, True)
        type.__setattr__(cls, hook.__name__, hook)


def _reads_every_field(caller: FrameType) -> bool:
    """Say whether `dataclasses` is turning the object into text, or into a copy as a dict."""
    code = caller.f_code
    if code.co_name == "__repr__":
        return code.co_filename == "<string>"
    return code.co_name in _CONVERTERS and code.co_filename == dataclasses.__file__


def _is_computed(instance: Any, name: str) -> bool:
    """Say whether assigning to a name runs a setter, or sets a model's private attribute."""
    cls = type(instance)
    return isinstance(getattr(cls, name, None), property) or (name[0] == "_" and is_model(cls))


access.watchers.append(watch_object)
