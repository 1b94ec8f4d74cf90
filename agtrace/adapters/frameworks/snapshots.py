"""A framework's private copy of its state, as one agent is given it.

Reads are of the committed versions. A change in place is only a proposal, which the framework
may never hear of.
"""

from collections.abc import Collection
from operator import is_
from typing import Any

from msgspec import Raw

from agtrace import usercode
from agtrace.events import Discard, Path, Propose, Read, Via, Write
from agtrace.tracer import process
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope
from agtrace.tracer.state import access
from agtrace.tracer.state.long_lists import LongList, is_long
from agtrace.tracer.state.place import Place, places
from agtrace.tracer.state.shared import watch
from agtrace.tracer.state.tracked import Tracked, Versions
from agtrace.tracer.strands import Strand
from agtrace.values.classes import attributes
from agtrace.values.encode import encode
from agtrace.values.stretch import Text, as_field

_EMPTY = (b"[]", b"{}", b'""', b"null", b"0", b"false")


class Committed(Versions):
    """A framework's own state. Every copy of it has the same items in its long lists."""

    __slots__ = ("_items", "lists")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.lists: dict[Path, LongList] = {}
        self._items: dict[Path, list[Any]] = {}
        """What each held at its last look."""

    def encode(self, path: Path, value: Any, reach: int | None = None) -> Text:
        """Return the encoding of a value that is, or is about to be, at a path.

        With `reach`, it is for code that sees only so many of a list's last items. A change inside
        an earlier one is then left for the next commit to find.
        """
        if type(value) is not list or len(path) != 1:
            self.lists.pop(path, None)
            self._items.pop(path, None)
            return encode(value)
        with lock:
            if path not in self.lists:
                if not is_long(value, text := encode(value)):
                    return text
                self.lists[path] = LongList()
            before, self._items[path] = self._items.get(path), value.copy()
            long = self.lists[path]
            if reach is None or not before or not _begins_with(value, before):
                return long.look(value)
            return long.look_at_tail(value, reach) if reach else long.extend(value)


class Snapshot(Tracked):
    """One copy. Reads of the `uncommitted` keys are put off until those have a version."""

    follows_aliases = False

    def __init__(self, versions: Committed, uncommitted: Collection[str] = ()) -> None:
        super().__init__(versions.name, process.observing)
        self._committed = versions
        self._uncommitted = uncommitted
        self._postponed: list[Read] = []
        self._read_back: set[str] = set()
        self._original: dict[str, Any] = {}
        self.changed: dict[str, Propose] = {}
        """The last change in place under each top-level key."""

    def watch(self, copy: Any, reader: Scope | None = None) -> Any:
        """Return what to give the agent in place of the copy."""
        self._original = dict(_fields(copy))
        watcher = watch(self, copy)
        self.root.keeps_identity = True
        if watcher is None:
            if reader:  # no key can be told from another
                self.read(reader, (), None, reader.location)
            return copy
        if watcher is copy:  # a stand-in has been entered already
            places.put(watcher, self.root)
        return watcher

    def hand_on(self, value: Any) -> Any:
        """Return the real object for a value that leaves the agent. Sending it all reads it all."""
        if value is self.root.stand_in:
            access.read_whole(self.root, hands_out=False)
        return access.unwrap(value)

    def let_go(self, scope: Scope) -> None:
        """Record what the agent last changed in place. It is done with this copy."""
        with lock:
            for place in [place for place in scope.held if place.state is self]:
                place.settle(scope)
                place.let_go(scope.run)
        self.close()

    def enter(self, scope: Scope) -> Versions:
        return self._committed

    def encode_list(self, place: Place) -> Text:
        return self._committed.encode(place.path, place.obj, place.reach)

    def read(
        self, scope: Scope, path: Path, value: Text | None, location: str | None, **flags: Any
    ) -> int:
        if path and path[0] in self.changed:  # the agent's own change, which has no version
            self._read_back.add(str(path[0]))
            return 0
        if not self._uncommitted or (path and path[0] not in self._uncommitted):
            return super().read(scope, path, value, location, snapshot=True, **flags)
        event = Read(**self._committed.about(path), location=location, **flags)
        event.value = as_field(value)
        self._postponed.append(event)
        return scope.strand().last

    def read_keys(self, scope: Scope, values: dict[str, Any]) -> None:
        for key, value in values.items():
            self.read(scope, (key,), self._committed.encode((key,), value), usercode.here())

    def keys_read(self) -> set[str]:
        return {str(event.path[0]) for event in self._postponed if event.path and not event.missing}

    def emit_postponed(self, scope: Scope, strand: Strand) -> None:
        for event in self._postponed:
            event.version = self._committed.of(event.path)
            scope.emit(event, strand)

    def write(
        self,
        scope: Scope,
        path: Path,
        value: Text | None,
        location: str | None,
        via: Via = "set",
        existed: bool = True,
        strand: Strand | None = None,
    ) -> None:
        if path and value is not None:  # dropping a key from one's own copy loses nothing
            event = Propose(**self._committed.about(path), in_place=True, location=location)
            event.value = as_field(value)
            scope.emit(event, strand)
            self.changed[str(path[0])] = event

    def conclude(
        self,
        scope: Scope,
        strand: Strand,
        committed: dict[str, Any],
        schema: Collection[str],
        returned: Collection[str],
    ) -> None:
        """Record what became of each change in place that the agent did not also return."""
        now = _fields(self.root.obj) if self.changed else {}
        for key, proposal in self.changed.items():
            if key in returned or key not in now:
                continue
            value, about = encode(now[key]), self._committed.about((key,))
            if key in committed and now[key] is committed[key] is self._original.get(key):
                # A shallow copy shares its lists with the state, so the change took effect.
                write = Write(**about, via="diff", proposal=proposal.seq, value=Raw(value))
                write.location = proposal.location
                self._committed.write(scope, write, True, strand)
            elif not self._is_harmless(key, value, committed, schema):
                discard = Discard(**about, proposal=proposal.seq, reason="in-place")
                discard.value, discard.location = Raw(value), proposal.location
                scope.emit(discard, strand)

    def _is_harmless(
        self, key: str, value: bytes, committed: dict[str, Any], schema: Collection[str]
    ) -> bool:
        if key in committed:
            return value == encode(committed[key])
        # A default for a missing key, or a scratch note that the agent used itself.
        return value in _EMPTY or (key not in schema and key in self._read_back)


def _begins_with(items: list[Any], start: list[Any]) -> bool:
    return len(items) >= len(start) and all(map(is_, items, start))


def _fields(state: Any) -> dict[str, Any]:
    return state if isinstance(state, dict) else attributes(state)
