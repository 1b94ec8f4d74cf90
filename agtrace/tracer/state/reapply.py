"""Makes a recorded write again, for a tool whose body a replay does not run."""

from collections import deque
from typing import Any

from agtrace.events import Write
from agtrace.tracer.scope import Scope
from agtrace.tracer.state.place import path_part
from agtrace.tracer.state.tracked import Tracked
from agtrace.values.encode import encode, inspection


def reapply(scope: Scope, state: Tracked, write: Write, value: Any) -> None:
    """Give the key that `write` names this value, and record that as it was recorded before."""
    inspection.active = True
    try:
        _change(state.root.obj, write, value)
    finally:
        inspection.active = False
    text = None if write.deleted else encode(value)
    state.write(scope, write.path, text, write.location, write.via, write.replaces is not None)
    for place in state.root.subtree():
        place.refresh()


def _change(parent: Any, write: Write, value: Any) -> None:
    if not write.path:
        _refill(parent, value)
        return
    for part in write.path[:-1]:
        parent = _get(parent, part)
    key = _key(parent, write.path[-1])
    keyed = isinstance(parent, dict | list)
    if write.deleted:
        parent.__delitem__(key) if keyed else delattr(parent, key)
    elif isinstance(parent, list) and key == len(parent):
        parent.append(value)
    elif write.via != "set" and write.replaces and _refill(_get(parent, key), value):
        pass  # it was changed in place, so other names for it must see the change
    elif keyed:
        parent[key] = value
    else:
        setattr(parent, key, value)


def _get(parent: Any, part: Any) -> Any:
    return parent[_key(parent, part)] if isinstance(parent, dict | list) else getattr(parent, part)


def _key(parent: Any, part: Any) -> Any:
    """Return the real key that a part of a path spells."""
    if not isinstance(parent, dict) or part in parent:
        return part
    return next((key for key in parent if path_part(key) == part), part)


def _refill(collection: Any, content: Any) -> bool:
    for base in (list, dict, set, deque, bytearray):
        if isinstance(collection, base) and isinstance(content, base):
            owner: Any = list if base is list else type(collection)
            owner.clear(collection)
            (owner.update if base in (dict, set) else owner.extend)(collection, content)
            return True
    return False
