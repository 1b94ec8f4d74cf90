"""The values that one key on a server went through, and what they prove of the order."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from agtrace.audit.detectors.coordination.acts import NEARBY
from agtrace.audit.detectors.coordination.ledger import Ledger, value_at
from agtrace.audit.detectors.coordination.servers import Servers, is_partial
from agtrace.audit.detectors.coordination.values import fingerprint, is_number
from agtrace.audit.history import History
from agtrace.audit.trees import ABSENT
from agtrace.events import Path, Read, Write

UNKNOWN: Any = object()


def versions(history: History) -> "Callable[[str, Path], Versions]":
    """Return what gives the versions at a path of a state. Use it with `history.derived`."""
    return cache(lambda state, path: Versions(history, state, path))


class Versions:
    """Rests on values and sure causes, and not on the timeline."""

    def __init__(self, history: History, state: str, path: Path) -> None:
        self._servers, self._path = history.derived(Servers), path
        ledger = history.derived(Ledger)
        self._writes = [w for w in ledger.writes.after(state, path) if len(w.path) <= len(path)]
        self._opaque = [write for write in self._writes if write.via == "opaque"]
        self._giving: dict[str, list[Write]] = defaultdict(list)
        for write in self._writes:
            self._giving[_identity(value_at(write, path))].append(write)
        self._taking: dict[str, list[Write]] = defaultdict(list)
        for write in self._writes:
            if (before := self.start_of(write)) is not UNKNOWN:
                self._taking[_identity(before)].append(write)
        self._foreign: dict[str, list[Read]] = defaultdict(list)
        """The reads of each value that the run never wrote. The key may have begun with one."""
        for read in ledger.reads.after(state, path):
            shows_it = len(read.path) <= len(path) and not is_partial(read)
            if shows_it and (seen := _identity(value_at(read, path))) not in self._giving:
                self._foreign[seen].append(read)
        self._changed_outside = len(self._foreign) > 1 or any(
            self._was_set_before(read) for reads in self._foreign.values() for read in reads
        )

    def start_of(self, write: Write) -> Any:
        """Return the value that a write shows to have started from, or `UNKNOWN`."""
        if write.external and write.external.added is not None and is_number(write.value):
            start = write.value - write.external.added
            return ABSENT if start == 0 and "0" not in self._giving else start
        if write.via == "create":
            return ABSENT
        read = self._servers.basis(write)
        return value_at(read, self._path) if read and not is_partial(read) else UNKNOWN

    def starting_like(self, read: Read) -> list[Write]:
        """Return the first few writes that started from the value which a read gave."""
        return self._taking.get(_identity(value_at(read, self._path)), [])[: NEARBY // 8]

    def share_a_version(self, read: Read, write: Write) -> bool:
        """Say whether a write started from the very version that a read gave."""
        seen = value_at(read, self._path)
        if self._changed_outside or self.start_of(write) != seen:
            return False
        sources, readers = self._sources(read), (read, self._servers.basis(write) or write)
        if len(sources) != 1:
            return not sources  # then the key began with it
        [source] = sources
        if self._foreign or all(map(self._was_set_before, readers)):
            return source.via != "opaque"
        # The key may also have begun with this value, and come back to it.
        is_blind = source.via == "set" and not source.deleted and self.start_of(source) is UNKNOWN
        return is_blind and not any(self._servers.precedes(each, source) for each in readers)

    def missed(self, read: Read, write: Write) -> bool:
        """Say whether it is sure that a read came before a write."""
        precedes = self._servers.precedes
        if precedes(read, write) or self.share_a_version(read, write):
            return True
        sources = self._sources(read)
        return (
            not (self._changed_outside or precedes(write, read))
            and len(sources) < NEARBY
            and all(precedes(each, write) or precedes(read, each) for each in sources)
        )

    def _sources(self, read: Read) -> list[Write]:
        """Return the first writes that may have given a read its value."""
        giving = self._giving.get(_identity(value_at(read, self._path)), [])
        return [*giving[:NEARBY], *self._opaque[:NEARBY]]

    def _was_set_before(self, access: Read | Write) -> bool:
        return any(self._servers.precedes(write, access) for write in self._writes[: NEARBY // 8])


def _identity(value: Any) -> str:
    return "" if value is ABSENT else fingerprint(value)
