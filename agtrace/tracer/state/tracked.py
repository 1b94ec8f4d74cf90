"""One state, the versions of its keys in each run, and the events that its accesses become."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from msgspec import Raw

from agtrace import usercode
from agtrace.events import Path, Read, State, Via, Write, spell
from agtrace.tracer import schemas
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.state.due import note_write
from agtrace.tracer.state.long_lists import LongList, is_long
from agtrace.tracer.state.parts import odd_key
from agtrace.tracer.strands import Strand
from agtrace.values.encode import encode
from agtrace.values.stretch import Text, as_field

if TYPE_CHECKING:
    from agtrace.tracer.state.place import Place


class Versions:
    """The latest event that shaped each key of a state, in one run."""

    __slots__ = ("_at", "_below", "first", "name")

    def __init__(self, name: str, first: int | None = None) -> None:
        self.name = name
        self.first = first
        self._at: dict[Path, int] = {}
        self._below: dict[Path, int] = {}

    def of(self, path: Path) -> int | None:
        latest = self._below.get(path, 0)
        for depth in range(len(path) + 1):
            latest = max(latest, self._at.get(path[:depth], 0))
        return latest or self.first

    def advance(self, path: Path, seq: int) -> None:
        self._at[path] = seq
        for depth in range(len(path)):
            self._below[path[:depth]] = seq

    def about(self, path: Path) -> dict[str, Any]:
        """Return the fields that say which key an event is about."""
        return {"state": self.name, "key": spell(path) or self.name, "path": path}

    def write(self, scope: Scope, event: Write, existed: bool, strand: Strand | None = None) -> int:
        event.replaces = self.of(event.path) if existed else None
        seq = scope.emit(event, strand)
        self.advance(event.path, seq)
        return seq


class Tracked:
    """State from `shared()`. Subclasses record other things that are looked into by key."""

    root: "Place"
    schema: Any = None
    _has_outlived_a_run = False
    is_state = True
    """Whether passing it on only shares it, so that it is recorded by name."""
    follows_aliases = True
    """Whether changes are looked for even while no traced call holds the object."""

    def __init__(self, name: str, find_scope: Callable[[], Scope | None]) -> None:
        self.name = name
        self._find_scope = find_scope
        self._versions: WeakKeyDictionary[Run, Versions] = WeakKeyDictionary()
        self._bystander: Scope | None = None
        self._writers: dict[str, str] = {}

    def scope(self) -> Scope | None:
        """Return the scope that an access belongs to, or None if it is not to be recorded."""
        scope = None if usercode.is_at_debugger_prompt() else self._find_scope()
        if scope and current.get() is None and self._bystander:
            # A thread that knows of no run still acts on the run that uses this state.
            if not self._bystander.run.closed:
                return self._bystander
            self._bystander, self._has_outlived_a_run = None, True
        # To print the result after a `trace` begins no run.
        is_afterwards = self._has_outlived_a_run and current.get() is None
        return None if scope and is_afterwards and scope.run not in self._versions else scope

    def close(self) -> None:
        """Record no more accesses."""
        self._find_scope = lambda: None

    def prepare_for_change(self, scope: Scope) -> None:
        """Called when comparing has found a change, before its author is known."""
        self.enter(scope)

    def enter(self, scope: Scope) -> Versions:
        """Return this state's versions in a run. Its first use there records it whole."""
        run = scope.run
        if versions := self._versions.get(run):
            return versions
        with lock:
            run.source.wait(scope.strand())
            if run not in self._versions:
                self._versions[run] = self._introduce(scope)
        return self._versions[run]

    def encode_list(self, place: "Place") -> Text:
        """Return the encoding of a list. From now on, a long one is looked at for changes only."""
        text = place.encoded()
        if is_long(place.obj, text):
            place.long = LongList(place.refer)
            return place.long.look(place.obj)
        return text

    def read(
        self, scope: Scope, path: Path, value: Text | None, location: str | None, **flags: Any
    ) -> int:
        versions = self.enter(scope)
        event = Read(**versions.about(path), version=versions.of(path), location=location, **flags)
        event.value = as_field(value)
        scope.touch(self, path)
        return scope.emit(event)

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
        """Record a new value at a path, or with None that the key was deleted."""
        versions = self.enter(scope)
        event = Write(**versions.about(path), deleted=value is None, via=via, location=location)
        event.value = as_field(value)
        if scope.run.due and self.follows_aliases:
            event.unaware = note_write(scope, self, path)
        if path and not existed and type(path[-1]) is str:
            event.exact_key = snapshot(odd_key(self.root.obj, path))
        seq = versions.write(scope, event, existed, strand)
        scope.touch(self, path)
        model = (scope.schemas and scope.schemas.state) or self.schema
        # Checking a long list again at each append would be quadratic.
        if model and path and (len(path) != 2 or existed or type(path[1]) is str):
            schemas.check_write(scope, model, seq, self.root.obj, path[0])
        if scope.agent:
            self._writers[spell(path[:1])] = scope.run.id

    def _introduce(self, scope: Scope) -> Versions:
        run = scope.run
        name = run.name_state(self.name)
        run.states[name] = self
        self._bystander = Scope(run, run.first_strand) if run.awake else self._bystander
        event = State(state=name, value=Raw(encode(self.root.obj)), inherited=dict(self._writers))
        event.inherited |= self.root.survey(run)
        # A forked child meets what its own run wrote.
        event.inherited = {key: by for key, by in event.inherited.items() if by != run.id}
        event.call = scope.call
        # What was there before belongs to no agent, whoever happens to use it first.
        return Versions(name, run.emit(event, scope.strand()))
