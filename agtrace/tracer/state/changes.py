"""Compares two snapshots of one object, to find the keys that were changed in place.

They are opened a level at a time, and only where their bytes differ.
"""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from agtrace.events import Path
from agtrace.values.stretch import Edit, Stretch, Text, fields_of, items_of
from agtrace.values.tags import TAG

LONG_LIST = 200
"""From this length on, an added item is recorded alone instead of with its whole list or set."""

_WITH_FIELDS = ("model", "object", "subclass")


class Change(NamedTuple):
    path: Path
    text: Text | None
    """The new value, or None where the key was deleted."""
    existed: bool = True


def is_long_set(value: Any) -> bool:
    return type(value) is set and len(value) >= LONG_LIST


def changes(
    old: Text, new: Text, path: Path, assigned: Container[Path] = (), length: int = 0
) -> Iterator[Change]:
    """Yield the narrowest changes that turn one encoded value into the other.

    A list at a path that the code has `assigned` to is a new list, however like the old it is.
    `length` is that of `new`, where that is a long list.
    """
    if isinstance(old, Stretch) and isinstance(new, Stretch) and old.tape is new.tape:
        added = items_of(b"[" + new.tape[old.end + (old.end > 1) : new.end] + b"]")
        yield from _appended(added, length - len(added), path) or [Change(path, new)]
    elif edit := _edit_between(old, new):
        before, after = items_of(b"[%b]" % edit.before), items_of(b"[%b]" % edit.after)
        yield from _replaced(before, after, edit.first, new, path, assigned)
    else:
        yield from _changes(Raw(bytes(old)), Raw(bytes(new)), path, assigned)


def _changes(
    old: Raw | None, new: Raw | None, path: Path, assigned: Container[Path]
) -> Iterator[Change]:
    if old is None or new is None:
        yield Change(path, None if new is None else bytes(new), existed=old is not None)
        return
    (kind, before), (new_kind, after) = _opened(old), _opened(new)
    if kind is None or kind != new_kind:
        yield Change(path, bytes(new))
    elif kind is not list:
        for key in before | after:
            if before.get(key) != after.get(key):
                yield from _changes(before.get(key), after.get(key), (*path, key), assigned)
    elif len(before) != len(after):
        grew = len(after) > len(before) and after[: len(before)] == before
        added = _appended(after[len(before) :], len(before), path) if grew else []
        yield from added or [Change(path, bytes(new))]
    else:
        yield from _replaced(before, after, 0, new, path, assigned)


def _edit_between(old: Text, new: Text) -> Edit | None:
    """Return the edit that made one long list of the other, if nothing else happened."""
    if isinstance(old, Stretch) and isinstance(new, Stretch) and (edit := new.tape.edit):
        same_rest = new.end - old.end == len(edit.after) - len(edit.before)
        return (
            edit if edit.source() is old.tape and old.end == len(old.tape) and same_rest else None
        )
    return None


def _replaced(
    before: list[Raw],
    after: list[Raw],
    first: int,
    whole: Text | Raw,
    path: Path,
    assigned: Container[Path],
) -> Iterator[Change]:
    """Yield the changes to as many items of a list as it had, from the index `first` on."""
    differing = [at for at in range(len(before)) if before[at] != after[at]]
    # Once items have moved, an index no longer names the same one.
    moved = len(differing) > 1 and any(after[at] in before for at in differing[:8])
    if moved or path in assigned:
        yield Change(path, bytes(whole))
    else:
        for at in differing:
            yield from _changes(before[at], after[at], (*path, first + at), ())


def _appended(items: list[Raw], length: int, path: Path) -> list[Change]:
    """Return a change for each item that was added to a list of this length, if that is long."""
    added = enumerate(items, length) if length >= LONG_LIST else ()
    return [Change((*path, at), bytes(item), existed=False) for at, item in added]


def _opened(text: Raw) -> tuple[Any, Any]:
    """Return what kind of value this is, and its items or fields. None for one that has neither."""
    first = memoryview(text)[0]
    if first != ord("{"):
        return (list, items_of(text)) if first == ord("[") else (None, None)
    fields = fields_of(text)
    if TAG not in fields:
        return dict, fields
    tag = msgspec.json.decode(fields[TAG])
    kind, inner = _opened(fields["value"]) if tag in _WITH_FIELDS else (None, None)
    return (None, None) if kind in (None, list) else ((tag, fields.get("class")), inner)
