"""Puts together the large values that were stored in pieces."""

import operator
from functools import reduce
from typing import Any

from agtrace.errors import AgtraceError
from agtrace.values.tags import TAG, untag

LARGE = 8192
"""A line longer than this many bytes has its values split."""
MANY_KEYS = 24
"""A dict with more keys than this is a collection, and may grow like a list."""
_TREES = (list, dict)
_MISFIT = "The parts of a stored value do not fit together."


class Assembler:
    """Puts values together again. Equal parts come back as one object: do not change them."""

    def __init__(self, typed: bool) -> None:
        self._typed = typed
        self._pieces: dict[str, tuple[str | None, Any]] = {}
        self._whole: dict[str, Any] = {}

    def add(self, identity: str, base: str | None, value: Any) -> None:
        self._pieces[identity] = base, value

    def fetch(self, identity: str) -> None:
        """Called for a piece that has not been added, so that a subclass can look it up."""

    def expand(self, tree: Any) -> Any:
        if type(tree) is list:
            return [self.expand(item) if type(item) in _TREES else item for item in tree]
        if type(tree) is not dict:
            return tree
        if tree.get(TAG) == "piece":
            return self._piece(str(tree.get("value")))
        if tree.get(TAG) == "runs":
            return _concatenate(self.expand(tree.get("value")))
        fields = {key: self.expand(it) if type(it) in _TREES else it for key, it in tree.items()}
        return untag(fields) if TAG in fields and not self._typed else fields

    def _piece(self, identity: str) -> Any:
        additions: list[Any] = []
        link: str | None = identity
        while link is not None and link not in self._whole:
            if link not in self._pieces:
                self.fetch(link)
            if link not in self._pieces or len(additions) > len(self._pieces):
                raise AgtraceError(f"Part {link} of a stored value is missing.")
            link, value = self._pieces[link]
            additions.append(value)
        if additions:
            parts = [] if link is None else [self._whole[link]]
            parts += [self.expand(value) for value in reversed(additions)]
            self._whole[identity] = _concatenate(parts)
        return self._whole[identity]


def _concatenate(parts: Any) -> Any:
    if type(parts) is not list or not parts:
        raise AgtraceError(_MISFIT)
    if len(parts) == 1:
        return parts[0]
    if all(type(part) is str for part in parts):
        return "".join(parts)
    if all(type(part) is dict for part in parts):
        return reduce(operator.ior, parts, {})
    if not all(type(part) is list for part in parts):
        raise AgtraceError(_MISFIT)
    return reduce(operator.iadd, parts, [])
