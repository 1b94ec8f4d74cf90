"""Paths into a state: how a key is spelled, what a path leads to, and where an object lies."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import orjson

from agtrace.events import Path
from agtrace.values.classes import attributes
from agtrace.values.encode import encode
from agtrace.values.tags import plain

if TYPE_CHECKING:
    from agtrace.tracer.state.place import Place

_DEPTH = 2
_WIDEST = 1000


def path_part(key: Any) -> str | int:
    if type(key) is str and key.isascii():
        return key
    if type(key) is int and abs(key) < 2**63:
        return key
    text = str.__str__(key) if isinstance(key, str) else str(plain(orjson.loads(encode(key))))
    return text.encode(errors="backslashreplace").decode()


def odd_key(root: Any, path: Path) -> Any:
    """Return the key that was just added at a path, if the path only spells it. Else None."""
    try:
        parent = part_at(root, path[:-1])
    except (LookupError, TypeError):
        return None
    key = next(reversed(dict.keys(parent)), None) if isinstance(parent, dict) else None
    return key if type(key) not in (str, int) and path_part(key) == path[-1] else None


def part_at(root: Any, path: Iterable[str | int]) -> Any:
    """Return what a path leads to. Raises `LookupError` if it leads nowhere."""
    for step in path:
        if isinstance(root, list):  # a whole state's stand-in would report the look
            root = list.__getitem__(root, step)  # type: ignore[index]
        else:
            root = _fields(root)[real_key(root, step)]
    return root


def real_key(parent: Any, step: str | int) -> Any:
    """Return the key that one step of a path spells."""
    if not isinstance(parent, dict) or dict.__contains__(parent, step):
        return step
    return next((key for key in dict.keys(parent) if path_part(key) == step), step)


def path_to(wanted: Any, root: Any, near: Path) -> Path | None:
    """Return the path of an object that lies at or just below `near`."""
    try:
        level = [(near, part_at(root, near))]
    except (LookupError, TypeError):
        return None
    for _ in range(_DEPTH + 1):
        if (found := next((path for path, part in level if part is wanted), None)) is not None:
            return found
        level = [child for path, part in level for child in _children(path, part)][-_WIDEST:]
    return None


def place_of(place: "Place", path: Path) -> "Place":
    """Return the place of what a path leads to, or of the list that it lies in."""
    for step in path:
        if isinstance(place.obj, list):
            break
        place = place.child(real_key(place.obj, step), part_at(place.obj, [step]))
    return place


def _fields(obj: Any) -> dict[Any, Any]:
    return obj if isinstance(obj, dict) else attributes(obj)


def _children(path: Path, part: Any) -> Iterator[tuple[Path, Any]]:
    if type(part) is list:
        start = max(0, len(part) - _WIDEST)
        yield from (((*path, at), item) for at, item in enumerate(part[start:], start))
    elif type(part) is dict and len(part) <= _WIDEST:
        yield from (((*path, path_part(key)), item) for key, item in part.items())
