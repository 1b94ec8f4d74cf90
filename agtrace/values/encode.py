"""Takes a snapshot of any value, within a budget and without ever raising.

Most values are written directly. The rest, such as cycles and odd keys, take a walk in Python.
"""

from math import isfinite
from typing import Any

import orjson

from agtrace.values.classes import inspecting
from agtrace.values.makeup import Makeup
from agtrace.values.survey import MAX_DEPTH, MAX_NODES, Refer, in_order, written_directly
from agtrace.values.tags import TAG, tagged
from agtrace.values.unfold import STAND_INS, Verbatim, unfolder

_only_text = frozenset({str}).issuperset


def encode(value: Any, refer: Refer | None = None, makeups: list[Makeup] | None = None) -> bytes:
    """Return a value as tagged JSON. `makeups` gains its makeup, if it can have one."""
    return written_directly(value, refer, makeups) or orjson.dumps(to_tree(value, refer))


def to_tree(value: Any, refer: Refer | None = None) -> Any:
    """Return a value as the data that `encode` would write."""
    try:
        with inspecting():
            return _Walk(refer).tree(value, 0)
    except RecursionError:  # the program itself is near the limit
        return tagged("cut", "too deep")


class _Walk:
    """One careful pass over a value."""

    def __init__(self, refer: Refer | None) -> None:
        self._refer = refer
        self._budget = MAX_NODES
        self._open: set[int] = set()
        self._seen: dict[int, tuple[Any, Any, int]] = {}

    def tree(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._budget -= 1
        if kind is str:
            self._budget -= len(value) >> 8
            if value.isascii() or _is_text(value):
                return value
            return tagged("str", value.encode("unicode_escape").decode())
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
            fields = value.copy()
            if _only_text(map(type, fields)) and TAG not in fields and _is_text("".join(fields)):
                for key, item in fields.items():
                    fields[key] = self.tree(item, depth)
                return fields
            pairs = fields.items()
            return tagged("dict", [[self.tree(part, depth + 2) for part in pair] for pair in pairs])
        if kind is Verbatim:
            return dict(value)
        if self._refer and (reference := self._refer(value)):
            return reference
        if stand_in := STAND_INS.get(kind):
            return self.tree(stand_in(value), depth - 1)
        node = {key: self.tree(part, depth) for key, part in unfolder(kind)(value).items()}
        if kind in (set, frozenset) and type(node["value"]) is list:
            node["value"] = in_order(node["value"])
        return node


def _number(value: Any) -> Any:
    if type(value) is float:
        return value if isfinite(value) else tagged("float", repr(value))
    if -(2**63) <= value < 2**64:
        return value
    # Python refuses to print very long integers in decimal.
    return tagged("int", str(value) if value.bit_length() < 2000 else hex(value))


def _is_text(value: str) -> bool:
    """Say whether a string has no lone surrogate."""
    try:
        value.encode()
    except UnicodeEncodeError:
        return False
    return True
