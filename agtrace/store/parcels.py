"""Runs in portions that any process can read by itself, so that work on them can be shared out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from agtrace.recording import Statuses

T = TypeVar("T")

PARCEL_EVENTS = 10_000
"""Enough that handing a parcel over costs little beside auditing it."""


class RunLines(NamedTuple):
    """One run as it is stored."""

    run: str
    lines: Iterable[str]
    status: Statuses


class Unreadable(NamedTuple):
    """A run or a file about which nothing can be said."""

    reason: str
    run: str | None = None
    """None for a file, whose runs are unknown."""

    @property
    def message(self) -> str:
        return f"Run {self.run} was left out. {self.reason}" if self.run else self.reason


class Parcel(Protocol):
    """Some whole runs. It can be pickled."""

    @property
    def runs(self) -> Sequence[str]: ...

    def open(self) -> Iterable[RunLines | Unreadable]: ...


@dataclass(frozen=True)
class Packed:
    """A parcel that carries its lines along, as only this machine can open the log."""

    contents: Sequence[RunLines]

    @property
    def runs(self) -> Sequence[str]:
        return [run.run for run in self.contents]

    def open(self) -> Iterable[RunLines]:
        return self.contents


@dataclass(frozen=True)
class Consignment:
    """Parcels that are made one at a time, and how much they hold in all."""

    parcels: Iterable[Parcel] = ()
    runs: int = 0
    events: int = 0


def weight(events: int) -> int:
    """Return the work that a run is, in events. Even an empty one takes some."""
    return events + 10


def portions(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Yield items in groups, each of which ends with the item that fills it."""
    group, total = [], 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= limit:
            yield group
            group, total = [], 0
    if group:
        yield group


def in_order(begun: Iterable[Callable[[], T]], ahead: Callable[[], int]) -> Iterator[T]:
    """Yield the results of work that begins as it is taken, with only so much of it under way."""
    waiting: deque[Callable[[], T]] = deque()
    for result in begun:
        waiting.append(result)
        while len(waiting) > ahead():
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()
