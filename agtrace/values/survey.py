"""Lets orjson write a value as it is, once a look at its types has shown that to be safe.

orjson would flatten a tuple, write `nan` as null, and hang on a list that holds another many times
over. The look goes a level at a time, so that the collector's `get_referents` does most of it.
"""

from collections.abc import Callable, Iterable
from enum import Enum
from functools import lru_cache
from gc import get_referents
from typing import Any

import orjson
from stringzilla import count

from agtrace.values.classes import inspection, is_atom, is_model
from agtrace.values.makeup import Makeup
from agtrace.values.tags import TAG, tagged
from agtrace.values.unfold import STAND_INS, Node, Verbatim, unfolder

MAX_NODES = 2_000_000
MAX_DEPTH = 60

Unfold = Callable[[Any], Node]
Refer = Callable[[Any], Node | None]
"""Returns what to store in place of an object, if it is recorded elsewhere."""

_EXACT = frozenset({str, int, bool, type(None)})
_LEAVES = _EXACT | {float}
_only_exact = (_EXACT | {dict, list}).issuperset
_LEVELS = MAX_DEPTH // 2  # an object is two levels of JSON
_own = object.__getattribute__
_TAG_KEY = f'"{TAG}"'.encode()
_BARE_NODE = 3
"""A node with no more keys than this has only its tag and its class beside its value."""
_WIDE, _TOO_WIDE_AT_ONCE = 12, 64
_OURS_TO_WRITE = (
    orjson.OPT_PASSTHROUGH_DATACLASS
    | orjson.OPT_PASSTHROUGH_DATETIME
    | orjson.OPT_PASSTHROUGH_SUBCLASS
)


def written_directly(value: Any, refer: Refer | None, makeups: list[Makeup] | None) -> bytes | None:
    """Do what `encode` does, or return None if the value needs more care."""
    objects: _Objects | None = None
    kind: type = type(value)
    if kind is dict or kind is list:
        holders, level, depth = [value], get_referents(value), 2
    else:
        holders, level, depth = [], [value], 1
    try:
        while True:
            if len(level) > _WIDE and _only_exact(map(type, level)):
                containers = level  # the rest have no referents
            else:
                containers = []
                for part in level:
                    kind = type(part)
                    if kind is str:
                        continue
                    if kind is dict or kind is list:
                        containers.append(part)
                    elif kind not in _LEAVES:
                        objects = objects or _Objects(refer)
                        level += objects.unfold(part, kind, depth)
                    elif kind is float and part - part:  # it is not finite
                        return None
                if not containers:
                    break
            if len(containers) > _TOO_WIDE_AT_ONCE:
                level = _referents(containers, len(holders))
            else:
                level = get_referents(*containers)
            holders += containers
            if (depth := depth + 1) > _LEVELS:
                return None
        write = objects.write if objects else orjson.dumps
        text = write(value)
    except (_NeedsCare, TypeError, LookupError, RuntimeError):
        return None  # also a huge integer, a lone surrogate, an odd key, or another thread's change
    finally:
        if objects:
            inspection.active = objects.was_inspecting
    if count(text, _TAG_KEY) != (objects.met if objects else 0):
        return None
    if makeups is not None and (objects is None or objects.add_holders(holders)):
        makeups.append(Makeup(text, value, write, holders, get_referents(*holders)))
    return text


def in_order(items: Iterable[Any]) -> list[Any]:
    """Return the stored items of a set in an order that does not depend on the hash seed."""
    # As bytes, each key would keep a buffer of 4 KB.
    return sorted(items, key=lambda item: orjson.dumps(item).decode())


class _NeedsCare(Exception):
    """The value is one for the walk."""


class _Objects:
    """The parts of one value that are not plain data, with their nodes."""

    __slots__ = (
        "_flattened_at", "_models", "_nodes", "_refer", "_repeats", "met", "was_inspecting",
    )  # fmt: skip

    def __init__(self, refer: Refer | None) -> None:
        self._refer = refer
        self._nodes: dict[int, Node] = {}
        self._flattened_at = self._repeats = self.met = 0
        self._models: list[Any] | None = []
        """None once a part was met that could change without its node showing it."""
        self.was_inspecting, inspection.active = inspection.active, True

    def unfold(self, part: Any, kind: type, depth: int) -> Iterable[Any]:
        """Make the node of an object, and return what is left to look at in it."""
        unfold, is_flattened, is_constant, is_a_model = _treatment(kind)
        self.met += 1
        if is_flattened:
            self._flattened_at = depth
        if (node := self._nodes.get(identity := id(part))) is None:
            if not is_constant and self._refer:
                node = self._refer(part)
            if node is None:
                if unfold is None or kind in STAND_INS:
                    raise _NeedsCare
                node = unfold(part)
            self._nodes[identity] = node
        elif not is_flattened and type(node["value"]) not in _LEAVES:
            self._repeats += 1
            if self._repeats > len(self._nodes):  # likely a cycle
                raise _NeedsCare
        if is_constant:
            return () if type(node["value"]) is str else node.values()
        if self._models is not None:
            if is_a_model and node[TAG] == "model":
                self._models.append(part)
            else:
                self._models = None
        return node.values()

    def add_holders(self, holders: list[Any]) -> bool:
        """Add the models to the holders of a makeup. Say whether it would show any change."""
        if self._models is None:
            return False
        extras = [_own(model, "__pydantic_extra__") for model in self._models]
        holders += self._models + extras
        return not any(extras)  # of which a node holds only a copy

    def write(self, value: Any) -> bytes:
        nodes = self._nodes
        tree = self._opened(value, self._flattened_at) if self._flattened_at else value
        return orjson.dumps(tree, lambda part: nodes[id(part)], _OURS_TO_WRITE)

    def _opened(self, part: Any, levels: int) -> Any:
        """Return a copy of a value's first levels, with nodes in place of their objects."""
        kind = type(part)
        if kind is list or kind is dict:
            if not (levels := levels - 1):
                return part
            if kind is list:
                return [it if type(it) in _LEAVES else self._opened(it, levels) for it in part]
        elif type((part := self._nodes[id(part)])["value"]) is str and len(part) <= _BARE_NODE:
            return part
        fields = part.copy()
        for key, item in fields.items():
            if type(item) not in _LEAVES:
                fields[key] = self._opened(item, levels)
        return fields


def _referents(containers: list[Any], seen: int) -> list[Any]:
    found: list[Any] = []
    for at in range(0, len(containers), _TOO_WIDE_AT_ONCE):
        found += get_referents(*containers[at : at + _TOO_WIDE_AT_ONCE])
        if seen + len(found) > MAX_NODES:
            raise _NeedsCare
    return found


@lru_cache(maxsize=1024)
def _treatment(kind: Any) -> tuple[Unfold | None, bool, bool, bool]:
    """Return what unfolds such an object; if it is flattened by orjson, constant, or a model."""
    if kind is Verbatim or issubclass(kind, BaseException):
        return None, False, False, False
    flattened = issubclass(kind, tuple | Enum) or kind.__name__ in ("UUID", "Fragment")
    unfold = _set_of_leaves if kind is set or kind is frozenset else unfolder(kind)
    constant = kind is tuple or is_atom(kind)
    # A makeup keeps the parts alive, which would put off a finaliser.
    return unfold, flattened, constant, is_model(kind) and not hasattr(kind, "__del__")


def _set_of_leaves(items: set[Any]) -> Node:
    if not _EXACT.issuperset(map(type, items)):
        raise _NeedsCare  # its order depends on how its items are written
    return tagged(type(items).__name__, in_order(items))
