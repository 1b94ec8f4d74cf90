"""One mutable object at one path of a state.

Lists, sets and most other objects are handed out as they are, because a stand-in would change
what the program does. Whoever took one *holds* it, and a snapshot shows later what they changed.
Where places nest, only the outermost snapshot is in use.
"""

import sys
from collections import Counter
from typing import Any

from agtrace.events import Path
from agtrace.tracer.run import Run
from agtrace.tracer.scope import MOST_HELD, Scope
from agtrace.tracer.state.authors import Holders, author_of
from agtrace.tracer.state.changes import changes, is_long_set
from agtrace.tracer.state.due import Due
from agtrace.tracer.state.long_lists import LongList
from agtrace.tracer.state.orphans import Orphan
from agtrace.tracer.state.parts import path_part
from agtrace.tracer.state.registry import Registry
from agtrace.tracer.state.tracked import Tracked
from agtrace.values.encode import encode
from agtrace.values.stretch import Text
from agtrace.values.survey import Refer

IMMUTABLE = frozenset({str, int, float, bool, type(None), bytes, frozenset, complex, range})
are_immutable = IMMUTABLE.issuperset

places: "Registry[Place]" = Registry()
"""The places of watched state, by the identity of the object and of its stand-in."""

_DETACHED: Path = ("(detached)",)
_DEEPEST_ALIAS = 16
_LEFT_BEHIND = 256
_left_behind: dict[int, tuple[object, str]] = {}
"""Objects that a run changed and that outlive its state, such as a shared default list."""


