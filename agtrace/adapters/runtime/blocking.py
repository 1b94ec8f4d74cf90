"""Records where an act waits without a time limit, so that a deadlock can be named afterwards."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Literal
from weakref import WeakValueDictionary

from agtrace import usercode
from agtrace.events import Blocked
from agtrace.tracer.process import observing
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope

Primitive = Literal["lock", "queue", "event"]

_fed: WeakValueDictionary[int, object] = WeakValueDictionary()


def waiting(
    on: Primitive, thing: object, must_wait: object, holder: int | None = None, full: bool = False
) -> AbstractContextManager[None]:
    scope = observing() if must_wait else None
    if scope is None or scope.act is None:
        return nullcontext()
    return _waiting(scope, on, thing, holder, full)


def gave_an_item(queue: object) -> None:
    """Note that a queue has been in use, so that who waits on it may just be idle."""
    if id(queue) not in _fed:
        _fed[id(queue)] = queue


def current_act() -> int | None:
    return scope.act if (scope := observing()) else None


@contextmanager
def _waiting(
    scope: Scope, on: Primitive, thing: object, holder: int | None, full: bool
) -> Iterator[None]:
    run = scope.run
    record = Blocked(
        run=run.id,
        strand=scope.strand().name,
        agent=scope.agent,
        act=scope.act or 0,
        follows=run.seq,
        on=on,
        holder=holder,
        thing=id(thing),
        fed=id(thing) in _fed,
        full=full,
        location=usercode.here(),
    )
    with lock:
        run.write(record)
    record.ended = "cancelled"
    try:
        yield
        record.ended = "woken"
    finally:
        with lock:
            run.write(record)
