"""The assignments that a waiting act is about to make, to objects whose reads cannot be seen.

If another act sets such a key meanwhile, the assignment is sure to have missed that. So a lost
update is proved on an item that was taken out of a list, even if it leaves an equal value.
"""

import sys
from dataclasses import dataclass
from functools import reduce
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from agtrace.events import Path, Unaware
from agtrace.tracer.scope import Scope
from agtrace.tracer.state.blind import Span, blind_in
from agtrace.values.classes import attributes, is_atom
from agtrace.values.encode import encode

if TYPE_CHECKING:
    from agtrace.tracer.state.tracked import Tracked

Target = tuple[int, str | int]
"""The identity of an object, and a key of it. A reference would count as another name for it."""


@dataclass(slots=True)
class Assignment:
    span: Span
    is_sure: bool
    """Whether nothing but the act's failure can stop it now."""
    missed: "tuple[Tracked, Path] | None" = None
    """Where another act has written since the wait began."""


class Due:
    """What one act is about to assign, in its own function or in one that this has called."""

    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._assignments: dict[Target, Assignment] = {}
        self.has_failed = False

    def update(self, act: Scope, waiting: object) -> None:
        """Note where the act's code has come to. Its changes so far must be recorded already."""
        frames = [] if act.ended or act.home.muted else self._frames(waiting)
        if not (frames or act.ended):
            return
        done, due = self._assignments, act.run.due
        self._assignments = {
            target: done.pop(target, new) for target, new in _ahead(frames).items()
        }
        for target, assignment in self._assignments.items():
            due.setdefault(target, {})[act] = assignment
        for target, assignment in done.items():
            span, has_run = assignment.span, assignment.is_sure and not self.has_failed
            if assignment.missed and span.is_update and has_run:
                _record_equal(act, target, *assignment.missed, span.location)
            del due[target][act]
            if not due[target]:
                del due[target]

    def _frames(self, waiting: Any) -> list[FrameType]:
        """Return the act's frames from its own function inwards, or none on another strand."""
        # Not from our own frames, which hold the list: a cycle would keep all their variables.
        frames, frame = [], None if waiting else sys._getframe(2)
        while frame:
            frames.append(frame)
            if frame.f_code is self._code:
                return frames[::-1]
            frame = frame.f_back
        frames.clear()
        while frame := getattr(waiting, "cr_frame", None):
            frames.append(frame)
            waiting = waiting.cr_await
        return frames


def _ahead(frames: list[FrameType]) -> dict[Target, Assignment]:
    found, is_sure = {}, True
    for frame in frames:
        _, spans, has_handler = blind_in(frame.f_code)
        is_sure = is_sure and not has_handler
        for span in spans:
            if frame.f_lasti in span.offsets:
                target: Target = id(_evaluate(span, frame)), span.key
                found[target] = Assignment(span, is_sure)
    return found


def note_write(scope: Scope, state: "Tracked", path: Path) -> Unaware:
    """Tell the acts that wait to assign a key of a write. Say if the writer has missed one."""
    unaware: Unaware = None
    whole = state.root.obj
    for depth, key in enumerate(path, 1):
        for act, assignment in scope.run.due.get((id(whole), key), {}).items():
            if act is scope and assignment.missed:
                unaware = "update" if assignment.span.is_update else "blind"
            # One that is awake may have made its assignment, and a caller knows what it called.
            misses = (act.is_waiting() or act.is_away) and not scope.is_within(act)
            assignment.missed = (state, path[:depth]) if misses else None
        whole = _part(whole, key)
    return unaware


def _record_equal(act: Scope, target: Target, state: "Tracked", path: Path, location: str) -> None:
    """Record an assignment that comparing has not shown, unless its object has moved."""
    if act.run.source.allows_write(act.strand(), path):
        act.run.source.wait(act.strand())
        whole = reduce(_part, path[:-1], state.root.obj)
        if id(whole) == target[0] and is_atom(type(value := _part(whole, path[-1]))):
            state.write(act, path, encode(value), location)


def _evaluate(span: Span, frame: FrameType) -> Any:
    names = frame.f_locals
    stack: list[Any] = []
    for operation, operand, *_ in span.target:
        if operation == "variable":
            stack.append(names[operand] if operand in names else frame.f_globals.get(operand))
        elif operation == "constant":
            stack.append(operand)
        else:
            key = operand if operation == "attribute" else stack.pop()
            stack.append(_part(stack.pop(), key))
    # Before Python 3.13 this is a copy that the frame keeps, and it would keep its objects alive.
    if type(names) is dict and sys.getrefcount(names) <= 3 and frame.f_trace is None:
        names.clear()
    return stack.pop()


def _part(whole: Any, key: Any) -> Any:
    """Return what lies at a key, or None. This runs none of the program's code, and is no read."""
    kind: type = type(whole)
    if issubclass(kind, list):
        is_index = type(key) is int and -list.__len__(whole) <= key < list.__len__(whole)
        return list.__getitem__(whole, key) if is_index else None
    fields = whole if issubclass(kind, dict) else attributes(whole)
    return dict.get(fields, key) if type(key) in (str, int) else None
