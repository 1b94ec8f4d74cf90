"""Takes a snapshot of any value, within a budget and without ever raising.

Most values are checked a level at a time, and written by orjson as they are. Those that orjson
would flatten or hang on, such as tuples and cycles, take a walk in Python.
"""

from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from gc import get_referents
from math import isfinite
from typing import Any

import orjson
from stringzilla import count

from agtrace.values.classes import inspection
from agtrace.values.tags import TAG, tagged
from agtrace.values.unfold import Node, unfolder

MAX_NODES = 2_000_000
MAX_DEPTH = 60

STAND_INS: dict[type, Callable[[Any], Any]] = {}
"""For a type that is recorded as something else, the function that returns that."""

_EXACT = frozenset({str, int, bool, type(None)})
_only_exact = (_EXACT | {dict, list}).issuperset
_LEVELS = range(MAX_DEPTH // 2)  # an object is two levels of JSON
_TAG_KEY = f'"{TAG}"'.encode()
_WIDE, _TOO_WIDE_AT_ONCE = 12, 512
_OURS_TO_WRITE = (
    orjson.OPT_PASSTHROUGH_DATACLASS
    | orjson.OPT_PASSTHROUGH_DATETIME
    | orjson.OPT_PASSTHROUGH_SUBCLASS
)


class Verbatim(dict[str, Any]):
    """A tree that is in the stored form already."""


def encode(value: Any, parts: list[Any] | None = None) -> bytes:
    """Return a value as tagged JSON. `parts` is filled with what `is_unchanged` needs."""
    nodes: dict[int, Node] = {}
    found = [] if parts is None else parts
    if _survey(value, found, nodes):
        try:
            if nodes:
                found.clear()
                text = orjson.dumps(value, lambda part: nodes[id(part)], _OURS_TO_WRITE)
            else:
                text = orjson.dumps(value)
        except TypeError:  # a huge integer, a lone surrogate or a key that is not text
            pass
        else:
            if count(text, _TAG_KEY) == len(nodes):
                return text
    found.clear()
    return orjson.dumps(to_tree(value))


def is_unchanged(parts: list[Any], text: object) -> bool:
    """Say quickly that a value is still as it was encoded. False proves nothing."""
    # The parts are in breadth-first order, so those of an unchanged value lead to the rest.
    was_active, inspection.active = inspection.active, True
    try:
        return get_referents(*parts) == parts[1:] and orjson.dumps(parts[0]) == text
    except Exception:  # something new is in it, with a strange `==`
        return False
    finally:
        inspection.active = was_active


def to_tree(value: Any) -> Any:
    """Return a value as the data that `encode` would write."""
    was_active, inspection.active = inspection.active, True
    try:
        return _Walk().tree(value, 0)
    except RecursionError:  # the program itself is near the limit
        return tagged("cut", "too deep")
    finally:
        inspection.active = was_active


def _survey(value: Any, parts: list[Any], nodes: dict[int, Node]) -> bool:
    """Say whether orjson can write a value truly, once its objects are unfolded into `nodes`."""
    level = [value]
    for _ in _LEVELS:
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
                    if part - part:  # it is not finite, and orjson would write null
                        return False
                else:
                    # An object that is met twice may be part of a cycle.
                    if id(part) in nodes or kind in STAND_INS or not (quick := _unfolder(kind)):
                        return False
                    node = nodes[id(part)] = quick(part)
                    level += node.values()
        parts += level
        if not containers:
            return True
        if len(containers) <= _TOO_WIDE_AT_ONCE:
            level = get_referents(*containers)
        else:
            level = []
            for at in range(0, len(containers), _TOO_WIDE_AT_ONCE):
                level += get_referents(*containers[at : at + _TOO_WIDE_AT_ONCE])
                if len(parts) + len(level) > MAX_NODES:
                    return False
    return False


@lru_cache(maxsize=1024)
def _unfolder(kind: Any) -> Callable[[Any], Node] | None:
    """Return what unfolds such an object for orjson, or None if it needs the walk."""
    native = issubclass(kind, tuple | Enum) or kind.__name__ in ("UUID", "Fragment")
    if native or kind in (set, frozenset, Verbatim) or issubclass(kind, BaseException):
        return None
    return unfolder(kind)


class _Walk:
    """One careful pass over a value."""

    def __init__(self) -> None:
        self._budget = MAX_NODES
        self._open: set[int] = set()
        self._seen: dict[int, tuple[Any, Any, int]] = {}

    def tree(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._budget -= 1
        if kind is str:
            self._budget -= len(value) >> 8
            return value if value.isascii() else _text(value)
        if kind is int or kind is float:
            return _number(value)
        if value is None or kind is bool:
            return value
        identity = id(value)
        if seen := self._seen.get(identity):
            # A shared part costs its size again, but is not walked again.
            self._budget -= seen[2]
            return seen[1] if self._budget > 0 else tagged("cut", "too large")
        if identity in self._open:
            return tagged("cut", "refers to itself")
        if depth > MAX_DEPTH or self._budget < 0:
            return tagged("cut", "too deep" if depth > MAX_DEPTH else "too large")
        before = self._budget
        self._open.add(identity)
        tree = self._compound(value, kind, depth + 1)
        self._open.discard(identity)
        self._seen[identity] = value, tree, before - self._budget
        return tree

    def _compound(self, value: Any, kind: type, depth: int) -> Any:
        if kind is list:
            items = value[: max(self._budget, 0) + 1]
            cut = [tagged("cut", "too large")] * (len(items) > self._budget)
            return [self.tree(item, depth) for item in items] + cut
        if kind is dict:
            pairs = list(value.items())
            if all(type(key) is str and key != TAG and _text(key) is key for key, _ in pairs):
                return {key: self.tree(item, depth) for key, item in pairs}
            return tagged("dict", [[self.tree(part, depth + 2) for part in pair] for pair in pairs])
        if kind is Verbatim:
            return dict(value)
        if stand_in := STAND_INS.get(kind):
            return self.tree(stand_in(value), depth - 1)
        node = {key: self.tree(part, depth) for key, part in unfolder(kind)(value).items()}
        if kind in (set, frozenset) and type(node["value"]) is list:
            node["value"] = sorted(node["value"], key=orjson.dumps)
        return node


def _number(value: Any) -> Any:
    if type(value) is float:
        return value if isfinite(value) else tagged("float", repr(value))
    if -(2**63) <= value < 2**64:
        return value
    # Python refuses to print very long integers in decimal.
    return tagged("int", str(value) if value.bit_length() < 2000 else hex(value))


def _text(value: str) -> Any:
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            return tagged("str", value.encode("unicode_escape").decode())
    return value
