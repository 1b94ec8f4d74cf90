"""Refuses a file whose pieces quote each other until a few lines fill the memory.

Nothing limits how often a run quotes a value, as every request does the conversation so far.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from agtrace.errors import AgtraceError
from agtrace.progress import tracked
from agtrace.store.documents import DEEPEST, TOO_DEEP
from agtrace.values.tags import tag_of

_ALWAYS_ALLOWED = 2 << 30
"""More than three times the largest value that the tracer takes in one go."""
_NODE_BYTES, _ITEM_BYTES = 32, 8
_GROWTH_HELD = 1000


class _Measure(NamedTuple):
    """Of a value that has been put together."""

    weight: int
    """In bytes, with each part counted as often as it is quoted."""
    depth: int
    held: int
    """The bytes that its top level takes in memory. All below that is shared."""


def require_bounded(lines: Sequence[str]) -> None:
    size, pieces = sum(map(len, lines)), _Pieces()
    largest = _ALWAYS_ALLOWED + _NODE_BYTES * size
    in_all = _ALWAYS_ALLOWED + _GROWTH_HELD * size
    for line in tracked(lines, "Checking records"):
        if '"piece"' not in line:
            continue  # it is no larger or deeper than in the file
        weight, depth, _ = pieces.take(orjson.loads(line))
        if depth > DEEPEST:
            raise AgtraceError(TOO_DEEP)
        if weight > largest or pieces.held > in_all:
            limit = largest if weight > largest else in_all
            raise AgtraceError(
                f"its values would take more than {limit >> 20:,} MB to put together."
            )


class _Pieces:
    """Follows what `Assembler` would do, without doing it."""

    def __init__(self) -> None:
        self._known: dict[str, _Measure] = {}
        self._whole: set[str] = set()
        self.held = 0

    def take(self, record: dict[str, Any]) -> _Measure:
        if record["kind"] != "piece":
            return self._measure(record)
        if tag_of(record.get("value")) == "piece":  # a chain of these would have no depth
            raise AgtraceError("a part of a stored value is only a name for another.")
        own = self._measure(record.get("value"))
        if record.get("base") is not None:
            base = self._find(record["base"])
            own = _Measure(
                own.weight + base.weight, max(own.depth, base.depth), own.held + base.held
            )
        self._known[str(record.get("id"))] = own
        return own

    def _measure(self, tree: Any) -> _Measure:
        if not isinstance(tree, dict | list):
            length = len(tree) if isinstance(tree, str) else 0
            return _Measure(_NODE_BYTES + length, 0, length)
        if tag_of(tree) == "piece" and isinstance(tree, dict):
            quoted = self._find(identity := tree.get("value"))
            self.held += quoted.held * (identity not in self._whole)
            self._whole.add(str(identity))
            return quoted
        parts = list(
            map(self._measure, [*tree, *tree.values()] if isinstance(tree, dict) else tree)
        )
        weight = _NODE_BYTES + sum(part.weight for part in parts)
        depth = 1 + max((part.depth for part in parts), default=0)
        if tag_of(tree) == "runs":  # which are copied into one collection
            self.held += weight
            return _Measure(weight, depth, weight)
        return _Measure(weight, depth, _ITEM_BYTES * len(parts))

    def _find(self, identity: Any) -> _Measure:
        if not isinstance(identity, str) or identity not in self._known:
            raise AgtraceError("a part of a stored value is missing.")
        return self._known[identity]
