"""What can be proved about state that a server keeps.

The timeline is only a likely order of what several processes did there. An error must follow from
causes, values and ticks, which no clock changes.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from agtrace.audit.detectors.coordination.acts import is_within
from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.values import holds
from agtrace.audit.history import History
from agtrace.audit.order import Order
from agtrace.audit.patterns import regex
from agtrace.events import PART, Access, Command, Event, External, Read, Write

_PASSING = frozenset({"cache", "cached", "memo", "last", "latest", "heartbeat", "alive", "ping"})
_MOMENT = regex(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d+\S*|[12]\d{9}(\.\d+|\d{3})?")


class Servers:
    """Build it with `history.derived(Servers)`."""

    def __init__(self, history: History) -> None:
        self._history = history
        commands = history.of(Command)
        self._expiring = {(key,) for command in commands for key in command.expires}
        self.reads = [read for read in history.of(Read) if _is_linked(read)] if commands else []
        self.writes = (
            [write for write in history.of(Write) if _is_linked(write)] if commands else []
        )

    def is_passing(self, write: Write) -> bool:
        """Say whether a value is by its nature the latest of many, as in a cache or a heartbeat."""
        named = _PASSING.intersection(words_of(write.key))
        return bool(named) or write.path[:1] in self._expiring or is_moment(write.value)

    def precedes(self, first: Event, second: Event) -> bool:
        """Say whether one event was surely over before another began."""
        external = getattr(second, "external", None)
        began = external.command if external else second.seq
        if first.seq // PART == began // PART and first.seq < began:
            return True
        if _ticked_before(first, self._history.by_seq.get(began, second)):
            return True
        return self._history.order.before(first, second) and self._sure.before(first, second)

    def informs(self, first: Event, second: Event) -> bool:
        """Say whether word of one event may have reached another, through a key too."""
        return self._history.order.before(first, second) or self._by_word.before(first, second)

    def basis(self, write: Write) -> Read | None:
        """Return the read of the same key from which a write was worked out."""
        return self._bases.get(write.seq)

    def share_a_script(self, one: Write, other: Write) -> bool:
        """Say whether two acts may have taken turns by commands whose meaning is not known."""
        return not self._scripted[one.act].isdisjoint(self._scripted[other.act])

    def changed_outside(self) -> Iterator[str]:
        """Yield the keys that were read with a value which no write of the run explains."""
        for read in self.reads:
            if read.version is None and not read.missing and not is_partial(read):
                ledger = self._history.derived(Ledger)
                first = next(ledger.writes.after(read.state, read.path), None)
                if first and self.precedes(first, read):
                    yield read.key

    @cached_property
    def _sure(self) -> Order:
        return self._order_with(
            lambda event, external: event.after[:-1] if external.guessed else event.after
        )

    @cached_property
    def _by_word(self) -> Order:
        def causes(event: Event, external: External) -> tuple[int, ...]:
            source = event.version if isinstance(event, Read) else None
            if isinstance(event, Write) and event.via != "set":
                source = event.replaces
            return (*event.after, source) if source else event.after

        return self._order_with(causes)

    def _order_with(self, causes: Callable[[Event, External], tuple[int, ...]]) -> Order:
        events = [
            msgspec.structs.replace(event, after=causes(event, external))
            if (external := getattr(event, "external", None))
            else event
            for event in self._history.events
        ]
        return Order(replace(self._history.recording, events=events))

    @cached_property
    def _bases(self) -> dict[int, Read]:
        position = self._history.order.position
        latest: dict[Hashable, Access] = {}
        bases = {}
        for access in sorted([*self.reads, *self.writes], key=lambda a: position[a.seq]):
            owners = access.strand, access.act or -1 - access.seq // PART
            for owner in owners if isinstance(access, Write) else ():
                found = (latest.get((owner, access.state, access.path[:depth])) for depth in (1, 2))
                read = max(filter(None, found), key=lambda a: a.seq, default=None)
                if isinstance(read, Read) and self._leads_to(read, access):
                    bases[access.seq] = read
                    break
            latest.update(((owner, access.state, access.path), access) for owner in owners)
        return bases

    def _leads_to(self, read: Read, write: Access) -> bool:
        history, act = self._history, self._history.act_of(write)
        if not history.order.before(read, write):
            return False
        if act is None or is_within(history, read, act.seq):
            return True
        return not read.missing and holds(act.arguments, read.value)

    @cached_property
    def _scripted(self) -> dict[int | None, set[Hashable]]:
        found: dict[int | None, set[Hashable]] = defaultdict(set)
        for write in self.writes:
            if write.via == "opaque":
                found[write.act].add((write.state, write.path[0]))
        return found


def words_of(name: str) -> list[str]:
    """Return the words of a key or a field, as in `cache:userProfile`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_moment(value: Any) -> bool:
    """Say whether a value is a clock's reading."""
    return not isinstance(value, (list, dict)) and bool(_MOMENT.fullmatch(str(value)))


def is_partial(read: Read) -> bool:
    return bool(read.external and read.external.partial)


def _ticked_before(first: Event, second: Event) -> bool:
    counts = isinstance(first, Write) and first.external is not None and first.via == "set"
    return counts and first.run == second.run and 0 < first.tick <= second.tick


def _is_linked(access: Access) -> bool:
    return bool(access.external and access.external.command and access.path)
