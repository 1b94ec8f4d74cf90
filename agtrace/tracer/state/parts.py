"""Finds where in a state an object lies, so that a replay can hand back that very object."""

from collections.abc import Iterable, Iterator
from typing import Any

from agtrace.events import Path
from agtrace.tracer.state.place import Place, path_part
from agtrace.values.classes import attributes

_DEPTH = 2
_WIDEST = 1000


def part_at(root: Any, path: Iterable[str | int]) -> Any:
    """Return what a path leads to. Raises `LookupError` if it leads nowhere."""
    for step in path:
        parts: Any = root if isinstance(root, list) else _fields(root)
        root = parts[real_key(root, step)]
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


def place_of(place: Place, path: Path) -> Place:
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
