"""What happens when the program reads or writes a key of a watched object."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from types import FrameType
from typing import Any

from agtrace import usercode
from agtrace.events import Via
from agtrace.tracer.run import lock
from agtrace.tracer.scope import MOST_HELD, Scope, shield
from agtrace.tracer.state.changes import LONG_LIST
from agtrace.tracer.state.long_lists import LongList
from agtrace.tracer.state.parts import path_part
from agtrace.tracer.state.place import IMMUTABLE, Place, places
from agtrace.tracer.state.sites import INDIRECT, Site, Use, site_at
from agtrace.tracer.strands import running
from agtrace.values.encode import STAND_INS, encode
from agtrace.values.pieces import LARGE
from agtrace.values.stretch import Text

ABSENT: Any = object()

watchers: list[Callable[[Place], Any]] = []
"""Each returns the object that reports a place's accesses, or None for a type it does not know."""


def read(
    place: Place,
    key: Any,
    fetch: Callable[[], Any],
    frame: FrameType,
    how: str = "[]",
    hands_out: bool = True,
) -> Any:
    """Return the value at a key, or `ABSENT`, for the code that runs in `frame`."""
    scope = _scope(place)
    if scope is None:
        return fetch()
    with lock:
        if key in place.children:
            with shield(scope):
                _stop_comparing(scope, place, key)
        value = fetch()
        try:
            if value is ABSENT and not usercode.is_users_frame(frame):
                return value  # a library probing for keys of its own
            site = _site(frame, how) if hands_out else None
            if site and (handed := _unread(scope, place, key, value, site.use)) is not ABSENT:
                return handed
            _catch_up(scope, place)
        except Exception as error:
            scope.gap(error)
            return value
        if scope.run.replaying:  # it may have waited for its turn
            value = fetch()
        try:
            return _record_read(scope, place, key, value, site)
        except Exception as error:
            scope.gap(error)
            return value


def read_whole(place: Place, hands_out: bool) -> None:
    """Record that all of an object is read. With `hands_out`, its parts leave as they are."""
    if (scope := _scope(place)) is None:
        return
    with lock:
        try:
            if not _just_read_whole(scope, place):
                _catch_up(scope, place)
                _settle_all(scope, place)
                value = encode(place.obj) if place.path else None
                seq = place.state.read(scope, place.path, value, usercode.here())
                scope.strand().whole_read = id(place), seq
            if hands_out:
                _hold_parts(scope, place)
        except Exception as error:
            scope.gap(error)


def _just_read_whole(scope: Scope, place: Place) -> bool:
    strand = scope.strand()
    return strand.whole_read == (id(place), strand.last)


def _hold_parts(scope: Scope, place: Place) -> None:
    """Hold only the values that can change, so that later writes need no look at the rest."""
    location = usercode.here()
    if isinstance(place.obj, dict):
        parts = [pair for pair in dict.items(place.obj) if type(pair[1]) not in IMMUTABLE]
        if len(parts) <= MOST_HELD // 2:
            for key, value in parts:
                place.child(key, value).hold(scope, location)
            return
    place.hold(scope, location)


def write(place: Place, key: Any, fetch: Callable[[], Any], change: Callable[[], Any]) -> Any:
    """Make a change to one key, and record what the key holds afterwards."""
    scope = _scope(place)
    if scope is None:
        result = change()
        if covering := place.outermost():
            covering.refresh()
        return result
    with lock:
        before = fetch()
        with shield(scope):
            # `state[key] += items` changes a list in place and then assigns it: that is one write.
            _catch_up(scope, place, skip=place.children.get(key))
            before = fetch()
        result = change()
        with shield(scope):
            _record_write(scope, place, key, before, fetch())
        return result


@contextmanager
def atomically() -> Iterator[None]:
    """Keep the accesses of one operation together, as `setdefault` is on a real dict."""
    with lock:
        before, running.atomic = running.atomic, True
        try:
            yield
        finally:
            running.atomic = before


def unwrap(value: Any) -> Any:
    """Return the real object behind a stand-in, which is what state should hold."""
    reveal = STAND_INS.get(type(value))
    return reveal(value) if reveal and isinstance(value, dict) else value


