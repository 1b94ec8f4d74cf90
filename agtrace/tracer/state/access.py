"""What happens when the program reads or writes a key of a watched object."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from agtrace import usercode
from agtrace.tracer.run import lock
from agtrace.tracer.scope import MOST_HELD, Scope, shield
from agtrace.tracer.state.changes import is_long_set
from agtrace.tracer.state.collections import Changer, Members
from agtrace.tracer.state.orphans import orphan_of
from agtrace.tracer.state.parts import path_part
from agtrace.tracer.state.place import IMMUTABLE, Place, places
from agtrace.tracer.state.routes import Route, Stop, is_passable
from agtrace.tracer.state.settling import catch_up, scope_of, settle_all, stop_comparing
from agtrace.tracer.state.sites import INDIRECT, Site, Use, site_at
from agtrace.tracer.strands import running
from agtrace.values.encode import encode
from agtrace.values.stretch import Text
from agtrace.values.unfold import STAND_INS

ABSENT: Any = object()
_OWN_FRAMES = 3
"""What records an access, `read` or `write`, and the hook that called that."""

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
    scope = scope_of(place)
    if scope is None:
        return fetch()
    with lock:
        if key in place.children:
            with shield(scope):
                stop_comparing(scope, place, key)
        value = fetch()
        try:
            if value is ABSENT and not usercode.is_users_frame(frame):
                return value  # a library probing for keys of its own
            site = site_of(frame, how) if hands_out else None
            if site and (handed := _unread(scope, place, key, value, site)) is not ABSENT:
                return handed
            catch_up(scope, place)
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
    if (scope := scope_of(place)) is None:
        return
    with lock:
        try:
            if not _just_read_whole(scope, place):
                catch_up(scope, place)
                settle_all(scope, place)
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
    scope = scope_of(place)
    if scope is None:
        result = change()
        if covering := place.outermost():
            covering.refresh()
        if place.orphan and (scope := place.state.scope()):
            with lock, shield(scope):
                place.orphan.look(scope, usercode.here())
        return result
    with lock:
        before = fetch()
        with shield(scope):
            # `state[key] += items` changes a list in place and then assigns it: that is one write.
            catch_up(scope, place, skip=place.children.get(key))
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
    if place.stand_in is None and type(place.obj) not in (list, set, tuple):
        place.stand_in = next((w for make in watchers if (w := make(place)) is not None), None)
    return place.stand_in


def site_of(frame: FrameType, how: str) -> Site:
    # Libraries get real objects only: some look at exact types.
    if not usercode.is_users_file(frame.f_code.co_filename):
        return INDIRECT
    return site_at(frame, how)


def _unread(scope: Scope, place: Place, key: Any, value: Any, site: Site) -> Any:
    """Return what to hand out where the program only passes through a key, else `ABSENT`."""
    use = site.use
    if value is ABSENT or type(value) in IMMUTABLE or use in (Use.INDIRECT, Use.OTHER):
        return ABSENT
    place.state.enter(scope)
    child = place.child(key, value)
    if use is Use.BLIND_CHANGE and type(value) in (list, set):
        return Changer(child)
    if use is Use.MEMBERSHIP and is_long_set(value):
        return Members(child)
    watcher = watcher_for(child)
    # A framework's copy is read whole, and a route only narrows what is compared in it.
    is_followed = place.state.follows_aliases or (child.long and site.reach is None)
    if watcher is None and is_followed and is_passable(value, site):
        child.reach = None
        return Route(Stop(child, value, (), usercode.here(_OWN_FRAMES)))
    if watcher is None or (use is Use.BIND and child.keeps_identity and watcher is not value):
        return ABSENT
    return watcher


def _record_read(scope: Scope, place: Place, key: Any, value: Any, site: Site | None) -> Any:
    use = site.use if site else None
    state, path, location = place.state, (*place.path, path_part(key)), usercode.here(_OWN_FRAMES)
    if value is ABSENT:
        state.read(scope, path, None, location, missing=True)
        return value
    part_of_whole = use is Use.INDIRECT and _just_read_whole(scope, place)
    if type(value) in IMMUTABLE:
        if not part_of_whole:
            state.read(scope, path, encode(value), location)
        return value
    child = place.child(key, value)
    was_taken = child.outermost()
    child.reach = site.reach if site and not was_taken else None
    settle_all(scope, child)
    text = child.current()
    if not part_of_whole:
        state.read(scope, path, text, location, live=use is not None)
    if site is None:
        return value
    if child.long and site.reach is not None:
        child.hold(scope, location, text, opens=False)
        child.long.lend_tail(site.reach)
        return value
    watcher = watcher_for(child)
    if watcher is value or (watcher is not None and use is Use.OTHER and not child.keeps_identity):
        return watcher
    child.hold(scope, location, text)
    child.reach = None if was_taken else site.reach
    return value if child.twin is None or use is Use.INDIRECT else child.twin


def _record_write(scope: Scope, place: Place, key: Any, before: Any, after: Any) -> None:
    path, location = (*place.path, path_part(key)), usercode.here(_OWN_FRAMES)
    if after is not before and (old := place.children.get(key)):
        if old.outermost() is old:
            old.settle(scope, absent=scope not in old.holders)
        old.orphan = orphan_of(old, scope)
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
