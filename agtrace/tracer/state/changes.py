"""Compares two snapshots of one object, to find the keys that were changed in place."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import orjson

from agtrace.events import Path
from agtrace.values.stretch import Text, added_items
from agtrace.values.tags import TAG

LONG_LIST = 200
"""From this length on, an appended item is recorded alone instead of with its whole list."""

_ABSENT: Any = object()


class Change(NamedTuple):
    path: Path
    text: Text | None
    """The new value, or None where the key was deleted."""
    existed: bool = True


def changes_between(
    old: Text, new: Text, path: Path, assigned: Container[Path] = (), length: int | None = None
) -> Iterator[Change]:
    """Like `changes`, for encoded values. A list of a known `length` that grew is not decoded."""
    if length and (added := added_items(old, new)):
        items = orjson.loads(added)
        yield from _appended(items, length - len(items), path) or [Change(path, new)]
    else:
        yield from changes(orjson.loads(bytes(old)), orjson.loads(bytes(new)), path, assigned)


def changes(old: Any, new: Any, path: Path, assigned: Container[Path] = ()) -> Iterator[Change]:
    """Yield the narrowest changes that turn one tree into the other.

    A list at a path that the code has `assigned` to is a new list, however like the old it is.
    """
    if old is _ABSENT:
        yield Change(path, orjson.dumps(new), existed=False)
    elif new is _ABSENT:
        yield Change(path, None)
    elif (before := _fields(old)) is not None and _kind(old) == _kind(new):
        after = _fields(new) or {}
        for key in before | after:
            sides = before.get(key, _ABSENT), after.get(key, _ABSENT)
            yield from changes(*sides, (*path, key), assigned)
    elif type(old) is list and type(new) is list and (path not in assigned or len(old) != len(new)):
        yield from _list_changes(old, new, path)
    elif old != new or type(old) is not type(new):
        yield Change(path, orjson.dumps(new))


def _list_changes(old: list[Any], new: list[Any], path: Path) -> Iterator[Change]:
    if len(new) > len(old) >= LONG_LIST and new[: len(old)] == old:
        yield from _appended(new[len(old) :], len(old), path)
    elif len(old) != len(new):
        yield Change(path, orjson.dumps(new))
    else:
        differing = [at for at in range(len(old)) if old[at] != new[at]]
        if len(differing) > 1 and any(new[at] in old for at in differing[:8]):
            # Items moved, so an index no longer names the same one.
            yield Change(path, orjson.dumps(new))
        else:
            for at in differing:
                yield from changes(old[at], new[at], (*path, at))


def _appended(items: list[Any], length: int, path: Path) -> list[Change]:
    """Return a change for each item that was added to a list of this length, if that is long."""
    added = enumerate(items, length) if length >= LONG_LIST else ()
    return [Change((*path, at), orjson.dumps(item), existed=False) for at, item in added]


def _fields(tree: Any) -> dict[str, Any] | None:
    if type(tree) is not dict:
        return None
    if TAG not in tree:
        return tree
    return _fields(tree["value"]) if tree[TAG] in ("model", "object", "subclass") else None


def _kind(tree: Any) -> Any:
    return _fields(tree) is not None and (tree.get(TAG), TAG in tree and tree.get("class"))
