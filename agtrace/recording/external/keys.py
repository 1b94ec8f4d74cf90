"""The keys of the modelled server: gives each read its version, and each lock its cause."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from agtrace.events import PART, Access, Command, Event, External, Path, Read, Write
from agtrace.recording.external.coming import Coming, identity
from agtrace.recording.timeline import Reason, Want

Held = tuple[str, Path, Any]
"""A state, a path in it, and the identity of a value there."""


@dataclass(slots=True)
class _Key:
    latest: Write | None = None
    whole: Write | None = None
    fields: dict[str | int, Write] = field(default_factory=dict)
    """The writes since that of the whole key."""

    def at(self, path: Path) -> Write | None:
        return self.fields.get(path[1], self.whole) if path[1:] else self.latest


class Keys:
    """Sees each event as it is placed."""

    def __init__(self, accesses: list[Access]) -> None:
        writes = [access for access in accesses if isinstance(access, Write)]
        self._hashes = {(write.state, write.path[0]) for write in writes if write.path[1:]}
        self._found = {access.seq: list(self._finds(access)) for access in accesses}
        self._left = {write.seq: held for write in writes if (held := _leaves(write))}
        self._coming = Coming(
            [(self._left[w.seq], _external(w).command) for w in writes if w.seq in self._left]
        )
        self._releases = _releases(writes)
        self._keys: dict[tuple[str, str | int], _Key] = defaultdict(_Key)
        self._last: dict[Held, Write] = {}
        self._locks: dict[Hashable, dict[int, str]] = defaultdict(dict)
        self._turn: dict[int, int] = {}
        """When each command and write was placed."""

    def wanted(self, event: Event) -> Want | None:
        if not isinstance(event, Access) or event.seq not in self._found:
            return None
        for held in self._found[event.seq]:
            if not self._is_fresh(held, event) and self._coming.can_reach(held, event):
                return Want(held, Reason.VALUE)
        if isinstance(event, Write) and event.via == "create":
            holder = self._key(event).at(event.path)
            release = holder and self._releases.get(holder.seq)
            if release and release.seq not in self._turn:
                return Want(release.seq, Reason.LOCK)
        return None

    def place(self, event: Event) -> Iterator[Hashable]:
        if isinstance(event, Command):
            self._turn[event.seq] = len(self._turn)
        elif isinstance(event, Read) and event.seq in self._found:
            source = self._source(event)
            event.version = source.seq if source else None
        elif isinstance(event, Write) and event.seq in self._found:
            self._write(event)
            if held := self._left.get(event.seq):
                self._coming.arrive(held, _external(event).command)
                self._last[held] = event
                yield held

    def _finds(self, access: Access) -> Iterator[Held]:
        """Yield the values that an access shows to have been there."""
        state, path, value, external = access.state, access.path, access.value, _external(access)
        if external.added is not None and isinstance(value, int):
            if value != external.added:  # else the counter may have been new
                yield state, path, value - external.added
        elif isinstance(access, Read) and not access.missing and not external.partial:
            if (state, *path) in self._hashes and isinstance(value, dict):
                yield from ((state, (*path, name), identity(part)) for name, part in value.items())
            else:
                yield state, path, identity(value)

    def _key(self, access: Access) -> _Key:
        return self._keys[access.state, access.path[0]]

    def _is_fresh(self, held: Held, access: Access) -> bool:
        """Say whether a value was there at some time while the command was under way."""
        write, current = self._last.get(held), self._key(access).at(held[1])
        if write is None or current is None:
            return False
        began = self._turn.get(_external(access).command, 0)
        return write is current or self._turn[current.seq] > began

    def _source(self, access: Access) -> Write | None:
        """Return the latest write that an access saw."""
        current = self._key(access).at(access.path)
        found = [self._last[held] for held in self._found[access.seq] if held in self._last]
        if found:
            return max(found, key=lambda write: self._turn[write.seq])
        if isinstance(access, Write) or _external(access).partial or current is None:
            return current
        explains = current.via == "opaque" or (current.deleted and not self._found[access.seq])
        return current if explains else None

    def _write(self, write: Write) -> None:
        key, previous = self._key(write), self._source(write)
        write.replaces = previous.seq if previous else None
        self._turn[write.seq], key.latest = len(self._turn), write
        if write.path[1:]:
            key.fields[write.path[1]] = write
        else:
            key.whole, key.fields = write, {}
        if write.via == "create" and previous and _may_release(previous):
            write.after, _external(write).guessed = (*write.after, previous.seq), True
        held = [self._locks[owner] for owner in _owners(write)]
        for locks in held:
            locks.pop(write.seq, None)
        _external(write).locks = tuple({name for locks in held for name in locks.values()})
        for locks in held if write.seq in self._releases else ():
            locks[self._releases[write.seq].seq] = write.key


def _external(access: Access) -> External:
    return access.external or External()


def _leaves(write: Write) -> Held | None:
    known = not write.deleted and write.via != "opaque"
    return (write.state, write.path, identity(write.value)) if known else None


def _owners(write: Write) -> list[Hashable]:
    return [(write.seq // PART, write.strand), *filter(None, [write.act])]


def _may_release(write: Write) -> bool:
    return write.deleted or write.via == "opaque"  # a script that checks the token, and deletes


def _releases(writes: list[Write]) -> dict[int, Write]:
    """Return for each key taken as a lock the write with which its holder let go."""
    taken: dict[Hashable, Write] = {}
    releases = {}
    for write in writes:
        holders = [(owner, write.state, write.path) for owner in _owners(write)]
        if write.via == "create":
            taken |= dict.fromkeys(holders, write)
        elif _may_release(write) and (lock := next(filter(None, map(taken.get, holders)), None)):
            releases[lock.seq] = write
    return releases
