"""Follows one expression through a list in watched state, as in `state["tasks"][n]["owner"]`.

Items have no stand-ins, since an index names an item only until the list shifts. A route lasts
for one step of the expression, and the real object comes out at its end.
"""

import dataclasses
import sys
from collections.abc import Iterator
from functools import lru_cache
from inspect import getattr_static, unwrap
from operator import delitem, getitem, setitem
from types import FrameType, MemberDescriptorType
from typing import Any

from agtrace.events import Path, Via
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.state.parts import part_at
from agtrace.tracer.state.place import IMMUTABLE, Place, places
from agtrace.tracer.state.settling import catch_up, scope_of, settle_all
from agtrace.tracer.state.sites import Use, site_at
from agtrace.usercode import is_users_class
from agtrace.values.classes import attributes, is_model
from agtrace.values.encode import encode

_ABSENT: Any = object()
_own = object.__getattribute__


class Route:
    """Takes the place of a list, or of something in it, for the next look-up or assignment."""

    __slots__ = ("_stop",)

    def __init__(self, stop: "Stop") -> None:
        object.__setattr__(self, "_stop", stop)

    def __getitem__(self, key: Any) -> Any:
        return _own(self, "_stop").get(key, getitem, sys._getframe(1), "[]")

    def __getattribute__(self, name: str) -> Any:
        return _own(self, "_stop").get(name, getattr, sys._getframe(1), name)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, slice) and issubclass(type(value), Iterator):
            value = list(value)  # not under the lock: it may block
        _own(self, "_stop").put(key, value, setitem)

    def __setattr__(self, name: str, value: Any) -> None:
        _own(self, "_stop").put(name, value, setattr)

    def __delitem__(self, key: Any) -> None:
        _own(self, "_stop").change(delitem, key)


@dataclasses.dataclass(slots=True)
class Stop:
    """An object on a route. `place` is that of the list, and `path` leads on from there."""

    place: Place
    obj: Any
    path: Path
    location: str | None

    def get(self, key: Any, fetch: Any, frame: FrameType, how: str) -> Any:
        site, path = site_at(frame, how), (*self.path, key)
        if site.use is Use.PASS_THROUGH and _has_fields(value := self._field(key), site.indexes):
            return Route(Stop(self.place, value, path, self.location))
        with lock:
            scope = self._arrive()
            if scope and (value := self._field(key)) is not _ABSENT:
                Stop(self.place, value, path, self.location)._read(scope)
                return value
            self._read(scope, key)
            if type(self.obj) is list:
                return fetch(self.obj, key)
        return fetch(self.obj, key)  # not under the lock: it may be a property

    def put(self, key: Any, value: Any, store: Any) -> None:
        with lock:
            scope, before = self._arrive(), self._field(key)
            if scope and (before is not _ABSENT or (type(self.obj) is dict and _is_plain(key))):
                with shield(scope):
                    if self.place.outermost() is None:
                        self.place.seen = self.place.text()
                store(self.obj, key, value)
                with shield(scope):
                    self._write(scope, key, before)
                return
        self.change(store, key, value)

    def change(self, action: Any, key: Any, *value: Any) -> None:
        """Make a change that is to no one field, such as to a slice. Comparing will find it."""
        with lock:
            self._read(self._arrive(), key)
            if type(self.obj) is list:
                self.place.open()
                action(self.obj, key, *value)
                return
        action(self.obj, key, *value)

    def _arrive(self) -> Scope | None:
        """Return the scope to record into, unless the object is no longer where it was."""
        if (scope := scope_of(self.place)) is None:
            return None
        with shield(scope):
            catch_up(scope, self.place)
            settle_all(scope, self.place)
            try:
                if part_at(self.place.obj, self.path) is self.obj:
                    return scope
            except (LookupError, TypeError):
                pass
            self.place.hold(scope, self.location)
        return None

    def _field(self, key: Any) -> Any:
        """Return what is stored at a key, if getting or setting that needs nothing else."""
        obj = self.obj
        if type(obj) is list:
            is_own = type(key) is int and 0 <= key < len(obj) and self.place.state.follows_aliases
            return obj[key] if is_own else _ABSENT
        if type(obj) is dict:
            return obj.get(key, _ABSENT) if _is_plain(key) else _ABSENT
        kind: type = type(obj)
        return attributes(obj).get(key, _ABSENT) if _is_stored(kind, key) else _ABSENT

    def _read(self, scope: Scope | None, key: Any = None) -> None:
        """Record a read of the whole object, of which the program is about to use `key`."""
        if scope is None:
            return
        place, is_live = self.place, type(self.obj) not in IMMUTABLE
        with shield(scope):
            text = encode(self.obj) if self.path else place.current()
            place.state.read(scope, (*place.path, *self.path), text, self.location, live=is_live)
            if is_live:
                place.hold(scope, self.location, None if self.path else text, opens=False)
                self._lend(key)

    def _write(self, scope: Scope, key: Any, before: Any) -> None:
        place, after = self.place, self._field(key)
        is_live = type(after) not in IMMUTABLE
        covering, path = place.outermost() or place, (*place.path, *self.path, key)
        if after is not before or not is_live:  # else it was `+=`, which comparing has found
            # Code that was given a part of the list may have looked again unseen.
            via: Via = "diff" if scope in covering.holders else "set"
            place.state.write(scope, path, encode(after), self.location, via, before is not _ABSENT)
        self._lend(key)
        covering.settle(scope, recorded=path)  # the same object may stand at other indexes too
        if is_live:
            place.hold(scope, self.location, opens=False)

    def _lend(self, key: Any) -> None:
        index, long = self.path[0] if self.path else key, self.place.long
        try:
            if long:
                long.lend(index, len(self.place.obj))
        except (IndexError, TypeError, ValueError):
            pass  # the program is about to get the same error


def _is_plain(key: Any) -> bool:
    return type(key) is str and key.isascii()


def _has_fields(value: Any, by_subscript: bool) -> bool:
    kind: type = type(value)
    if id(value) in places:  # it reports its accesses under another key
        return False
    return kind is dict or kind is list if by_subscript else _is_record(kind)


@lru_cache(maxsize=1024)
def _is_record(kind: type) -> bool:
    is_ours = dataclasses.is_dataclass(kind) or is_model(kind) or is_users_class(kind)
    return is_ours and unwrap(kind.__getattribute__) is _own


@lru_cache(maxsize=4096)
def _is_stored(kind: type, name: str) -> bool:
    """Say whether an attribute is no property or the like."""
    on_class = type(getattr_static(kind, name, None))
    return on_class is MemberDescriptorType or not hasattr(on_class, "__set__")
