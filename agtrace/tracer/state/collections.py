"""Uses of a list or a set in watched state that need not hand the whole of it out."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from agtrace import usercode
from agtrace.events import Via
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.state.changes import LONG_LIST
from agtrace.tracer.state.orphans import record_loss
from agtrace.tracer.state.parts import path_part
from agtrace.tracer.state.place import Place, are_immutable
from agtrace.tracer.state.settling import catch_up, scope_of
from agtrace.values.encode import encode

EVERY_ITEM = slice(None)
_OWN_REFERENCES = 3
"""To a collection that nobody else has: its place's, its method's, and that of the count."""


class Changer:
    """Takes a collection's place for one call, as in `state["log"].append(line)`."""

    __slots__ = ("_path", "_place")

    def __init__(self, place: Place) -> None:
        self._place, self._path = place, place.path

    def __getattr__(self, name: str) -> Callable[..., Any]:
        place, method = self._place, getattr(self._place.obj, name)

        def change(*args: Any, **kwargs: Any) -> Any:
            result = change_whole(place, method, args, kwargs)
            # The key was given another value while the argument was worked out.
            if place.detached and args and sys.getrefcount(place.obj) <= _OWN_REFERENCES:
                self._record_loss()
            return result

        return change

    def _record_loss(self) -> None:
        state = self._place.state
        if scope := state.scope():
            with lock, shield(scope):
                self._place.orphan = None  # which would find the same loss
                record_loss(scope, state, self._path, self._place.obj, usercode.here())


class Members:
    """Takes a long set's place for one test, as in `url in state["visited"]`."""

    __slots__ = ("_place",)

    def __init__(self, place: Place) -> None:
        self._place = place

    def __contains__(self, item: Any) -> bool:
        place = self._place
        with lock:
            if scope := scope_of(place):
                with shield(scope):
                    catch_up(scope, place)
            found = item in place.obj
            if scope:
                with shield(scope):
                    path = (*place.path, str(path_part(item)))
                    place.state.read(scope, path, encode(found), usercode.here())
            return found


def change_whole(
    place: Place, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call a method that changes a list or a set, and record the result."""
    scope = scope_of(place)
    if scope is None:
        return method(*args, **kwargs)
    if method.__name__ in ("extend", "update"):  # an iterator may run traced code, or block
        args = tuple(list(arg) if isinstance(arg, Iterator) else arg for arg in args)
    with lock:
        with shield(scope):
            catch_up(scope, place, skip=place if _can_grow_blindly(scope, place, method) else None)
        length = len(place.obj)
        result = method(*args, **kwargs)
        with shield(scope):
            _record_change(scope, place, method.__name__, args, length)
        return result


def _can_grow_blindly(scope: Scope, place: Place, method: Callable[..., Any]) -> bool:
    """A long list that nobody else holds is not compared for the sake of one more item."""
    if not place.long or method.__name__ not in ("append", "extend"):
        return False
    alone = place.holders.keys() <= {scope}
    return alone and place.long.length == len(place.obj) >= LONG_LIST


def _record_change(
    scope: Scope, place: Place, method: str, args: tuple[Any, ...], length: int
) -> None:
    location, obj, state = usercode.here(), place.obj, place.state
    grew = method in ("append", "extend", "add")
    emptied = method == "clear" or (method == "__setitem__" and args[0] == EVERY_ITEM)
    covering = place.outermost()
    if grew and covering is place and place.long and place.seen is place.long.text:
        place.seen = place.long.extend(obj)
    elif covering:
        covering.refresh()
    if grew and length >= LONG_LIST:
        # A set's members are numbered as they come.
        added = _items_from(obj, length) or args[: len(obj) - length]
        for at, item in enumerate(added, length):
            state.write(scope, (*place.path, at), encode(item), location, "append", existed=False)
        if length == LONG_LIST and _only_added(scope, place, location):
            place.settle(scope)
            place.let_go(scope.run)
    else:
        via: Via = "append" if grew else "clear" if emptied else "diff"
        text = place.seen if covering is place else place.text()
        state.write(scope, place.path, text, location, via)
        if not are_immutable(map(type, _items_from(obj, 0 if emptied else length))):
            place.hold(scope, location)  # the caller may go on to change what it added
    place.note_change(scope)


def _items_from(obj: Any, start: int) -> list[Any]:
    # Not `obj[start:]`, which a whole state would report as a read.
    return list.__getitem__(obj, slice(start, None)) if isinstance(obj, list) else []


def _only_added(scope: Scope, place: Place, location: str | None) -> bool:
    """Say whether a list is held only for the sake of the items that this line appended."""
    return place.holders == {scope: [(place.path, location)]}
