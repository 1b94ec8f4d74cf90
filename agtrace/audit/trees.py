"""Paths within recorded values: what lies at one, and what a write to one leaves."""

from itertools import pairwise
from typing import Any

from agtrace.events import Path

ABSENT: Any = object()
"""The value of a key that does not exist."""


def part_at(value: Any, path: Path) -> Any:
    """Return what lies at a path within a value, or `ABSENT`."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(str(step), ABSENT)  # plain data spells a number key as text
        elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return ABSENT
    return value


class Draft:
    """A value under a series of writes. What it was given, or has handed out, never changes.

    Lists behave as in Python: a delete closes the gap. A write at the end appends. One further out
    means that events were lost, and the list becomes a mapping by position, so that no item stands
    at an index that it never had.
    """

    def __init__(self, value: Any = ABSENT) -> None:
        self._value = value
        self._private: dict[int, Any] = {}
        """Copies that nobody else holds yet, and so can be changed in place."""

    def put(self, path: Path, value: Any) -> None:
        """Set the part at a path, or with `ABSENT` delete it."""
        if not path:
            self._value = value
            self._private.clear()
        elif value is not ABSENT or part_at(self._value, path) is not ABSENT:
            holder = self._value = self._own(self._value, path[0])
            for step, onward in pairwise(path):
                inner = self._own(part_at(holder, (step,)), onward)
                _set(holder, step, inner)
                holder = inner
            _set(holder, path[-1], value)

    def value(self, path: Path = ()) -> Any:
        part = part_at(self._value, path)
        handed_out = [part]
        for each in handed_out:  # a private container lies only within private ones
            if self._private.pop(id(each), None) is not None and self._private:
                handed_out += each.values() if isinstance(each, dict) else each
        return part

    def _own(self, value: Any, step: str | int) -> Any:
        """Return a value as a private container that can take a step."""
        if isinstance(value, list) and not (isinstance(step, int) and abs(step) <= len(value)):
            value = {str(index): item for index, item in enumerate(value)}
        elif id(value) not in self._private:
            value = value.copy() if isinstance(value, (dict, list)) else {}
        self._private[id(value)] = value
        return value


def _set(holder: Any, step: str | int, value: Any) -> None:
    key = str(step) if isinstance(holder, dict) else step
    if value is ABSENT:
        del holder[key]
    elif key == len(holder):
        holder.append(value)
    else:
        holder[key] = value
