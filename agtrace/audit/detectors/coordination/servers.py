"""What can be proved about state that a server keeps.

The timeline is only a likely order of what several processes did there. An error must follow from
causes and values, which no clock changes.
"""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from agtrace.audit.detectors.coordination.acts import NEARBY, is_within
from agtrace.audit.detectors.coordination.ledger import Ledger, value_at
from agtrace.audit.detectors.coordination.values import fingerprint, holds, is_number
from agtrace.audit.history import History
from agtrace.audit.order import Order
from agtrace.audit.trees import ABSENT
from agtrace.events import PART, Access, Command, Event, Path, Read, Write

UNKNOWN: Any = object()

_PASSING = frozenset({"cache", "cached", "memo", "last", "latest", "heartbeat", "alive", "ping"})
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d+\S*|[12]\d{9}(\.\d+|\d{3})?")


class Servers:
    """Build it with `history.derived(Servers)`."""

    def __init__(self, history: History) -> None:
        self._history = history
        commands = history.of(Command)
        self._expiring = {key for command in commands for key in command.expires}
        self.reads = [read for read in history.of(Read) if _is_linked(read)] if commands else []
        self.writes = (
            [write for write in history.of(Write) if _is_linked(write)] if commands else []
        )

    def expires(self, access: Access) -> bool:
        return access.path[0] in self._expiring

    def is_passing(self, write: Write) -> bool:
        """Say whether a value is by its nature the latest of many, as in a cache or a heartbeat."""
        named = _PASSING.intersection(words_of(write.key))
        return bool(named) or (
            not isinstance(write.value, list | dict) and bool(_MOMENT.fullmatch(str(write.value)))
        )

    def precedes(self, first: Event, second: Event) -> bool:
        """Say whether one event was over before another began: by a cause, or in one process."""
        external = getattr(second, "external", None)
        began = external.command if external else second.seq
        in_one_process = first.seq // PART == began // PART and first.seq < began
        return in_one_process or self._history.order.before(first, second)

    def informs(self, first: Event, second: Event) -> bool:
        """Say whether word of one event may have reached another, through a key too."""
        return self._history.order.before(first, second) or self._by_word.before(first, second)

    def basis(self, write: Write) -> Read | None:
        """Return the read of the same key from which a write was worked out."""
        return self._bases.get(write.seq)

    def value_before(self, write: Write, path: Path) -> Any:
        """Return the value that a write shows to have started from, or `UNKNOWN`."""
        if write.external and write.external.added is not None and is_number(write.value):
            return write.value - write.external.added
        read = self.basis(write)
        if write.via == "create":
            return ABSENT
        return value_at(read, path) if read and not is_partial(read) else UNKNOWN

    def missed(self, read: Read, write: Write, path: Path) -> bool:
        """Say whether it is sure that a read came before a write."""
        if self.precedes(read, write):
            return True
        seen, top = value_at(read, path), (read.state, path[0])
        if top in self._unexplained:
            return False
        alike = self._sources(read.state, path).get(_identity(seen), [])
        possible = [*alike[:NEARBY], *self._opaque[top][:NEARBY]]
        sources = [source for source in possible if not self.precedes(read, source)]
        if max(len(alike), len(self._opaque[top])) > NEARBY and len(sources) > 1:
            return False
        if all(self.precedes(source, write) for source in sources):
            return True
        # Both started from a value that was written only once.
        return len(sources) == 1 and seen is not ABSENT and self.value_before(write, path) == seen

    def share_a_script(self, one: Write, other: Write) -> bool:
        """Say whether two acts may have taken turns by commands whose meaning is not known."""
        return not self._scripted[one.act].isdisjoint(self._scripted[other.act])

    @cached_property
    def _by_word(self) -> Order:
        def informed(event: Event) -> Event:
            source = event.version if isinstance(event, Read) else None
            if isinstance(event, Write) and event.via != "set":
                source = event.replaces
            if source and getattr(event, "external", None):
                return msgspec.structs.replace(event, after=(*event.after, source))
            return event

        recording = self._history.recording
        return Order(replace(recording, events=list(map(informed, recording.events))))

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

    def _sources(self, state: str, path: Path) -> dict[str, list[Write]]:
        """Return the writes that gave a path each of its values."""
        if (state, path) not in self._by_value:
            found = self._by_value[state, path] = defaultdict(list)
            for write in self._history.derived(Ledger).writes.after(state, path):
                found[_identity(value_at(write, path))].append(write)
        return self._by_value[state, path]

    @cached_property
    def _by_value(self) -> dict[tuple[str, Path], dict[str, list[Write]]]:
        return {}

    @cached_property
    def _opaque(self) -> dict[Hashable, list[Write]]:
        found: dict[Hashable, list[Write]] = defaultdict(list)
        for write in self.writes:
            if write.via == "opaque":
                found[write.state, write.path[0]].append(write)
        return found

    @cached_property
    def _scripted(self) -> dict[int | None, set[Hashable]]:
        found: dict[int | None, set[Hashable]] = defaultdict(set)
        for key, writes in self._opaque.items():
            for write in writes:
                found[write.act].add(key)
        return found

    @cached_property
    def _unexplained(self) -> set[Hashable]:
        """The keys that showed a value which is neither from the run nor their first."""
        ledger, keys = self._history.derived(Ledger), set[Hashable]()
        first: dict[Hashable, str] = {}
        for read in self.reads:
            if read.version is None and not is_partial(read):
                seen = _identity(value_at(read, read.path))
                earlier = next(ledger.writes.after(read.state, read.path), None)
                if (
                    first.setdefault((read.state, read.path), seen) != seen
                    or (earlier and self.precedes(earlier, read))
                    or (not read.missing and seen in self._sources(read.state, read.path))
                ):
                    keys.add((read.state, read.path[0]))
        return keys


def words_of(name: str) -> list[str]:
    """Return the words of a key or a field, as in `cache:userProfile`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_partial(read: Read) -> bool:
    return bool(read.external and read.external.partial)


def _is_linked(access: Access) -> bool:
    return bool(access.external and access.external.command and access.path)


def _identity(value: Any) -> str:
    return "" if value is ABSENT else fingerprint(value)
