"""Every read and write of state, indexed by key."""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, Generic, TypeVar

from agtrace.audit.detectors.coordination.values import ABSENT, part_at
from agtrace.audit.history import History
from agtrace.events import Access, Agent, Event, Load, Path, Propose, Read, State, Write, spell

A = TypeVar("A", bound=Access)


class KeyIndex(Generic[A]):
    """Finds the accesses that overlap a key: those of the key, around it and inside it.

    Accesses are filed under an owner, such as a state or one act's share of it, in timeline order.
    """

    def __init__(self, position: dict[int, int]) -> None:
        self._position = position
        self._at: dict[tuple[Hashable, Path], list[A]] = defaultdict(list)
        self._inside: dict[tuple[Hashable, Path], list[A]] = defaultdict(list)

    def add(self, owner: Hashable, access: A) -> None:
        self._at[owner, access.path].append(access)
        for depth in range(len(access.path)):
            self._inside[owner, access.path[:depth]].append(access)

    def after(self, owner: Hashable, path: Path, event: Event | None = None) -> Iterator[A]:
        """Yield the accesses later than an event, or all of them, earliest first."""
        start = self._place(event) if event else -1
        runs = [
            map(found.__getitem__, range(bisect_right(found, start, key=self._place), len(found)))
            for found in self._overlapping(owner, path)
        ]
        return runs[0] if len(runs) == 1 else iter(heapq.merge(*runs, key=self._place))

    def last(self, owner: Hashable, path: Path, before: Event) -> A | None:
        end = self._place(before)
        latest = [
            found[at - 1]
            for found in self._overlapping(owner, path)
            if (at := bisect_left(found, end, key=self._place))
        ]
        return max(latest, key=self._place, default=None)

    def has(self, owner: Hashable, path: Path) -> bool:
        return bool(self._overlapping(owner, path))

    def _overlapping(self, owner: Hashable, path: Path) -> list[list[A]]:
        around = [self._at.get((owner, path[:depth])) for depth in range(len(path) + 1)]
        return [found for found in (*around, self._inside.get((owner, path))) if found]

    def _place(self, event: Event) -> int:
        return self._position[event.seq]


class Ledger:
    """The accesses of a run to the states that something wrote.

    They are filed under the state's name and under `(state, act)`; writes also under
    `(state, agent)`. A read that is inferred from an act's code stands where that act began.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self.position = history.order.position
        self.states = {state.state: state for state in history.of(State)}
        self.reads: KeyIndex[Read] = KeyIndex(self.position)
        self.writes: KeyIndex[Write] = KeyIndex(self.position)
        self.all_reads: list[Read] = []
        for write in history.of(Write):
            for owner in (write.state, (write.state, write.act), (write.state, write.agent or "")):
                self.writes.add(owner, write)
        for event in history.events:
            if isinstance(event, Read) and event.message is None:
                self._add(event)
            elif isinstance(event, Agent):
                for load in event.loads:
                    self._infer(event, load)

    def is_watched(self, state: str) -> bool:
        return state not in self.states or self.states[state].watched

    def is_earlier(self, first: Event, second: Event) -> bool:
        """Say whether one event came first on the timeline, which need not make it a cause."""
        return self.position[first.seq] < self.position[second.seq]

    def saw(self, read: Read, write: Write) -> bool:
        """Say whether a read gave the value of a write, or a later one."""
        if read.version is None and not read.snapshot:
            return self.is_earlier(write, read)
        return self.position.get(read.version or 0, -1) >= self.position[write.seq]

    def value_before(self, write: Write, path: Path | None = None) -> Any:
        """Return what a write replaced at a path, or `ABSENT` if that is nothing or not known."""
        path = write.path if path is None else path
        previous = self._history.by_seq.get(write.replaces or 0)
        if isinstance(previous, State):
            return part_at(previous.value, path)
        return value_at(previous, path) if isinstance(previous, Write) else ABSENT

    def _add(self, read: Read) -> None:
        if self.writes.has(read.state, ()):
            self.all_reads.append(read)
            self.reads.add(read.state, read)
            self.reads.add((read.state, read.act), read)

    def _infer(self, act: Agent, load: Load) -> None:
        state = self.states.get(act.states.get(load.argument, ""))
        if state is None or state.watched:
            return
        given = part_at(act.arguments, (load.argument,))
        # A name is used again until its object first changes, so only the value tells which it was.
        if self.is_earlier(state, act) or given == state.value:
            self._add(inferred_read(act, load, state.state))


def inferred_read(act: Agent, load: Load, state: str) -> Read:
    """Return the read that a look-up in an act's code would have made as the act began."""
    value = part_at(act.arguments, (load.argument, *load.path))
    return Read(
        seq=act.seq,
        agent=act.agent,
        act=act.seq,
        strand=act.strand,
        location=line_in(act, load.line),
        state=state,
        key=spell(load.path) or state,
        path=load.path,
        value=None if value is ABSENT else value,
        missing=value is ABSENT,
    )


def line_in(act: Agent, line: int) -> str | None:
    return act.location and f"{act.location.rpartition(':')[0]}:{line}"


def value_at(access: Read | Write, path: Path) -> Any:
    """Return what an access shows of a path at or inside its own, else `ABSENT`."""
    gone = access.missing if isinstance(access, Read) else access.deleted
    if gone or path[: len(access.path)] != access.path:
        return ABSENT
    return part_at(access.value, path[len(access.path) :])


def deeper(one: Access, other: Access) -> Path:
    """Return the path that two overlapping accesses both cover."""
    return max(one.path, other.path, key=len)


def changed_in_place(write: Write, held: Read) -> bool:
    """Say whether a write altered the very object that a reader was given, and may still hold."""
    depth = len(write.path) - len(held.path)
    return held.live and (
        depth > 0 or (depth == 0 and write.via in ("append", "clear", "diff", "guess"))
    )


def copies_through(history: History) -> set[int]:
    """Return the reads of a whole state that only hand it back, as `return {**state, ...}` does."""
    last = {read.act: read for read in history.of(Read) if not read.path and read.snapshot}
    proposed: dict[int | None, set[str]] = defaultdict(set)
    for proposal in history.of(Propose):
        proposed[proposal.act].add(proposal.key)
    return {
        read.seq
        for read in last.values()
        if (act := history.act_of(read))
        and isinstance(act.result, dict)
        and act.result.keys() - proposed[act.seq]
    }
