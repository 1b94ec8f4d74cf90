"""Every read and write of state, indexed by key."""

from collections import defaultdict
from typing import Any

from agtrace.audit.detectors.coordination.key_index import KeyIndex
from agtrace.audit.history import History
from agtrace.audit.trees import ABSENT, part_at
from agtrace.events import Access, Agent, Event, Load, Path, Propose, Read, State, Write, spell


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
        self.writing_strands: dict[str, set[str]] = defaultdict(set)
        for write in history.of(Write):
            self.writing_strands[write.state].add(write.strand)
            for owner in (write.state, (write.state, write.act), (write.state, write.agent or "")):
                self.writes.add(owner, write)
        for event in history.among(Read, Agent):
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
        version = self._history.by_seq.get(read.version or 0)
        return version is not None and not self.is_earlier(version, write)

    def value_before(self, write: Write, path: Path | None = None) -> Any:
        """Return what a write replaced at a path, or `ABSENT` if that is nothing or not known."""
        path = write.path if path is None else path
        previous = self._history.by_seq.get(write.replaces or 0)
        if isinstance(previous, State):
            return part_at(previous.value, path)
        return value_at(previous, path) if isinstance(previous, Write) else ABSENT

    def _add(self, read: Read) -> None:
        if read.state in self.writing_strands:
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
