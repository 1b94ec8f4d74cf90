"""Records where an act waits, so that a deadlock can be named afterwards."""

import dis
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from time import time as wall_clock
from types import CodeType, FrameType
from typing import Any
from weakref import WeakValueDictionary

from agtrace import usercode
from agtrace.events import Blocked, Primitive
from agtrace.tracer.process import observing
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope

MOST_NAMED = 16
"""How many holders or awaited strands a wait names."""

_HOLDERS = "_agtrace_holders"

_fed: WeakValueDictionary[int, object] = WeakValueDictionary()
_given_up: WeakValueDictionary[object, object] = WeakValueDictionary()


class Waiting:
    """One wait, recorded as it begins and as it ends."""

    def __init__(self, scope: Scope, on: Primitive, thing: object, **facts: Any) -> None:
        self._run, self._thing, self._attempt = scope.run, thing, _attempt(scope, thing)
        self.woken: bool | None = None
        self._record = Blocked(
            run=scope.run.id,
            strand=scope.strand().name,
            agent=scope.agent,
            act=scope.act or 0,
            follows=scope.run.seq,
            since=wall_clock(),
            on=on,
            thing=id(thing),
            fed=id(thing) in _fed,
            again=self._attempt in _given_up,
            location=facts.pop("location", None) or usercode.here(),
            **facts,
        )

    def __enter__(self) -> "Waiting":
        with lock:
            self._run.write(self._record)
        return self

    def __exit__(self, error: object = None, *details: object) -> None:
        if error if self.woken is None else not self.woken:
            self._record.ended, _given_up[self._attempt] = "cancelled", self._thing
        else:
            self._record.ended = "woken"
            _given_up.pop(self._attempt, None)
            gave_an_item(self._thing)
        self._record.until = wall_clock()
        with lock:
            self._run.write(self._record)


def waiting(
    on: Primitive, thing: object, must_wait: object, **facts: Any
) -> AbstractContextManager[Waiting | None]:
    """Record a wait. A new try after one was given up is recorded even if it need not wait."""
    scope = observing() if must_wait or _given_up else None
    if scope is None or (scope.act is None and on != "join"):
        return nullcontext()
    is_due = must_wait or _attempt(scope, thing) in _given_up
    return Waiting(scope, on, thing, **facts) if is_due else nullcontext()


def note_outcome(wait: Waiting | None, woken: object) -> None:
    """Say how a wait ended, where raising or not does not tell."""
    if wait:
        wait.woken = bool(woken)


def _attempt(scope: Scope, thing: object) -> object:
    return scope.run.id, scope.agent, id(thing)


def gave_an_item(queue: object) -> None:
    """Note that a queue or the like has been in use, so that who waits on it may just be idle."""
    if id(queue) not in _fed:
        _fed[id(queue)] = queue


def permit_taken(semaphore: object) -> None:
    if (holders := vars(semaphore).setdefault(_HOLDERS, [])) is not None:
        holders.append(current_act())
        if len(holders) > MOST_NAMED:
            vars(semaphore)[_HOLDERS] = None


def permit_returned(semaphore: object) -> None:
    try:
        (vars(semaphore).get(_HOLDERS) or []).remove(current_act())
    except ValueError:  # one gives what another takes: it is a signal, and nobody holds it
        vars(semaphore)[_HOLDERS] = None


def permit_holders(semaphore: object) -> tuple[int, ...]:
    return tuple(act or 0 for act in vars(semaphore).get(_HOLDERS) or ())


def current_act() -> int | None:
    return scope.act if (scope := observing()) else None


def is_parked(frame: FrameType) -> bool:
    """Say whether code makes what it waits on in the same line, so as to sleep for ever."""
    return _makes_a_signal(frame.f_code, frame.f_lineno)


@lru_cache(maxsize=1024)
def _makes_a_signal(code: CodeType, line: int) -> bool:
    return any(
        step.argval in ("Event", "Future", "create_future")
        for step in dis.get_instructions(code)
        if step.opcode in dis.hasname and step.positions and step.positions.lineno == line
    )
