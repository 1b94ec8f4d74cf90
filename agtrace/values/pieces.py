"""Large values, stored once by content.

A list, dict or text that only grows is stored as what was added to an earlier one, so that a
conversation of n turns takes O(n) space.
"""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_128, xxh3_128_hexdigest

from agtrace.errors import AgtraceError
from agtrace.values.tags import TAG, tagged, untag

LARGE = 8192
"""A line longer than this many bytes has its values split."""
MANY_KEYS = 24
"""A dict with more keys than this is a collection, and may grow like a list."""
_WORTH_A_PIECE = 256
_TEXT_BLOCK = 2048
_TREES = (list, dict)
_REMEMBERED = 100_000


class Chain(NamedTuple):
    """A stored list or dict, with what it takes to continue it."""

    id: str
    digest: xxh3_128
    length: int


class Splitter:
    """Replaces the large parts of values with references, and stores each part once."""

    def __init__(self, store: Callable[[str, Any, str | None], None]) -> None:
        self._store = store
        self._stored: set[str] = set()
        self._lengths: set[int] = set()
        """Those of the stored collections: only there can one end inside another."""

    def split(self, tree: Any) -> Any:
        if len(self._stored) > _REMEMBERED:
            self._stored.clear()
            self._lengths.clear()
        return self._part(tree)

    def extend(self, start: Chain | None, added: list[Any] | dict[str, Any]) -> Chain:
        """Store a list or a dict, given as what it has beyond a stored one."""
        is_list, before = type(added) is list, start.length if start else 0
        items = added if isinstance(added, list) else list(added.items())
        length = before + len(items)
        ends = sorted(self._lengths.intersection(range(before + 1, length)))
        cuts = [0, *(end - before for end in ends), len(items)]
        digest = start.digest.copy() if start else xxh3_128(type(added).__name__.encode())
        prefixes = _prefix_ids(digest, (orjson.dumps(items[a:b])[1:-1] for a, b in pairwise(cuts)))
        known = self._longest_stored(prefixes)

        def rest() -> Any:
            if is_list:
                return [self._part(item) for item in items[cuts[known] :]]
            return {key: self._part(item) for key, item in items[cuts[known] :]}

        self._lengths.add(length)
        base = prefixes[known - 1] if known else start.id if start else None
        return Chain(self._keep(prefixes[-1], rest, base), digest, length)

    def _part(self, tree: Any) -> Any:
        if type(tree) is str and len(tree) >= _WORTH_A_PIECE:
            return tagged("piece", self._text(tree))
        text = orjson.dumps(tree) if type(tree) in _TREES else b""
        if len(text) < _WORTH_A_PIECE or (type(tree) is dict and tree.get(TAG) == "piece"):
            return tree
        if type(tree) is list or (type(tree) is dict and len(tree) > MANY_KEYS and TAG not in tree):
            return tagged("piece", self.extend(None, tree).id)

        def fields() -> Any:
            if len(text) < 2 * _TEXT_BLOCK:  # such as one message
                return tree
            return {key: self._part(item) for key, item in tree.items()}

        return tagged("piece", self._keep(xxh3_128_hexdigest(text), fields))

    def _text(self, text: str) -> str:
        blocks = [text[at : at + _TEXT_BLOCK] for at in range(0, len(text), _TEXT_BLOCK)]
        prefixes = _prefix_ids(xxh3_128(b'"'), [block.encode() for block in blocks])
        known = self._longest_stored(prefixes)
        base = prefixes[known - 1] if known else None
        # The last block is a piece of its own, because a longer text will not share it.
        if known < len(blocks) - 1:
            base = self._keep(prefixes[-2], lambda: "".join(blocks[known:-1]), base)
        return self._keep(prefixes[-1], lambda: blocks[-1], base)

    def _longest_stored(self, prefixes: list[str]) -> int:
        lengths = range(len(prefixes), 0, -1)
        return next((length for length in lengths if prefixes[length - 1] in self._stored), 0)

    def _keep(self, identity: str, value: Callable[[], Any], base: str | None = None) -> str:
        if identity not in self._stored:
            self._store(identity, value(), base)
            self._stored.add(identity)
        return identity


def _prefix_ids(digest: xxh3_128, parts: Iterable[bytes]) -> list[str]:
    ids = []
    for part in parts:
        digest.update(part)
        digest.update(b",")  # as between items, so that it does not matter where a part ends
        ids.append(digest.hexdigest())
    return ids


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


def _concatenate(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if all(type(part) is str for part in parts):
        return "".join(parts)
    if all(type(part) is dict for part in parts):
        return reduce(operator.ior, parts, {})
    if not all(type(part) is list for part in parts):
        raise AgtraceError("The parts of a stored value do not fit together.")
    return reduce(operator.iadd, parts, [])
