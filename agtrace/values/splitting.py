"""Stores the large parts of encoded values once, by content, without decoding them.

A list, dict or text that only grows is stored as what was added to an earlier one, so that a
conversation of n turns takes O(n) space. A long list or dict that changes in other ways, such as a
queue, is stored in runs of items, most of which its earlier versions have too.
"""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.json import encode as to_json
from xxhash import xxh3_64_intdigest, xxh3_128, xxh3_128_hexdigest

from agtrace.values.pieces import MANY_KEYS
from agtrace.values.stretch import fields_of, items_of
from agtrace.values.tags import TAG, tagged

_WORTH_A_PIECE = 256
_WORTH_OPENING = 4096
_FEW_ITEMS, _BYTES_A_RUN = 32, 512
_REMEMBERED = 100_000
_BLOCK = re.compile(
    rb".{2048,}?(?<!\\)(?<!\\u)(?<!\\u.)(?<!\\u..)(?<!\\u...)(?![\x80-\xbf])|.+", re.DOTALL
)
"""A stretch of a text that does not end within an escape or a letter."""

Items = list[Raw] | dict[str, Raw]


class Chain(NamedTuple):
    """A stored list or dict, with what it takes to continue it."""

    id: str
    digest: xxh3_128
    length: int


def reference(identity: str) -> Raw:
    return Raw(f'{{"{TAG}":"piece","value":"{identity}"}}')


def is_collection(fields: dict[str, Raw]) -> bool:
    return len(fields) > MANY_KEYS and TAG not in fields


class Splitter:
    """Replaces the large parts of values with references, and stores each part once."""

    def __init__(self, store: Callable[[str, Any, str | None], None]) -> None:
        self._store = store
        self._stored: set[str] = set()
        self._lengths: set[int] = set()
        """Those of the stored collections: only there can one end inside another."""
        self._edges: set[int] = set()
        """Digests of the first and the last item of each long one."""

    def split(self, value: Raw) -> Raw:
        """Return what to write in place of a value."""
        if len(self._stored) > _REMEMBERED:
            self._stored.clear()
            self._lengths.clear()
            self._edges.clear()
        return value if len(value) < _WORTH_A_PIECE else self._refer(value)

    def extend(self, start: Chain | None, added: Items) -> Chain:
        """Store a list or a dict, given as what it has beyond a stored one."""
        kind, before = type(added), start.length if start else 0
        items: list[Any] = added if isinstance(added, list) else list(added.items())
        length = before + len(items)
        ends = sorted(self._lengths.intersection(range(before + 1, length)))
        cuts = [0, *(end - before for end in ends), len(items)]
        digest = start.digest.copy() if start else xxh3_128(kind.__name__.encode())
        prefixes = _prefix_ids(digest, (to_json(kind(items[a:b]))[1:-1] for a, b in pairwise(cuts)))
        known = self._longest_stored(prefixes)
        if known < len(prefixes):
            base = prefixes[known - 1] if known else start.id if start else None
            rest = self._split_each(kind(items[cuts[known] :]))
            is_revised = len(rest) > _FEW_ITEMS and self._has_known_edge(items[cuts[known] :])
            self._keep(prefixes[-1], self._in_runs(rest) if is_revised else rest, base)
        self._lengths.add(length)
        return Chain(prefixes[-1], digest, length)

    def _has_known_edge(self, items: list[Any]) -> bool:
        """Say whether items begin like a stored collection, or end soon after one does."""
        digests = [xxh3_64_intdigest(to_json(item)) for item in (items[0], *items[-4:])]
        is_known = not self._edges.isdisjoint(digests)
        self._edges.update((digests[0], digests[-1]))
        return is_known

    def _in_runs(self, whole: Items) -> Any:
        """Cut after items that their content picks, so that a change moves no other cut."""
        items: list[Any] = whole if isinstance(whole, list) else list(whole.items())
        texts = items if items is whole else list(map(to_json, items))
        cuts = [
            end
            for end, text in enumerate(texts[:-1], 1)
            if xxh3_64_intdigest(text) % _BYTES_A_RUN < len(text)
        ]
        if not 2 < len(cuts) < sum(map(len, texts)) // (_BYTES_A_RUN // 4):
            return whole
        runs = (type(whole)(items[a:b]) for a, b in pairwise([0, *cuts, len(items)]))
        return tagged("runs", self._in_runs([self._whole(Raw(to_json(run))) for run in runs]))

    def _whole(self, value: Raw) -> Raw:
        if (identity := xxh3_128_hexdigest(value)) not in self._stored:
            self._keep(identity, value)
        return reference(identity)

    def _split_each(self, items: Items) -> Any:
        if isinstance(items, list):
            return [item if len(item) < _WORTH_A_PIECE else self._refer(item) for item in items]
        return dict(zip(items, self._split_each(list(items.values())), strict=True))

    def _refer(self, value: Raw) -> Raw:
        text = memoryview(value)
        if text[0] == ord("["):
            return reference(self.extend(None, items_of(value)).id)
        if len(text) < _WORTH_OPENING:  # such as one message
            return self._whole(value)
        if text[0] == ord('"'):
            return reference(self._text(text[1:-1]))
        if is_collection(fields := fields_of(value)):
            return reference(self.extend(None, fields).id)
        return self._whole(Raw(to_json(self._split_each(fields))))

    def _text(self, text: memoryview) -> str:
        cuts = [0, *(block.end() for block in _BLOCK.finditer(text))]
        prefixes = _prefix_ids(xxh3_128(b"text"), (text[a:b] for a, b in pairwise(cuts)))
        known = self._longest_stored(prefixes)
        # The last block is a piece of its own, because a longer text will not share it.
        for stop in (len(prefixes) - 1, len(prefixes)):
            if known < stop:
                added = Raw(b"".join((b'"', text[cuts[known] : cuts[stop]], b'"')))
                self._keep(prefixes[stop - 1], added, prefixes[known - 1] if known else None)
                known = stop
        return prefixes[-1]

    def _longest_stored(self, prefixes: list[str]) -> int:
        if self._stored.isdisjoint(prefixes):
            return 0
        return next(n for n in range(len(prefixes), 0, -1) if prefixes[n - 1] in self._stored)

    def _keep(self, identity: str, value: Any, base: str | None = None) -> None:
        self._store(identity, value, base)
        self._stored.add(identity)


def _prefix_ids(digest: xxh3_128, parts: Iterable[bytes | memoryview]) -> list[str]:
    ids = []
    for part in parts:
        digest.update(part)
        digest.update(b",")  # as between items, so that it does not matter where a part ends
        ids.append(digest.hexdigest())
    return ids
