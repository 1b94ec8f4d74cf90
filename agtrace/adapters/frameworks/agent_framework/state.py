"""A workflow's state. Every executor sees a write at once, but values go in and out as copies.

So a change to a value that was read is lost, unless the executor sets it again.
"""

import weakref
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework._workflows._state import State
from msgspec import Raw

from agtrace import usercode
from agtrace.adapters.frameworks.agent_framework.contents import simplified
from agtrace.adapters.frameworks.stores import Store
from agtrace.adapters.patching import patch
from agtrace.events import Discard, Path, Propose
from agtrace.tracer.process import observing
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.state.changes import changes
from agtrace.tracer.state.place import IMMUTABLE, Place
from agtrace.values.encode import encode
from agtrace.values.stretch import items_of

Method = Callable[..., Any]

_has, _look, _set, _delete = State.has, State.get, State.set, State.delete
_states: "WeakKeyDictionary[State, WorkflowState]" = WeakKeyDictionary()


class WorkflowState(Store):
    """Follows one workflow's state, and the copies that its executors hold."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = weakref.ref(state)
        self.root = Place(self, self.content(state.export_state()))
        self.supersteps = 0
        self._copies: dict[int | None, dict[str, tuple[Any, bytes, str | None]]] = {}

    def content(self, obj: Any) -> dict[Any, Any]:
        return {key: simplified(value) for key, value in super().content(obj).items()}

    def got(self, scope: Scope, key: str, value: Any, found: bool) -> None:
        text, location = encode(simplified(value)), usercode.here()
        self.read(scope, (key,), text if found else None, location, missing=not found)
        # The first copy is kept: reading again is how an executor finds its change gone.
        held = self._copies.get(scope.act, {}).get(key)
        if held is None or encode(simplified(held[0])) == held[1]:
            self._hold(scope, key, value, text, location)

    def put(self, scope: Scope, key: str, value: Any, existed: bool) -> None:
        self.root.obj[key] = value
        text, location = encode(simplified(value)), usercode.here()
        super().write(scope, (key,), text, location, "set", existed)
        for other, held in list(self._copies.get(scope.act, {}).items()):
            if other == key or encode(simplified(held[0])) in text:
                del self._copies[scope.act][other]

    def write(self, scope: Scope, path: Path, value: Any, *args: Any, **kwargs: Any) -> None:
        super().write(scope, path, value, *args, **kwargs)
        if scope.answer and (state := self._state()):  # a replay writes for a served tool
            key = str(path[0])
            _delete(state, key) if value is None else _set(state, key, self.root.obj[key])

    def watch_copies(self, act: Scope) -> None:
        self._copies[act.act] = {}

    def conclude(self, act: Scope, sent: Any) -> None:
        """Record as lost what an executor put into a copy, and then neither set nor sent."""
        for key, (copy, before, location) in self._copies.pop(act.act, {}).items():
            after = encode(simplified(copy))
            if after != before and _gains(before, after) and after not in encode(sent):
                fields = {**self.enter(act).about((key,)), "location": location}
                proposal = act.emit(Propose(**fields, value=Raw(after), in_place=True))
                act.emit(Discard(**fields, value=Raw(after), proposal=proposal, reason="in-place"))

    def _hold(self, scope: Scope, key: str, value: Any, text: bytes, where: str | None) -> None:
        if type(value) not in IMMUTABLE and scope.act in self._copies and scope.call is None:
            self._copies[scope.act][key] = value, text, where


def state_of(state: State) -> WorkflowState:
    if state not in _states:
        _states[state] = WorkflowState(state)
    return _states[state]


def install() -> None:
    patch(State, "get")(_get)
    patch(State, "has")(_ask)
    patch(State, "set")(_put)
    patch(State, "delete")(_remove)
    patch(State, "commit")(_commit)
    for name in ("import_state", "clear"):
        patch(State, name)(_replace)


def _gains(before: bytes, after: bytes) -> bool:
    """Say whether a copy holds something new. Sorting or emptying one is only a way to use it."""
    if before.startswith(b"[") and after.startswith(b"["):
        old, new = ([*map(bytes, items_of(text))] for text in (before, after))
        return len(new) > len(old) or not set(new) <= set(old)
    return any(change.text for change in changes(before, after, ()))


def _access(state: State, key: str, act: Callable[[], Any], record: Callable[..., None]) -> Any:
    """Make one access, and give `record` the store, the scope, the outcome and if the key was."""
    scope = observing()
    if scope is None or str(key).startswith("_"):
        return act()
    with lock:
        store = None
        with shield(scope):
            state_of(state).enter(scope)
            scope.run.source.wait(scope.strand())
            store = state_of(state)
        existed, outcome = _has(state, key), act()
        with shield(scope):
            if store:
                record(store, scope, outcome, existed)
        return outcome


def _get(original: Method) -> Method:
    def get(self: State, key: str, default: Any = None) -> Any:
        def record(store: WorkflowState, scope: Scope, value: Any, existed: bool) -> None:
            store.got(scope, key, value, existed)

        return _access(self, key, lambda: original(self, key, default), record)

    return get


def _ask(original: Method) -> Method:
    def has(self: State, key: str) -> Any:
        def record(store: WorkflowState, scope: Scope, _: Any, existed: bool) -> None:
            store.got(scope, key, _look(self, key), existed)

        return _access(self, key, lambda: original(self, key), record)

    return has


def _put(original: Method) -> Method:
    def set_key(self: State, key: str, value: Any) -> None:
        def record(store: WorkflowState, scope: Scope, _: Any, existed: bool) -> None:
            store.put(scope, key, value, existed)

        _access(self, key, lambda: original(self, key, value), record)

    return set_key


def _remove(original: Method) -> Method:
    def delete(self: State, key: str) -> None:
        def record(store: WorkflowState, scope: Scope, *_: Any) -> None:
            store.write(scope, (key,), None, usercode.here())

        _access(self, key, lambda: original(self, key), record)

    return delete


def _commit(original: Method) -> Method:
    def commit(self: State) -> None:
        original(self)
        if store := _states.get(self):
            store.supersteps += 1

    return commit


def _replace(original: Method) -> Method:
    def replace(self: State, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        _states.pop(self, None)  # a checkpoint's values are the start of another state

    return replace
