"""What an act adds, through a name of its own, to a collection that another act has replaced."""

import sys
from typing import TYPE_CHECKING, Any

from agtrace.events import Discard, Path
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.state.parts import part_at
from agtrace.tracer.state.tracked import Tracked

if TYPE_CHECKING:
    from agtrace.tracer.state.place import Place

_OWN_REFERENCES = 2
"""To a stand-in that the program does not have: its place's, and that of the count."""


class Orphan:
    """A list, set or dict that has left a state.

    A change to it is lost only where the state has a longer copy in its place, or a list with its
    last item. Any other replacement may be a new piece of work, beside which the old one goes on.
    """

    __slots__ = ("_act", "_length", "_obj", "_path", "_seen", "_state")

    def __init__(self, place: "Place", replacer: Scope) -> None:
        self._state, self._path, self._obj = place.state, place.path, place.obj
        self._act, self._length, self._seen = replacer.act, len(place.obj), _members(place.obj)

    def look(self, scope: Scope, location: str | None, absent: bool = False) -> None:
        """Record a gain since the last look. With `absent`, `scope` cannot have made it."""
        if type(self._obj) is not dict and len(self._obj) == self._length:
            return
        newest = self._obj[self._length - 1 : self._length] if type(self._obj) is list else ()
        before, self._seen, self._length = self._seen, _members(self._obj), len(self._obj)
        if absent or self._seen <= before or self._may_know(scope):
            return
        kept = self._now_in_state()
        is_continued = before < kept or not kept.isdisjoint(map(id, newest))
        if is_continued and not self._seen <= kept:
            record_loss(scope, self._state, self._path, self._obj, location)

    def _may_know(self, scope: Scope) -> bool:
        """Say whether this is no act, or the replacer, or one that it may have given the object."""
        caller: Scope | None = scope
        while caller and caller.act != self._act:
            caller = caller.outer
        return scope.act is None or (caller is not None and self._act is not None)

    def _now_in_state(self) -> set[object]:
        try:
            heir = part_at(self._state.root.obj, self._path)
        except (LookupError, TypeError):
            return set()
        return _members(heir) if type(heir) is type(self._obj) else set()


def orphan_of(place: "Place", replacer: Scope) -> Orphan | None:
    """Return what follows an object that is about to be replaced, if another act may have it."""
    if type(place.obj) not in (list, set, dict) or not place.state.follows_aliases:
        return None
    is_named = place.stand_in is not None and sys.getrefcount(place.stand_in) > _OWN_REFERENCES
    is_lent = is_named or any(holder.act != replacer.act for holder in place.holders)
    return Orphan(place, replacer) if is_lent else None


def record_loss(scope: Scope, state: Tracked, path: Path, value: Any, location: str | None) -> None:
    event = Discard(**state.enter(scope).about(path), reason="replaced")
    event.value, event.location = snapshot(value), location
    scope.emit(event)


def _members(collection: Any) -> set[object]:
    """Return identities, which keep nothing alive and call no `==` of the program's."""
    if type(collection) is dict:
        return {(id(key), id(value)) for key, value in list(collection.items())}
    return set(map(id, collection))