class Place:
    """Finds and records the changes made to one object."""

    __slots__ = (
        "__weakref__",
        "children",
        "holders",
        "keeps_identity",
        "long",
        "obj",
        "orphan",
        "parent",
        "path",
        "reach",
        "seen",
        "stand_in",
        "state",
        "twin",
        "watched",
    )

    def __init__(
        self, state: Tracked, obj: Any, parent: "Place | None" = None, key: Any = ""
    ) -> None:
        self.state = state
        self.obj = obj
        self.parent = parent
        self.path: Path = (*parent.path, path_part(key)) if parent else ()
        self.children: dict[Any, Place] = {}
        self.seen: Text | None = None
        self.long: LongList | None = None
        self.reach: int | None = None
        """Of a list that was taken once, how many last items the taker can get at. None for any."""
        self.holders: Holders = {}
        self.orphan: Orphan | None = None
        self.stand_in: Any = None
        self.twin: Any = None
        """The stand-in that the program already has for this object, from another key."""
        self.watched = False
        """Whether the object reports accesses to its own keys."""
        self.keeps_identity: bool = parent.keeps_identity if parent else False

    def child(self, key: Any, value: Any) -> "Place":
        child = self.children.get(key)
        if child is None or child.obj is not value:
            long = child.long if child and type(value) is list else None
            self.forget(key)
            child = self.children[key] = Place(self.state, value, self, key)
            if long:  # as after `log = log + [item]`, most of its items may be the same
                child.long, long.is_open = long, True
            if self.state.follows_aliases:
                places.put(value, child)
        return child

    def forget(self, key: Any) -> None:
        """Stop following what was at a key. It is no part of the state any more."""
        if child := self.children.pop(key, None):
            for place in child.subtree():
                if places.find(place.obj) is place:
                    del places[id(place.obj)]
                place.seen = place.long = place.parent = None
                place.path = _DETACHED

    @property
    def detached(self) -> bool:
        return self.path is _DETACHED

    def subtree(self) -> list["Place"]:
        """Return this place and all below it, each after its parent."""
        found = [self]
        for place in found:
            if place.children:
                found += place.children.values()
        return found

    def outermost(self) -> "Place | None":
        """Return the place whose snapshot covers this one."""
        found = None
        place: Place | None = self
        while place is not None:
            if place.seen is not None:
                found = place
            place = place.parent
        return found

    def current(self) -> Text:
        """Like `text`, for a place that has just been settled."""
        return self.seen if self.seen and self.outermost() is self else self.text()

    def text(self) -> Text:
        """Return the object's encoding as it is now."""
        if self.long:
            self.long.is_open |= self.outermost() is not self
            closing = self.long.is_open and self.is_out_of_reach()
            return self.long.look(self.obj, closing)
        if type(self.obj) is list or (self.stand_in is self.obj and isinstance(self.obj, list)):
            return self.state.encode_list(self)
        return self.encoded()

    @property
    def refer(self) -> Refer | None:
        return None

    def encoded(self) -> bytes:
        return encode(self.obj)

    def is_out_of_reach(self) -> bool:
        followed = self.state.follows_aliases and self.outermost() is self
        return followed and self.parent is not None and not self.parent.is_aliased(self._key())

    def hold(
        self,
        scope: Scope,
        location: str | None,
        text: Text | None = None,
        opens: bool = True,
        part: Path = (),
    ) -> None:
        """Note that a scope can now change this object unseen. It must be settled already.

        Without `opens`, it is a long list of which the scope can reach only what has been lent.
        `part` leads to what it took, if not all.
        """
        holder = self.outermost()
        if holder is None:
            for place in self.subtree()[1:]:
                place.settle(scope, absent=scope not in place.holders)
            holder, self.seen = self, text or self.text()
        for place in self.subtree() if opens else ():
            place.open()
        taken = holder.holders.setdefault(scope, [])
        if (claim := (self.path + part, location)) not in taken[-8:]:
            taken.append(claim)
        scope.held.pop(holder, None)
        scope.held[holder] = None
        if scope.usage and not (scope.due or scope.call) and self.state.follows_aliases:
            scope.due = Due(scope.usage.code)

    def open(self) -> None:
        """Note that any item of this list may change."""
        self.reach = None
        if self.long:
            self.long.is_open = True

    def release(self, scope: Scope) -> None:
        self.holders.pop(scope, None)
        if not self.holders:
            self.rest(scope.run)

    def let_go(self, run: Run) -> None:
        """Release every holder."""
        for holder in self.holders:
            holder.held.pop(self, None)
        self.holders.clear()
        self.rest(run)

    def rest(self, run: Run) -> None:
        """With no holder left, keep looking only if the program has another name for this."""
        follow = self.state.follows_aliases and not self.detached
        if follow and self.parent and self.parent.is_aliased(self._key()):
            self._expose(run)
            return
        run.exposed.pop(self, None)
        reports = type(self.obj) in (dict, Counter) or self.watched or is_long_set(self.obj)
        if self.seen is not None and (reports or not follow):
            self.seen = None
            for place in self.subtree():
                place.refresh()
            if follow:
                self.survey(run)

    def _expose(self, run: Run) -> None:
        run.exposed[self] = None
        if len(run.exposed) > MOST_HELD:
            del run.exposed[next(place for place in run.exposed if place.parent or place.detached)]

    def survey(self, run: Run) -> dict[str, str]:
        """Start following the parts that have other names. Return those that other runs changed."""
        inherited, fields = {}, self._fields()
        for key in list(fields) if len(self.path) <= _DEEPEST_ALIAS else ():
            if type(fields[key]) in IMMUTABLE:  # a variable for the value would be an alias
                continue
            if self.is_aliased(key):
                child = self.child(key, fields[key])
                child.keeps_identity = True
                child.seen = child.seen or child.text()
                child._expose(run)
                if id(child.obj) in _left_behind:
                    inherited[str(child.path[0])] = _left_behind[id(child.obj)][1]
            elif type(fields[key]) is dict and not are_immutable(map(type, fields[key].values())):
                inherited |= self.child(key, fields[key]).survey(run)
        return inherited

    def is_aliased(self, key: Any) -> bool:
        """Say whether anything but this state refers to the value at a key."""
        if key not in (fields := self._fields()):
            return False
        ours = 2 + isinstance(self.stand_in, dict) + (key in self.children)
        ours += id(fields[key]) in _left_behind
        return sys.getrefcount(fields[key]) > ours

    def refresh(self) -> None:
        """Take the snapshot again, after a change that has been recorded."""
        self.open()
        if self.seen is not None:
            self.seen = self.text()
        self._mirror()

    def _mirror(self) -> None:
        if isinstance(self.stand_in, dict | list):
            self.stand_in._mirror()  # type: ignore[union-attr]

    def settle(self, scope: Scope, absent: bool = False, recorded: Path | None = None) -> None:
        """Record what changed in place, but for the path that is `recorded` already.

        With `absent`, `scope` cannot have done it.
        """
        place = self.outermost() if self.parent else self
        if place is None or place.seen is None:
            scope.run.exposed.pop(self, None)
            if self.orphan and (taken := self.holders.get(scope)) is not None:
                self.orphan.look(scope, taken[-1][1] if taken else scope.location, absent)
            return
        if (text := place.text()) == place.seen:
            place.seen = text
        else:
            place._record(scope, absent, recorded)
        if not place.holders and place in scope.run.exposed:
            place.rest(scope.run)

    def _record(self, scope: Scope, absent: bool, recorded: Path | None) -> None:
        self.state.prepare_for_change(scope)
        assert self.seen is not None
        before, self.seen = self.seen, self.text()
        usages = [holder.usage for holder in self.holders if holder.usage and not self.path]
        assigned = {path for usage in usages for path in usage.assigned}
        length = self.long.length if self.long else 0
        for change in changes(before, self.seen, self.path, assigned, length):
            if recorded and change.path[: len(recorded)] == recorded:
                continue
            author, location, via = author_of(change.path, self.holders, scope, absent)
            if self.path and change.path != self.path and author.usage:
                location = author.usage.key_lines.get(change.path[-1], location)
            strand = None if author is scope or not author.seq else author.home
            self.state.write(
                author, change.path, change.text, location, via, change.existed, strand
            )
            self.note_change(author)
        for place in self.subtree():
            place._mirror()

    def note_change(self, author: Scope) -> None:
        if author.agent and self in author.run.exposed:
            if len(_left_behind) >= _LEFT_BEHIND:
                del _left_behind[next(iter(_left_behind))]
            _left_behind[id(self.obj)] = self.obj, author.run.id

    def _fields(self) -> dict[Any, Any]:
        if isinstance(self.obj, dict):
            return self.obj
        try:
            return object.__getattribute__(self.obj, "__dict__") if self.watched else {}
        except AttributeError:
            return {}

    def _key(self) -> Any:
        assert self.parent
        if self.parent.children.get(self.path[-1]) is self:
            return self.path[-1]
        return next((key for key, child in self.parent.children.items() if child is self), None)


class Whole(Place):
    """The root of a state that cannot report its own changes."""

    __slots__ = ()

    def rest(self, run: Run) -> None:
        """Never stop comparing."""


def watched_root(value: Any) -> Place | None:
    """Return the place of a value that is a whole watched state."""
    place = places.find(value) if id(value) in places else None
    return place if place and not place.path and place.state.is_state else None
