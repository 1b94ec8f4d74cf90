"""Records where an act waits, so that a deadlock can be named afterwards."""

import dis
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from time import time as wall_clock
from types import CodeType, FrameType
from typing import Any
from weakref import WeakKeyDictionary

from agtrace import usercode
from agtrace.adapters.runtime import notes
from agtrace.events import Blocked, Primitive
from agtrace.tracer.process import observing
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope

UNRECORDED = nullcontext()


class Waiting:
    """One wait, recorded as it begins and as it ends."""

    def __init__(self, scope: Scope, on: Primitive, thing: object, **facts: Any) -> None:
        self._run, self._thing, note = scope.run, thing, notes.about(thing)
        self.woken: bool | None = None
        self.record = record = Blocked(
            run=scope.run.id,
            strand=scope.strand().name,
            agent=scope.agent,
            act=scope.act or 0,
            follows=scope.run.seq,
            since=wall_clock(),
            on=on,
            thing=id(thing),
            fed=note.fed,
            partner=note.emptier if facts.get("full") else note.filler,
            again=_gave_up(scope, note),
            location=facts.pop("location", None) or usercode.here(),
            **facts,
        )
        if note.holders:  # the numbers of another run's acts mean nothing in this one
            known = [each if each and each.run == record.run else None for each in note.holders]
            record.holding = tuple(each.strand if each else "" for each in known)
            if on == "lock":
                record.holder = known[0].act if known[0] else None
            else:
                record.sharers = tuple(each.act if each else 0 for each in known)

    def __enter__(self) -> "Waiting":
        with lock:
            self._run.write(self.record)
        return self

    def __exit__(self, error: object = None, *details: object) -> None:
        record, woken = self.record, not error if self.woken is None else self.woken
        record.ended, record.until = "woken" if woken else "cancelled", wall_clock()
        with lock:
            if not woken:
                note = notes.on(self._thing)
                note.given_up = note.given_up or WeakKeyDictionary()
                note.given_up.setdefault(self._run, set()).add(record.agent)
            elif record.on not in ("future", "join"):  # nobody waits for those twice
                notes.on(self._thing).fed = True
            if woken and (given_up := notes.about(self._thing).given_up):
                given_up.get(self._run, set()).discard(record.agent)
            self._run.write(record)


def waiting(
    on: Primitive, thing: object, must_wait: object, **facts: Any
) -> AbstractContextManager[Waiting | None]:
    """Record a wait. A new try after one was given up is recorded even if it need not wait."""
    note = notes.about(thing)
    scope = observing() if must_wait or note.given_up else None
    if scope is None or (scope.act is None and on != "join"):
        return UNRECORDED
    return Waiting(scope, on, thing, **facts) if must_wait or _gave_up(scope, note) else UNRECORDED


def note_outcome(wait: Waiting | None, woken: object) -> None:
    """Say how a wait ended, where raising or not does not tell."""
    if wait:
        wait.woken = bool(woken)


def _gave_up(scope: Scope, note: notes.Note) -> bool:
    return note.given_up is not None and scope.agent in note.given_up.get(scope.run, ())


def is_parked(frame: FrameType) -> bool:
    """Say whether code makes what it waits on in the same line, so as to sleep for ever."""
    return _makes_a_signal(frame.f_code, frame.f_lineno)


def is_serving(frame: FrameType) -> bool:
    """Say whether code is in a `while` loop, as a worker is that waits for its next job."""
    return _is_in_while(frame.f_code, frame.f_lasti)


@lru_cache(maxsize=1024)
def _makes_a_signal(code: CodeType, line: int) -> bool:
    return any(
        step.argval in ("Event", "Future", "create_future")
        for step in dis.get_instructions(code)
        if step.opcode in dis.hasname and step.positions and step.positions.lineno == line
    )


@lru_cache(maxsize=1024)
def _is_in_while(code: CodeType, offset: int) -> bool:
    steps = {step.offset: step for step in dis.get_instructions(code)}
    return any(
        step.argval <= offset <= step.offset
        and steps[step.argval].opname not in ("FOR_ITER", "GET_ANEXT")
        for step in steps.values()
        if "JUMP_BACKWARD" in step.opname and not step.opname.endswith("NO_INTERRUPT")
    )
