"""Which writes each write replaced, and what of them it did not keep."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from agtrace.audit.detectors.coordination.acts import NEARBY
from agtrace.audit.detectors.coordination.ledger import Ledger, deeper, value_at
from agtrace.audit.detectors.coordination.values import added, is_empty
from agtrace.audit.finding import Severity
from agtrace.audit.history import History
from agtrace.audit.trees import ABSENT, part_at
from agtrace.events import Path, Propose, Read, Write, spell

Shape = Literal["lost update", "race", "unread", "reducer", "wrong item"]
_APPENDERS = 4


class Clash(Struct, frozen=True):
    """The two values that two writes gave to the path that both cover."""

    path: Path
    old: Any
    new: Any
    own: Any
    """The part of `old` that its write brought, rather than found there."""


class Loss(Struct, frozen=True):
    """A write that did not survive another."""

    shape: Shape
    severity: Severity
    lost: Write | Propose
    kept: Write | Propose
    clash: Clash
    read: Read | None = None
    inferred: bool = False

    @property
    def key(self) -> str:
        # Where a whole list was replaced, the fault is not about one position in it.
        shallow = min(self.lost.path, self.kept.path, key=len)
        inside = self.clash.path[len(shallow) :]
        is_moved = int in map(type, inside) and getattr(self.kept, "via", None) != "set"
        whole = self.shape != "reducer" and (shallow == self.kept.path or is_moved)
        return spell(shallow if whole and shallow else self.clash.path) or self.kept.key


class _Key(Struct):
    standing: list[Write] = []
    """The write that gave this key its value, after the last few that it only added to."""
    inner: "dict[str | int, _Key]" = {}


def replacements(history: History) -> Iterator[tuple[Write, list[Write]]]:
    """Yield each write of an agent, with the writes of other agents or calls that it displaced."""
    states: dict[str, _Key] = defaultdict(_Key)
    for write in history.of(Write):
        if write.external:
            continue
        key = states[write.state]
        covering = key.standing
        for step in write.path:
            key = key.inner.get(step) or key.inner.setdefault(step, _Key())
            covering = key.standing or covering
        if _only_adds(history, write):
            others = [earlier for earlier in key.standing if earlier.agent != write.agent]
            key.standing, key.inner = [*others[-_APPENDERS:], write], {}
            continue
        displaced = [
            lost
            for lost in (*(_written_inside(key) if key.inner else ()), *reversed(covering))
            if lost.agent and (lost.act != write.act or history.order.concurrent(lost, write))
        ]
        key.standing, key.inner = [write], {}
        if write.agent and displaced:
            yield write, displaced[: 8 * NEARBY]


def clash_of(ledger: Ledger, lost: Write, write: Write) -> Clash | None:
    """Return what two overlapping writes disagree about, unless the first left that alone."""
    path = deeper(lost, write)
    old, new, before = value_at(lost, path), value_at(write, path), ledger.value_before(lost, path)
    if len(path) > len(lost.path) and old == before:
        return None
    if len(path) > len(write.path) and isinstance(path[-1], int):
        items = part_at(write.value, path[len(write.path) : -1])
        if new != old and (lost.replaces is None or new is ABSENT):  # an item can move in its list
            return Clash(path[:-1], [old], items, [old])
    own = added(before, old)
    return Clash(path, old, new, old if is_empty(own) else own)


def proposal_of(history: History, write: Write) -> Propose | None:
    proposal = history.by_seq.get(write.proposal or 0)
    return proposal if isinstance(proposal, Propose) else None


def _only_adds(history: History, write: Write) -> bool:
    if write.via != "reducer":
        return write.via == "append"
    # A reducer that just takes the newest value replaces the old one like any other write.
    proposal, previous = proposal_of(history, write), history.by_seq.get(write.replaces or 0)
    same_step = isinstance(previous, Write) and history.order.concurrent(previous, write)
    return same_step or proposal is None or proposal.value != write.value


def _written_inside(key: _Key) -> list[Write]:
    keys = list(key.inner.values())
    for inner in keys:
        keys += inner.inner.values()
    return [write for inner in reversed(keys) for write in inner.standing]
