"""Compares two snapshots of one object, to find the keys that were changed in place."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from agtrace.events import Path
from agtrace.values.tags import TAG

LONG_LIST = 200
"""From this length on, an appended item is recorded alone instead of with its whole list."""

_ABSENT: Any = object()


class Change(NamedTuple):
    path: Path
    value: Any
    existed: bool = True
    deleted: bool = False


def changes(old: Any, new: Any, path: Path, assigned: Container[Path] = ()) -> Iterator[Change]:
    """Yield the narrowest changes that turn one tree into the other.

    A list at a path that the code has `assigned` to is a new list, however like the old it is.
    """
    if old is _ABSENT:
        yield Change(path, new, existed=False)
    elif new is _ABSENT:
        yield Change(path, None, deleted=True)
    elif (before := _fields(old)) is not None and _kind(old) == _kind(new):
        after = _fields(new) or {}
        for key in before | after:
            sides = before.get(key, _ABSENT), after.get(key, _ABSENT)
            yield from changes(*sides, (*path, key), assigned)
    elif type(old) is list and type(new) is list and (path not in assigned or len(old) != len(new)):
        yield from _list_changes(old, new, path)
    elif old != new or type(old) is not type(new):
        yield Change(path, new)


def _list_changes(old: list[Any], new: list[Any], path: Path) -> Iterator[Change]:
    if len(new) > len(old) >= LONG_LIST and new[: len(old)] == old:
        for at in range(len(old), len(new)):
            yield Change((*path, at), new[at], existed=False)
    elif len(old) != len(new):
        yield Change(path, new)
    else:
        differing = [at for at in range(len(old)) if old[at] != new[at]]
        if len(differing) > 1 and any(new[at] in old for at in differing[:8]):
            yield Change(path, new)  # items moved, so an index no longer names the same one
        else:
            for at in differing:
                yield from changes(old[at], new[at], (*path, at))


def _fields(tree: Any) -> dict[str, Any] | None:
    if type(tree) is not dict:
        return None
    if TAG not in tree:
        return tree
    return _fields(tree["value"]) if tree[TAG] in ("model", "object", "subclass") else None


def _kind(tree: Any) -> Any:
    return _fields(tree) is not None and (tree.get(TAG), TAG in tree and tree.get("class"))
