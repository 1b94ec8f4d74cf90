"""Some neighbouring items of a list, noted so that any change to them shows without encoding them.

Items are as they were if every container in them still refers to the very same objects.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from gc import get_referents
from itertools import chain
from operator import add, is_, sub
from typing import Any, NamedTuple

from agtrace.values.classes import is_atom, is_structured
from agtrace.values.survey import MAX_DEPTH

_ATOMS: set[type] = set()
"""The types met so far that cannot change."""
_SIZED = frozenset({dict, list, tuple, set, frozenset})
_OWN_REFERENCES = 4
"""To a container that nobody else has: its parent's, our two, and that of the count itself."""


Look = Callable[[list[Any]], list[Any]]
"""Returns what the referents of some containers do not tell: their keys, or where each ends."""


class _Group(NamedTuple):
    """Containers that are checked in the same way, and what they held."""

    containers: list[Any]
    referents: list[Any]
    shape: list[Any]


class TooLarge(Exception):
    """The items hold more parts or levels than are recorded, or hold themselves."""


class Block:
    """The items from index `start` on, whose text begins at the byte `offset`."""

    __slots__ = ("_groups", "items", "offset", "opaque", "parts", "start")

    def __init__(self, start: int, offset: int, items: list[Any], opaque: bool = False) -> None:
        self.start, self.offset, self.items = start, offset, items
        self.opaque = opaque
        """True where something in it can change without a trace, so only encoding shows it."""
        self.parts = 0
        self._groups: dict[Look, _Group] = {}

    @property
    def stop(self) -> int:
        return self.start + len(self.items)

    def survey(self, budget: int) -> None:
        """Note what the items are made of, a level at a time."""
        level = self.items
        for _ in range(MAX_DEPTH):
            kinds = set(map(type, level))
            self.opaque |= not all(map(_can_follow, kinds - _ATOMS - _SIZED))
            sorted_out: dict[Look, list[Any]] = defaultdict(list)
            for part in () if self.opaque or kinds <= _ATOMS else level:
                if type(part) in _SIZED:
                    self.parts += len(part)
                    look: Look = _keys if type(part) is dict else _sizes
                    sorted_out[look if part else _any_filled].append(part)
                elif type(part) not in _ATOMS:
                    self.parts += 1
                    sorted_out[_nothing].append(part)
            if not sorted_out:
                return
            if self.parts > budget:
                break
            level = []
            for look, containers in sorted_out.items():
                referents = get_referents(*containers)
                self._join(look, _Group(containers, referents, look(containers)))
                level += referents
        raise TooLarge

    def matches(self, items: list[Any]) -> bool:
        """Say whether these are the same items, with nothing changed that a survey can see."""
        for look, (containers, referents, shape) in self._groups.items():
            if look(containers) != shape:
                return False
            if referents and not _same(get_referents(*containers), referents):
                return False
        return _same(items, self.items)

    def is_within_reach(self, mirrored: bool) -> bool:
        """Say whether the program may have another name for any part of the items.

        With `mirrored`, a copy of the list refers to each item too.
        """
        groups = [group.containers for group in self._groups.values()]
        counts = map(sys.getrefcount, chain.from_iterable(groups))
        if mirrored:
            is_item = set(map(id, self.items)).__contains__
            counts = map(sub, list(counts), map(is_item, map(id, chain.from_iterable(groups))))
        return self.opaque or max(counts, default=0) > _OWN_REFERENCES

    def absorb(self, following: "Block") -> None:
        self.opaque |= following.opaque
        self.parts += following.parts
        self.items += following.items
        for look, group in following._groups.items():
            self._join(look, group)

    def _join(self, look: Look, group: _Group) -> None:
        if look in self._groups:
            group = _Group(*map(add, self._groups[look], group))
        self._groups[look] = group


def surveyed(value: Any, budget: int) -> Block | None:
    """Return a block of one value, if any change to that would show in it."""
    block = Block(0, 0, [value])
    try:
        block.survey(budget)
    except TooLarge:
        return None
    return None if block.opaque else block


def _keys(dicts: list[Any]) -> list[Any]:
    return list(map(tuple, dicts))


def _sizes(collections: list[Any]) -> list[Any]:
    return list(map(len, collections))


def _any_filled(empty: list[Any]) -> list[Any]:
    return list(filter(None, empty))


def _nothing(objects: list[Any]) -> list[Any]:
    return []


def _same(now: list[Any], before: list[Any]) -> bool:
    # Not `==`, which takes 1 for True and runs the program's code.
    return len(now) == len(before) and all(map(is_, now, before))


@lru_cache(maxsize=1024)
def _can_follow(kind: type) -> bool:
    """Say whether objects of a type cannot change, or hold all that they are in attributes."""
    if is_atom(kind):
        _ATOMS.add(kind)
        return True
    made_in_c = issubclass(kind, (*_SIZED, bytearray, BaseException))
    # A block keeps the parts alive, which would put off a finaliser.
    special = hasattr(kind, "get_secret_value") or hasattr(kind, "__del__")
    return is_structured(kind) and not made_in_c and not special
