"""Strands: the threads, tasks and jobs of a run, and the causes that pass between them."""

import threading
import zlib
from collections.abc import Callable
from typing import Any

Frontier = dict[str, int]
"""The latest events that a point in the program follows, by strand."""

SLEEP = "timer sleep"
"""The turn in which a task's sleep ends."""
TRANSPORT = -2
"""As `Strand.muted`: all that the strand ever does is part of other strands' effects."""

_LONGEST_NAME = 96
_MOST_CAUSES = 16


class Strand:
    """Work that happens one step after another. Its name is the same in a replay."""

    __slots__ = (
        "_counts",
        "_inherited",
        "gather",
        "last",
        "muted",
        "name",
        "pending",
        "whole_read",
    )

    def __init__(self, name: str, causes: Frontier | None = None, muted: int = 0) -> None:
        self.name = name
        self.last = 0
        self._inherited = causes or {}
        self.pending = dict(self._inherited)
        """Causes that the next event will name in `after`."""
        self.muted = muted
        """The effect that is in progress. Replay serves it, so its schedule is not recorded."""
        self.whole_read: tuple[int, int] | None = None
        """The last object that it read whole, and that event."""
        self.gather: Callable[[tuple[int, ...]], int] | None = None
        """Stores many causes and returns one number for them all."""
        self._counts: dict[str, int] = {}

    def frontier(self) -> Frontier:
        if len(self.pending) > _MOST_CAUSES and self.gather:
            # Or each task of one wide fan-out would name each task of the one before.
            causes, self.pending = self.pending, {}
            join = self.gather(tuple(causes.values()))
            self.pending[str(join)] = join
        return {**self.pending, self.name: self.last} if self.last else dict(self.pending)

    def follow(self, causes: Frontier) -> None:
        for name, seq in causes.items():
            if name != self.name and seq > self.pending.get(name, seq - 1):
                self.pending[name] = seq

    def count(self, label: str) -> int:
        self._counts[label] = number = self._counts.get(label, 0) + 1
        return number

    def spawn(self, label: str = "") -> "Strand":
        # Each label counts on its own, so that work which a replay leaves out renames no other.
        if self.muted:
            label = f"in{self.muted}{label}-"
        name = f"{self.name}.{label}{self.count(label)}"
        if len(name) > _LONGEST_NAME and not self.muted:
            name = f"{zlib.crc32(self.name.encode()):x}{name[len(self.name) :]}"
        child = Strand(name, self.frontier(), self.muted)
        child.gather = self.gather
        return child

    def join(self, child: "Strand") -> None:
        if child.last:  # which follows all that the child started from
            for name, seq in child._inherited.items():
                if self.pending.get(name) == seq:
                    self.pending.pop(name, None)
        self.follow(child.frontier())


class Job:
    """Stands for a thread, or for one job on it, where no asyncio task is running."""


class _Running(threading.local):
    loop: Callable[[], Any] = staticmethod(type(None))
    task_of: Callable[[Any], object]
    """asyncio's ways to find the running loop and its task, once the program has imported it."""

    def task(self) -> object:
        return (loop := self.loop()) and self.task_of(loop)

    def __init__(self) -> None:
        self.job: object = Job()
        self.in_callback = False
        self.atomic = False
        """Inside one operation on state that leaves several events."""


running = _Running()


def current_unit() -> object:
    """Return the task or job that is running."""
    loop = _Running.loop()
    return (loop and _Running.task_of(loop)) or running.job


def find_tasks_with(loop: Callable[[], Any], task_of: Callable[[Any], object]) -> None:
    _Running.task_of, _Running.loop = staticmethod(task_of), staticmethod(loop)
