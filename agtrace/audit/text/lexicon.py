"""The terms in a series of items, and when each first came."""

from collections.abc import Container, Iterable, Iterator
from math import inf
from typing import Any

from msgspec import Struct

from agtrace.audit.text.fields import Seen
from agtrace.audit.text.items import Item
from agtrace.audit.text.spelling import line_terms


class Lexicon:
    """The terms of some items. It reads no more of them than it takes to answer."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._first: dict[str, int] = {}
        self._unread = _new_terms(items)
        self._reached = -1.0

    def first(self, term: str, until: float = inf) -> int | None:
        """Return the position at which a term first came, if it had come by `until`."""
        first = self._first
        while term not in first and self._reached <= until:
            position, terms = next(self._unread, (None, frozenset()))
            if position is None:
                break
            self._reached = position
            first.update(dict.fromkeys(terms.difference(first), position))
        return first[term] if term in first and first[term] <= until else None

    def __contains__(self, term: Any) -> bool:
        return term in self._first or self.first(term) is not None

    def until(self, position: int) -> Container[str]:
        return _Until(self, position)


def _new_terms(items: Iterable[Item]) -> Iterator[tuple[int, frozenset[str]]]:
    seen: Seen = {}
    texts = {""}
    for item in items:
        for field in item.fields(seen):
            if field.text not in texts:
                texts.add(field.text)
                for line in field.text.splitlines():
                    yield item.position, line_terms(line)
            if field.key not in texts:
                texts.add(field.key)
                yield item.position, line_terms(field.key)


class _Until(Struct, frozen=True):
    lexicon: Lexicon
    position: int

    def __contains__(self, term: Any) -> bool:
        return self.lexicon.first(term, self.position) is not None
