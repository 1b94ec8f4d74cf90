"""Turns that a framework starts because others have ended, as in a pipeline or a graph."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, TypeVar
from zlib import crc32

from agtrace.adapters.frameworks.common import (
    begin_turn,
    hand_over,
)
from agtrace.adapters.runtime.jobs import on_strand
from agtrace.tracer.acts import Act
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope

T = TypeVar("T")


@dataclass(frozen=True)
class Arrival:
    """How the work came to a turn."""

    senders: tuple[Scope, ...] = ()
    via: Literal["transfer", "send", "edge"] = "edge"
    step: str | None = None
    """Names the fan-out whose branch this is."""
    sent: Mapping[Scope, Any] | None = None
    """What came from each sender that sent anything. By default, each sent the whole input."""


def take_over(
    outer: Scope, name: str, arguments: Mapping[str, Any], arrival: Arrival, location: str | None
) -> Act | None:
    """Start a turn that follows all that its senders did, with a handoff from each."""
    senders = [sender for sender in dict.fromkeys(arrival.senders) if sender.run is outer.run]
    for sender in senders:
        outer.strand().follow(sender.home.frontier())
    sent = dict.fromkeys(senders, arguments.get("input")) if arrival.sent is None else arrival.sent
    handoffs = [
        hand_over(sender, name, sent.get(sender), via=arrival.via if sender in sent else "edge")
        for sender in senders
    ]
    return begin_turn(
        outer, name, arguments, location=location, handoffs=handoffs, step=arrival.step
    )


def new_step(scope: Scope) -> str:
    """Return a name for turns that start together, which a replay gives them again."""
    strand = scope.strand()
    return f"{crc32(strand.name.encode()):08x}:{strand.count('step')}"


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give a variable a value for a block, which may end in another context than it began in."""
    before = variable.get()
    variable.set(value)
    try:
        yield
    finally:
        if variable.get() is value:  # the collector closes a coroutine wherever it happens to run
            variable.set(before)


@contextmanager
def aside() -> Iterator[None]:
    """Wait for a framework's event channel, without taking on the order of its other users.

    Parallel branches share the channel, and would otherwise seem to follow one another.
    """
    scope = observing()
    if scope is None:
        yield
        return
    with on_strand(scope, scope.strand().spawn("aside")):
        yield