def watcher_for(place: Place) -> Any:
    """Return what reports a place's accesses: the object itself, a stand-in, or None."""
    if place.stand_in is None:
        place.stand_in = next((w for make in watchers if (w := make(place)) is not None), None)
    return place.stand_in


class _Changer:
    """Takes a collection's place for one call, as in `state["log"].append(line)`."""

    __slots__ = ("_place",)

    def __init__(self, place: Place) -> None:
        self._place = place

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._place.obj, name)
        return lambda *args, **kwargs: change_whole(self._place, method, args, kwargs)


class _Indexer:
    """Takes a long list's place for one look-up, as in `state["log"][n]`."""

    __slots__ = ("_items", "_long")

    def __init__(self, items: list[Any], long: LongList) -> None:
        self._items, self._long = items, long

    def __getitem__(self, index: Any) -> Any:
        with lock:
            taken = self._items[index]
            self._long.lend(index, len(self._items))
            return taken


def change_whole(
    place: Place, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call a method that changes a list or a set, and record the result."""
    scope = _scope(place)
    if scope is None:
        return method(*args, **kwargs)
    if method.__name__ in ("extend", "update"):  # an iterator may run traced code, or block
        args = tuple(list(arg) if isinstance(arg, Iterator) else arg for arg in args)
    with lock:
        with shield(scope):
            _catch_up(scope, place, skip=place if _can_grow_blindly(scope, place, method) else None)
        length = len(place.obj)
        result = method(*args, **kwargs)
        with shield(scope):
            _record_change(scope, place, method.__name__, length)
        return result


def _can_grow_blindly(scope: Scope, place: Place, method: Callable[..., Any]) -> bool:
    """A long list that nobody else holds is not compared for the sake of one more item."""
    if not place.long or method.__name__ not in ("append", "extend"):
        return False
    alone = place.holders.keys() <= {scope}
    return alone and place.long.length == len(place.obj) >= LONG_LIST


def _record_change(scope: Scope, place: Place, method: str, length: int) -> None:
    location, obj, state = usercode.here(), place.obj, place.state
    grew = method in ("append", "extend", "add")
    covering = place.outermost()
    if grew and covering is place and place.long and place.seen is place.long.text:
        place.seen = place.long.extend(obj)
    elif covering:
        covering.refresh()
    if grew and isinstance(obj, list) and length >= LONG_LIST:
        for at, item in enumerate(list.__getitem__(obj, slice(length, None)), length):
            state.write(scope, (*place.path, at), encode(item), location, "append", existed=False)
        if length == LONG_LIST and _only_added(scope, place, location):
            place.settle(scope)
            place.let_go(scope.run)
    else:
        via: Via = "append" if grew else "clear" if method == "clear" else "diff"
        text = place.seen if covering is place else place.text()
        state.write(scope, place.path, text, location, via)
        if isinstance(obj, list) and any(type(item) not in IMMUTABLE for item in obj[length:]):
            place.hold(scope, location)  # the caller may go on to change what it added
    place.note_change(scope)


def _only_added(scope: Scope, place: Place, location: str | None) -> bool:
    """Say whether a list is held only for the sake of the items that this line appended."""
    return place.holders == {scope: [(place.path, location)]}


def _scope(place: Place) -> Scope | None:
    return None if place.detached else place.state.scope()


def _site(frame: FrameType, how: str) -> Site:
    # Libraries get real objects only: some look at exact types.
    if not usercode.is_users_file(frame.f_code.co_filename):
        return INDIRECT
    return site_at(frame, how)


def _unread(scope: Scope, place: Place, key: Any, value: Any, use: Use) -> Any:
    """Return what to hand out where the program only passes through a key, else `ABSENT`."""
    if value is ABSENT or type(value) in IMMUTABLE or use in (Use.INDIRECT, Use.OTHER):
        return ABSENT
    place.state.enter(scope)
    child = place.child(key, value)
    if use is Use.BLIND_CHANGE and type(value) in (list, set):
        return _Changer(child)
    watcher = watcher_for(child)
    if watcher is None or (use is Use.BIND and child.keeps_identity and watcher is not value):
        return ABSENT
    return watcher


def _record_read(scope: Scope, place: Place, key: Any, value: Any, site: Site | None) -> Any:
    use = site.use if site else None
    state, path, location = place.state, (*place.path, path_part(key)), usercode.here()
    if value is ABSENT:
        state.read(scope, path, None, location, missing=True)
        return value
    part_of_whole = use is Use.INDIRECT and _just_read_whole(scope, place)
    if type(value) in IMMUTABLE:
        if not part_of_whole:
            state.read(scope, path, encode(value), location)
        return value
    child = place.child(key, value)
    _settle_all(scope, child)
    text = child.seen if child.seen and child.outermost() is child else child.text()
    if not part_of_whole:
        state.read(scope, path, text, location, live=use is not None)
    if site is None:
        return value
    if child.long and (site.indexes or site.reach is not None):
        child.hold(scope, location, text, opens=False)
        child.long.lend_tail(site.reach or 0)
        return value if site.reach is not None else _Indexer(value, child.long)
    watcher = watcher_for(child)
    if watcher is value or (watcher is not None and use is Use.OTHER and not child.keeps_identity):
        return watcher
    child.hold(scope, location, text)
    return value if child.twin is None or use is Use.INDIRECT else child.twin


def _record_write(scope: Scope, place: Place, key: Any, before: Any, after: Any) -> None:
    path, location = (*place.path, path_part(key)), usercode.here()
    if after is not before and (old := place.children.get(key)) and old.outermost() is old:
        old.settle(scope, absent=scope not in old.holders)
    child = None
    text: Text | None
    if after is ABSENT or type(after) in IMMUTABLE:
        place.forget(key)
        text = None if after is ABSENT else encode(after)
    else:
        child = _adopt(place, key, after, is_new=after is not before)
        text = child.text()
    place.state.write(scope, path, text, location, existed=before is not ABSENT)
    if covering := place.outermost():
        covering.refresh()
    if child:
        if after is before and child.long:  # as after `+=`, which gives the program no item
            child.seen = child.seen and text
        elif after is before:
            for part in child.subtree():
                part.refresh()
        child.hold(scope, location, text, opens=after is not before or not child.long)


def _adopt(place: Place, key: Any, value: Any, is_new: bool) -> Place:
    """Return the place of a value that has just been assigned."""
    elsewhere = places.find(value)
    child = place.child(key, value)
    if elsewhere and elsewhere is not child:
        child.twin = elsewhere.twin if elsewhere.keeps_identity else elsewhere.stand_in
    if is_new:
        child.keeps_identity = child.stand_in is None
    return child


def _catch_up(scope: Scope, place: Place, skip: Place | None = None) -> None:
    """Record the changes in place that came before an access, and wait for its turn."""
    place.state.enter(scope)
    covering = place.outermost()
    if covering and covering is not skip:
        covering.settle(scope, absent=_is_bystander(scope, covering))
    for held in list(islice(reversed(scope.held), 2)):
        if held is not skip and held is not covering and len(held.seen or b"") < LARGE:
            held.settle(scope)
    scope.run.source.wait(scope.strand())


def _stop_comparing(scope: Scope, place: Place, key: Any) -> None:
    """Let go of a large part that has no other name, so that filling it stays linear."""
    child = place.children.get(key)
    if child and len(child.seen or b"") > LARGE and child.watched and not place.is_aliased(key):
        child.settle(scope, absent=_is_bystander(scope, child))
        child.let_go(scope.run)
    elif child and child.long and child.long.is_open and child.is_out_of_reach():
        child.settle(scope, absent=_is_bystander(scope, child))


def _settle_all(scope: Scope, place: Place) -> None:
    for part in place.subtree():
        if part.seen is not None and part.outermost() is part:
            part.settle(scope, absent=_is_bystander(scope, part))
    scope.run.source.wait(scope.strand())


def _is_bystander(scope: Scope, place: Place) -> bool:
    return scope not in place.holders and not _is_exposed(scope, place)


def _is_exposed(scope: Scope, place: Place) -> bool:
    return place in scope.run.exposed
