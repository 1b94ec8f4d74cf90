"""The state at any step of a run, and each key's history."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from agtrace.audit.trees import ABSENT as ABSENT
from agtrace.audit.trees import Draft
from agtrace.events import Event, Path, State, Write
from agtrace.recording import Recording

Change = State | Write


class Key(NamedTuple):
    """A top-level key of one state. A state that is no mapping has the one key None."""

    state: str
    name: str | None


@dataclass(frozen=True, slots=True)
class Version:
    """What a key held after one step, and the event that made it so."""

    step: int
    change: Change
    value: Any


class CurrentStates:
    """Follows a run's events in order, since a read of a whole state records no value."""

    def __init__(self) -> None:
        self._drafts: dict[str, Draft] = defaultdict(Draft)

    def apply(self, event: Event) -> None:
        if isinstance(event, State):
            self._drafts[event.state] = Draft(event.value)
        elif isinstance(event, Write):
            self._drafts[event.state].put(event.path, _new_value(event))

    def value(self, state: str, path: Path = ()) -> Any:
        value = self._drafts[state].value(path)
        return None if value is ABSENT else value


class States:
    """A run's changes of state, as steps that count from 0."""

    def __init__(self, recording: Recording) -> None:
        self.changes = [event for event in recording.events if isinstance(event, State | Write)]
        self.steps: dict[Key, list[int]] = {}
        """For each key, the steps that changed it."""
        self._keyless: set[str] = set()
        self._keys: dict[str, list[Key]] = defaultdict(list)
        for step, change in enumerate(self.changes):
            for key in self._keys_of(change):
                if key not in self.steps:
                    self._keys[key.state].append(key)
                self.steps.setdefault(key, []).append(step)

    def version(self, key: Key, step: int) -> Version | None:
        """Return a key as it was after a step, or None if nothing had set it yet."""
        steps = self.steps[key]
        end = bisect_right(steps, step)
        if not end:
            return None
        start = end - 1
        while start and self._path_within(key, self.changes[steps[start]]):
            start -= 1
        draft = Draft()
        for change in (self.changes[at] for at in steps[start:end]):
            new = _new_value(change)
            if key.name is not None and (isinstance(change, State) or not change.path):
                new = new.get(key.name, ABSENT) if isinstance(new, dict) else ABSENT
            draft.put(self._path_within(key, change), new)
        return Version(steps[end - 1], self.changes[steps[end - 1]], draft.value())

    def keys_at(self, step: int) -> list[Key]:
        return [key for key, steps in self.steps.items() if steps[0] <= step]

    def _keys_of(self, change: Change) -> Iterator[Key]:
        whole = isinstance(change, State) or not change.path
        if isinstance(change, State) and not isinstance(change.value, dict):
            self._keyless.add(change.state)
        if change.state in self._keyless:
            yield Key(change.state, None)
        elif isinstance(change, Write) and not whole:
            yield Key(change.state, str(change.path[0]))
        else:
            earlier = self._keys[change.state]
            names = change.value if isinstance(change.value, dict) else ()
            yield from dict.fromkeys([*earlier, *(Key(change.state, str(n)) for n in names)])

    def _path_within(self, key: Key, change: Change) -> Path:
        return () if isinstance(change, State) else change.path[key.name is not None :]


def _new_value(change: Change) -> Any:
    return ABSENT if isinstance(change, Write) and change.deleted else change.value
