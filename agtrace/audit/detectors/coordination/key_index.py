"""Finds the accesses of a key among many."""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import Generic, TypeVar

from msgspec import Struct

from agtrace.audit.order import Positions
from agtrace.events import Access, Event, Path

A = TypeVar("A", bound=Access)

_FEW = 6


class _Run(Struct, Generic[A]):
    """Accesses in timeline order, with their positions."""

    accesses: list[A] = []
    positions: list[int] = []

    def add(self, access: A, position: int) -> None:
        self.accesses.append(access)
        self.positions.append(position)


class KeyIndex(Generic[A]):
    """Finds the accesses that overlap a key: those of the key, around it and inside it.

    Accesses are filed under an owner, such as a state or one act's share of it, in timeline order.
    """

    def __init__(self, position: Positions) -> None:
        self._position = position
        self._of: dict[Hashable, list[A]] = defaultdict(list)
        self._by_path: dict[Hashable, tuple[dict[Path, _Run[A]], dict[Path, _Run[A]]]] = {}

    def add(self, owner: Hashable, access: A) -> None:
        """File an access. All must be filed before the first question."""
        self._of[owner].append(access)

    def after(self, owner: Hashable, path: Path, event: Event | None = None) -> Iterator[A]:
        """Yield the accesses later than an event, or all of them, earliest first."""
        start = self._position[event.seq] if event else -1
        runs = [
            map(run.accesses.__getitem__, range(bisect_right(at, start), len(at)))
            for run in self._overlapping(owner, path)
            if (at := run.positions)[-1] > start
        ]
        return iter(heapq.merge(*runs, key=self._place)) if len(runs) > 1 else chain(*runs)

    def last(self, owner: Hashable, path: Path, before: Event) -> A | None:
        end, latest, place = self._position[before.seq], None, -1
        for run in self._overlapping(owner, path):
            at = bisect_left(run.positions, end) - 1
            if at >= 0 and run.positions[at] > place:
                latest, place = run.accesses[at], run.positions[at]
        return latest

    def has(self, owner: Hashable, path: Path) -> bool:
        return bool(self._overlapping(owner, path))

    def _overlapping(self, owner: Hashable, path: Path) -> list[_Run[A]]:
        """Return the accesses at each depth of a path, and then those inside it."""
        accesses = self._of.get(owner)
        if accesses is None:
            return []
        if len(accesses) <= _FEW:  # as most acts have, for which an index would cost far more
            runs: dict[int, _Run[A]] = defaultdict(_Run)
            for access in accesses:
                if access.path[: len(path)] == path[: len(access.path)]:
                    runs[min(len(access.path), len(path) + 1)].add(access, self._place(access))
            return [runs[depth] for depth in sorted(runs)]
        at, inside = self._by_path.get(owner) or self._index(owner)
        around = [at.get(path[:depth]) for depth in range(len(path) + 1)]
        return list(filter(None, (*around, inside.get(path))))

    def _index(self, owner: Hashable) -> tuple[dict[Path, _Run[A]], dict[Path, _Run[A]]]:
        at, inside = self._by_path[owner] = defaultdict(_Run), defaultdict(_Run)
        for access in self._of[owner]:
            path, position = access.path, self._position[access.seq]
            at[path].add(access, position)
            for depth in range(len(path)):
                inside[path[:depth]].add(access, position)
        return at, inside

    def _place(self, event: Event) -> int:
        return self._position[event.seq]
