"""Lets orjson write a value as it is, once a look at its types has shown that to be safe.

orjson would flatten a tuple, write `nan` as null, and hang on a list that holds another many times
over. The look goes a level at a time, so that the collector's `get_referents` does most of it.
"""

from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from gc import get_referents
from typing import Any

import orjson
from stringzilla import count

from agtrace.values.classes import inspection
from agtrace.values.tags import TAG, tagged
from agtrace.values.unfold import STAND_INS, Node, Verbatim, is_only_data, unfolder

MAX_NODES = 2_000_000
MAX_DEPTH = 60

Makeup = tuple[Any, list[Any], list[Any], int]
"""A value, all that holds its parts, what those held, and how deep `_opened` must go in it."""
Unfold = Callable[[Any], Node]

_EXACT = frozenset({str, int, bool, type(None)})
_LEAVES = _EXACT | {float}
_only_exact = (_EXACT | {dict, list}).issuperset
_LEVELS = range(1, MAX_DEPTH // 2 + 1)  # an object is two levels of JSON
_TAG_KEY = f'"{TAG}"'.encode()
_WIDE, _TOO_WIDE_AT_ONCE = 12, 64
_OURS_TO_WRITE = (
    orjson.OPT_PASSTHROUGH_DATACLASS
    | orjson.OPT_PASSTHROUGH_DATETIME
    | orjson.OPT_PASSTHROUGH_SUBCLASS
)


def written_directly(value: Any, makeups: list[Makeup] | None) -> bytes | None:
    """Return a value as tagged JSON, or None if it needs more care. Add its makeup to `makeups`."""
    holders: list[Any] = []
    held: list[Any] = []
    objects: list[Any] = []
    nodes: dict[int, Node] = {}
    level, flattened_at = [value], 0
    try:
        for depth in _LEVELS:
            if len(level) > _WIDE and _only_exact(map(type, level)):
                containers = level  # the rest have no referents
            else:
                containers = []
                for part in level:
                    kind: type = type(part)
                    if kind in _EXACT:
                        continue
                    if kind is dict or kind is list:
                        containers.append(part)
                    elif kind is float:
                        if part - part:  # it is not finite
                            return None
                    else:
                        unfold, flattened, may_be_kept = _treatment(kind)
                        if unfold is None or kind in STAND_INS:
                            return None
                        if flattened:
                            flattened_at = depth
                        if not may_be_kept:  # a file that the program drops must close at once
                            makeups = None
                        if (node := nodes.get(id(part))) is None:
                            node = nodes[id(part)] = unfold(part)
                        elif not flattened and type(node["value"]) not in _LEAVES:
                            return None  # an object that is met twice may be part of a cycle
                        objects.append(part)
                        level += node.values()
            if not containers:
                break
            wide = len(containers) > _TOO_WIDE_AT_ONCE
            level = _referents(containers, len(held)) if wide else get_referents(*containers)
            holders += containers
            held += level
        else:
            return None
        if objects:
            text = _written(value, lambda part: nodes[id(part)], flattened_at)
        else:
            text = orjson.dumps(value)
    except (TypeError, LookupError, RuntimeError):
        return None  # a huge integer, a lone surrogate, a key that is no text, or another thread
    if count(text, _TAG_KEY) != len(objects):
        return None
    if makeups is not None:
        if objects:  # whose fields are in a dict that they refer to
            objects += get_referents(*objects)
            holders += objects
            held += get_referents(*objects)
        makeups.append((value, holders, held, flattened_at))
    return text


def is_unchanged(makeup: Makeup, text: object) -> bool:
    """Say quickly that a value is still as it was written. False proves nothing."""
    value, holders, held, flattened_at = makeup
    was_active, inspection.active = inspection.active, True
    try:
        # The same parts make it safe to write again. Only that tells 1 from True, and shows keys.
        return get_referents(*holders) == held and _written(value, _unfold, flattened_at) == text
    except Exception:  # something new is in it, with a strange `==`
        return False
    finally:
        inspection.active = was_active


def _written(value: Any, unfold: Unfold, flattened_at: int) -> bytes:
    tree = _opened(value, unfold, flattened_at) if flattened_at else value
    return orjson.dumps(tree, unfold, _OURS_TO_WRITE)


def _opened(part: Any, unfold: Unfold, levels: int) -> Any:
    """Return a copy of a value's first levels with their objects unfolded."""
    kind = type(part)
    if kind is list or kind is dict:
        if not (levels := levels - 1):
            return part
        if kind is list:
            return [it if type(it) in _LEAVES else _opened(it, unfold, levels) for it in part]
    fields = part.copy() if kind is dict else unfold(part).copy()
    for key, item in fields.items():
        if type(item) not in _LEAVES:
            fields[key] = _opened(item, unfold, levels)
    return fields


def _referents(containers: list[Any], seen: int) -> list[Any]:
    found: list[Any] = []
    for at in range(0, len(containers), _TOO_WIDE_AT_ONCE):
        found += get_referents(*containers[at : at + _TOO_WIDE_AT_ONCE])
        if seen + len(found) > MAX_NODES:
            raise RuntimeError("too large")
    return found


def _unfold(part: Any) -> Node:
    kind: type = type(part)
    unfold = _treatment(kind)[0]
    assert unfold
    return unfold(part)


@lru_cache(maxsize=1024)
def _treatment(kind: Any) -> tuple[Unfold | None, bool, bool]:
    """Return what unfolds such an object, whether orjson would flatten it, and if it is data."""
    if kind is Verbatim or issubclass(kind, BaseException):
        return None, False, False
    flattened = issubclass(kind, tuple | Enum) or kind.__name__ in ("UUID", "Fragment")
    unfold = _set_of_leaves if kind is set or kind is frozenset else unfolder(kind)
    return unfold, flattened, is_only_data(kind)


def _set_of_leaves(items: set[Any]) -> Node:
    if not _EXACT.issuperset(map(type, items)):
        raise TypeError("its order depends on how its items are written")
    return tagged(type(items).__name__, sorted(items, key=orjson.dumps))
