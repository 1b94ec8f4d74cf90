"""Follows one expression through a list in watched state, as in `state["tasks"][n]["owner"]`.

Items have no stand-ins, since an index names an item only until the list shifts. Nor have a
`Counter` and a namespace. A route lasts for one step, and the real object comes out at its end.
"""

import dataclasses
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from inspect import getattr_static, unwrap
from operator import delitem, getitem, setitem
from types import MemberDescriptorType, SimpleNamespace
from typing import Any

from agtrace.events import Path, Via
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.state.collections import EVERY_ITEM, change_whole
from agtrace.tracer.state.parts import part_at
from agtrace.tracer.state.place import IMMUTABLE, Place, places
from agtrace.tracer.state.settling import catch_up, scope_of, settle_all
from agtrace.tracer.state.sites import INDIRECT, Site, Use, site_at
from agtrace.values.classes import attributes, is_structured
from agtrace.values.encode import encode

_ABSENT: Any = object()
_UNFILLED = (dict, Counter, OrderedDict)
"""Mappings that stay as they are when a key is missed."""
_MAPPINGS = (*_UNFILLED, defaultdict)
_GOING_ON = (Use.PASS_THROUGH, Use.BLIND_CHANGE)
_own = object.__getattribute__


class Route:
    """Takes the place of a list, or of something in it, for the next look-up or assignment."""

    __slots__ = ("_stop",)

    def __init__(self, stop: "Stop") -> None:
        object.__setattr__(self, "_stop", stop)

    def __getitem__(self, key: Any) -> Any:
        return _own(self, "_stop").get(key, getitem, site_at(sys._getframe(1)))

    def __getattribute__(self, name: str) -> Any:
        stop: Stop = _own(self, "_stop")
        if type(stop.obj) is not dict:
            return stop.get(name, getattr, site_at(sys._getframe(1), name))
        return stop.dict_method(name)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, slice) and issubclass(type(value), Iterator):
            value = list(value)  # not under the lock: it may block
        stop: Stop = _own(self, "_stop")
        if type(key) is slice and key == EVERY_ITEM and type(stop.obj) is list and not stop.path:
            change_whole(stop.place, stop.obj.__setitem__, (key, value), {})  # it reads nothing
        else:
            stop.put(key, value, setitem)

    def __setattr__(self, name: str, value: Any) -> None:
        _own(self, "_stop").put(name, value, setattr)

    def __delitem__(self, key: Any) -> None:
        _own(self, "_stop").change(delitem, key)


@dataclasses.dataclass(slots=True)
class Stop:
    """An object on a route. `place` is where the route began, and `path` leads on from there."""

    place: Place
    obj: Any
    path: Path
    location: str | None

    @property
    def _is_list(self) -> bool:
        return type(self.obj) is list or (self.obj is self.place.obj and isinstance(self.obj, list))

    def get(self, key: Any, fetch: Callable[[Any, Any], Any], site: Site = INDIRECT) -> Any:
        step = self._step(key) if site.use in _GOING_ON else None
        if step is not None and is_passable(value := self._field(step), site):
            return Route(self._next(step, value))
        with lock:
            scope, step = self._arrive(), self._step(key)
            value = _ABSENT if step is None else self._field(step)
            if step is None or (value is _ABSENT and type(self.obj) not in _UNFILLED):
                self._read(scope, key)
            else:
                self._next(step, value)._read(scope)
            if step is not None or self._is_list:
                return fetch(self.obj, key)
        return fetch(self.obj, key)  # not under the lock: it may be a property

    def dict_method(self, name: str) -> Any:
        def get(key: Any, default: Any = None, /) -> Any:
            return self.get(key, lambda fields, key: fields.get(key, default))

        def update(*others: Any, **fields: Any) -> None:
            items = dict(*others, **fields).items()
            with lock:
                for key, value in items:
                    self.put(key, value, setitem)

        if name in ("get", "update"):
            return get if name == "get" else update
        with lock:
            self._read(self._arrive())
        return getattr(self.obj, name)

    def put(self, key: Any, value: Any, store: Any) -> None:
        with lock:
            scope, step = self._arrive(), self._step(key)
            if scope and step is not None:
                before = self._field(step)
                with shield(scope):
                    # Below the top, the same object may stand in other places too.
                    if self.place.outermost() is None and (self.path or self._is_list):
                        self.place.seen = self.place.text()
                store(self.obj, key, value)
                with shield(scope):
                    self._write(scope, step, before)
                return
        self.change(store, key, value)

    def change(self, action: Any, key: Any, *value: Any) -> None:
        """Make a change that is to no one field, such as to a slice. Comparing will find it."""
        with lock:
            self._read(self._arrive(), key)
            if self._is_list:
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
            with suppress(LookupError, TypeError):
                if part_at(self.place.obj, self.path) is self.obj:
                    return scope
            self.place.hold(scope, self.location)
        return None

    def _step(self, key: Any) -> str | int | None:
        """Return a key as a step of a path, if it plainly names one field."""
        obj = self.obj
        kind: type = type(obj)
        if self._is_list:
            is_own = type(key) is int and -len(obj) <= key < len(obj)
            return key % len(obj) if is_own and self.place.state.follows_aliases else None
        if kind in _MAPPINGS:
            return key if type(key) is str and key.isascii() else None
        return key if _is_stored(kind, key) and key in attributes(obj) else None

    def _field(self, step: Any) -> Any:
        if self._is_list:  # which another thread may shorten
            return next(iter(list.__getitem__(self.obj, slice(step, step + 1))), _ABSENT)
        fields = self.obj if type(self.obj) in _MAPPINGS else attributes(self.obj)
        return fields.get(step, _ABSENT)

    def _next(self, step: str | int, value: Any) -> "Stop":
        return Stop(self.place, value, (*self.path, step), self.location)

    def _read(self, scope: Scope | None, key: Any = None) -> None:
        """Record a read of the whole object, of which the program is about to use `key`."""
        if scope is None:
            return
        place, path = self.place, (*self.place.path, *self.path)
        with shield(scope):
            if self.obj is _ABSENT:
                place.state.read(scope, path, None, self.location, missing=True)
                return
            text = encode(self.obj) if self.path else place.current()
            is_live = type(self.obj) not in IMMUTABLE
            place.state.read(scope, path, text, self.location, live=is_live)
            if is_live:
                place.hold(scope, self.location, opens=False, part=self.path)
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
        covering.settle(scope, recorded=path)
        if is_live:
            place.hold(scope, self.location, opens=False, part=(*self.path, key))

    def _lend(self, key: Any) -> None:
        index, long = self.path[0] if self.path else key, self.place.long
        with suppress(IndexError, TypeError, ValueError):  # which the program is about to get
            if long:
                long.lend(index, len(self.place.obj))


def is_passable(value: Any, site: Site) -> bool:
    """Say whether a route can take a value's place for what the code does with it next.

    An object that is watched under some key reports its own accesses.
    """
    kind: type = type(value)
    if not site.is_certain or ((place := places.find(value)) and place.watched):
        return False
    if site.indexes:
        return kind is list or kind in _MAPPINGS
    return site.use in _GOING_ON and (kind is dict or _is_record(kind))


@lru_cache(maxsize=1024)
def _is_record(kind: type) -> bool:
    return kind is SimpleNamespace or (
        is_structured(kind) and unwrap(kind.__getattribute__) is _own
    )


@lru_cache(maxsize=4096)
def _is_stored(kind: type, name: str) -> bool:
    """Say whether an attribute is no property or the like."""
    on_class = type(getattr_static(kind, name, None))
    return on_class is MemberDescriptorType or not hasattr(on_class, "__set__")
