"""Makes a recorded write again, for a tool whose body a replay does not run."""

from collections import deque
from contextlib import suppress
from typing import Any

from agtrace.events import Path, Write
from agtrace.tracer.scope import Scope
from agtrace.tracer.state.access import watcher_for
from agtrace.tracer.state.parts import part_at, place_of, real_key
from agtrace.tracer.state.place import IMMUTABLE
from agtrace.tracer.state.tracked import Tracked
from agtrace.values.classes import inspecting
from agtrace.values.encode import encode


def reapply(scope: Scope, state: Tracked, write: Write, value: Any, key: Any) -> None:
    """Give the key that `write` names this value, and record that as it was recorded before."""
    with inspecting():
        _change(state.root.obj, write, value, key)
    text = None if write.deleted else encode(value, state.root.refer)
    state.write(scope, write.path, text, write.location, write.via, write.replaces is not None)
    for place in state.root.subtree():
        place.refresh()
    if write.via == "set" and not write.deleted:
        retrace(state, write.path[:-1])
        if (
            type(value) not in IMMUTABLE
            and (place := place_of(state.root, write.path)).obj is value
        ):
            place.keeps_identity = True


def retrace(state: Tracked, path: Path) -> None:
    """Start watching each object along a path, as the tool's own look-ups did."""
    with suppress(LookupError):
        for depth in range(1, len(path) + 1 if state.root.watched else 0):
            if type(part_at(state.root.obj, path[:depth])) not in IMMUTABLE:
                watcher_for(place_of(state.root, path[:depth]))


def _change(parent: Any, write: Write, value: Any, key: Any) -> None:
    if not write.path:
        _refill(parent, value)
        return
    parent = part_at(parent, write.path[:-1])
    key = real_key(parent, write.path[-1]) if key is None else key
    keyed = isinstance(parent, dict | list)
    if write.deleted:
        parent.__delitem__(key) if keyed else delattr(parent, key)
    elif isinstance(parent, set):
        parent.add(value)
    elif isinstance(parent, list) and key == len(parent):
        parent.append(value)
    elif write.via != "set" and write.replaces and _refill(part_at(parent, write.path[-1:]), value):
        pass  # it was changed in place, so other names for it must see the change
    elif keyed:
        parent[key] = value
    else:
        setattr(parent, key, value)


def _refill(collection: Any, content: Any) -> bool:
    for base in (list, dict, set, deque, bytearray):
        if isinstance(collection, base) and isinstance(content, base):
            owner: Any = list if base is list else type(collection)
            owner.clear(collection)
            (owner.update if base in (dict, set) else owner.extend)(collection, content)
            return True
    return False
