"""The terms in a series of items, and when each first came."""

from collections.abc import Container, Iterable, Iterator
from itertools import takewhile
from math import inf
from operator import is_
from typing import Any

from msgspec import Struct

from agtrace.audit.text.fields import Seen
from agtrace.audit.text.items import Item
from agtrace.audit.text.spelling import line_terms, terms_of
from agtrace.values.growth import shared_start

_LONG = 32
_MOST_BORROWED = 8


class _LongList(Struct):
    """The terms of a list that many acts are given as it grows, such as a conversation."""

    items: list[Any] = []
    first: dict[str, int] = {}
    """The index at which each term first came."""

    def take(self, items: list[Any]) -> int:
        """Read what a list adds to this one, and return how much of it this one now has."""
        shared = sum(takewhile(bool, map(is_, self.items, items)))
        if shared < len(self.items):
            return shared
        for item in items[shared:]:
            new = terms_of(item).difference(self.first)
            self.first.update(dict.fromkeys(new, len(self.items)))
            self.items.append(item)
        return len(items)


LongLists = dict[int, _LongList]
"""What the lexicons of a run share, by the identity of an early item."""


class Lexicon:
    """The terms of some items. It reads no more of them than it takes to answer."""

    def __init__(self, items: Iterable[Item], lists: LongLists | None = None) -> None:
        self._first: dict[str, int] = {}
        self._borrowed: list[_Borrowed] = []
        self._unread = _new_terms(items, {} if lists is None else lists)
        self._reached = -1.0

    def first(self, term: str, until: float = inf) -> int | None:
        """Return the position at which a term first came, if it had come by `until`."""
        first = self._first
        for borrowed in self._borrowed:
            borrowed.tell(first, term)
        while term not in first and self._reached <= until:
            position, terms = next(self._unread, (None, frozenset()))
            if position is None:
                break
            self._reached = position
            if isinstance(terms, _Borrowed):
                self._borrowed.append(terms)
                terms.tell(first, term)
            else:
                first.update(dict.fromkeys(terms.difference(first), position))
        return first[term] if term in first and first[term] <= until else None

    def __contains__(self, term: Any) -> bool:
        return term in self._first or self.first(term) is not None

    def until(self, position: int) -> Container[str]:
        return _Until(self, position)


class _Borrowed(Struct, frozen=True):
    """The start of a long list, which came at some position."""

    source: _LongList
    length: int
    position: int

    def tell(self, first: dict[str, int], term: str) -> None:
        if self.source.first.get(term, inf) < self.length:
            first[term] = min(first.get(term, self.position), self.position)


def _new_terms(
    items: Iterable[Item], lists: LongLists
) -> Iterator[tuple[int, frozenset[str] | _Borrowed]]:
    seen: Seen = {}
    texts = {""}
    met: set[int] = set()
    loans = 0
    for item in items:
        for field in item.fields(seen):
            if field.text not in texts:
                texts.add(field.text)
                for line in field.text.splitlines():
                    yield item.position, line_terms(line)
            elif type(value := field.value) is list and len(value) >= _LONG:
                if (mark := id(value[_LONG - 1])) not in lists:
                    lists[mark] = _LongList()  # most are met by one lexicon, which reads them
                elif mark not in met and loans < _MOST_BORROWED:
                    loans, length = loans + 1, lists[mark].take(value)
                    shared_start(value[:length], seen)  # so that `fields` goes on from there
                    yield item.position, _Borrowed(lists[mark], length, item.position)
                met.add(mark)
            if field.key not in texts:
                texts.add(field.key)
                yield item.position, line_terms(field.key)


class _Until(Struct, frozen=True):
    lexicon: Lexicon
    position: int

    def __contains__(self, term: Any) -> bool:
        return self.lexicon.first(term, self.position) is not None
