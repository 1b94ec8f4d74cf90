"""The state at any step of a run, and each key's history."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

from agtrace.events import Path, State, Write
from agtrace.recording import Recording

Change = State | Write
ABSENT: Any = object()
"""The value of a key that does not exist."""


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


class States:
    """A run's changes of state, as steps that count from 0."""

    def __init__(self, recording: Recording) -> None:
        self.changes = [event for event in recording.events if isinstance(event, State | Write)]
        self.steps: dict[Key, list[int]] = {}
        """For each key, the steps that changed it."""
        self._keyless: set[str] = set()
        for step, change in enumerate(self.changes):
            for key in self._keys_of(change):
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
        value = ABSENT
        for change in (self.changes[at] for at in steps[start:end]):
            value = self._apply(key, value, change, shared=start == end - 1)
        return Version(steps[end - 1], self.changes[steps[end - 1]], value)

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
            earlier = [key for key in self.steps if key.state == change.state]
            names = change.value if isinstance(change.value, dict) else ()
            yield from dict.fromkeys([*earlier, *(Key(change.state, str(n)) for n in names)])

    def _path_within(self, key: Key, change: Change) -> Path:
        return () if isinstance(change, State) else change.path[key.name is not None :]

    def _apply(self, key: Key, value: Any, change: Change, shared: bool) -> Any:
        new = ABSENT if isinstance(change, Write) and change.deleted else change.value
        if key.name is not None and (isinstance(change, State) or not change.path):
            new = new.get(key.name, ABSENT) if isinstance(new, dict) else ABSENT
        # Later writes change the result in place, and the recording must stay as it is.
        new = new if shared or new is ABSENT else deepcopy(new)
        return _put(value, self._path_within(key, change), new)


def _put(tree: Any, path: Sequence[str | int], value: Any) -> Any:
    if not path:
        return value
    head, *rest = path
    if isinstance(tree, list) and isinstance(head, int) and 0 <= head <= len(tree):
        item = _put(tree[head] if head < len(tree) else ABSENT, rest, value)
        tree[head : head + 1] = [] if item is ABSENT else [item]
        return tree
    if not isinstance(tree, dict):
        tree = dict(enumerate(tree)) if isinstance(tree, list) else {}
    name = head if head in tree else str(head)  # plain data spells a number key as text
    tree[name] = _put(tree.get(name, ABSENT), rest, value)
    if tree[name] is ABSENT:
        del tree[name]
    return tree
