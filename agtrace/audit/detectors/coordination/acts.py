"""How acts stand to each other, and what each sent out."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from agtrace.audit.history import History
from agtrace.events import (
    Agent,
    Claim,
    Decide,
    Event,
    Handoff,
    Http,
    Model,
    Propose,
    Receive,
    Return,
    Tool,
    Write,
    Yield,
)

NEARBY = 32
"""How many events a rule looks through for its evidence. This keeps the audit near-linear."""


def lineage(history: History, event: Event) -> Iterator[Agent]:
    """Yield the act of an event, then the act that called it, and so on."""
    act: Event | None = history.act_of(event)
    for _ in range(NEARBY):
        if not isinstance(act, Agent):
            return
        yield act
        act = history.by_seq.get(act.parent or 0)


def is_within(history: History, event: Event, act: int | None) -> bool:
    """Say whether an event belongs to an act, or to one that it called."""
    return any(own.seq == act for own in lineage(history, event))


def are_siblings(history: History, one: Event, other: Event) -> bool:
    """Say whether one step or fan-out started the acts of two events, or acts that called them."""
    starts = {
        _started_by(act) for act in lineage(history, one) if not is_within(history, other, act.seq)
    }
    return any(_started_by(act) in starts - {None} for act in lineage(history, other))


def ending(history: History, act: Agent) -> Return | None:
    end = history.by_seq.get(act.end or 0)
    return end if isinstance(end, Return) else None


def later_events(history: History, act: Agent, since: Event) -> Iterator[Event]:
    """Yield an act's own events that came after an event on the timeline."""
    events, position = history.events_of(act), history.order.position
    start = bisect_right(events, position[since.seq], key=lambda event: position[event.seq])
    return map(events.__getitem__, range(start, len(events)))


def actions(history: History, act: Agent, since: Event, until: Event | None = None) -> list[Event]:
    """Return the next things that an act wrote, sent, called or returned after an event."""
    following: Iterator[Event] = islice(later_events(history, act, since), 4 * NEARBY)
    end, position = ending(history, act), history.order.position
    if until:
        following = takewhile(lambda event: position[event.seq] < position[until.seq], following)
    # A handoff is recorded when its receiver starts, which may be long after its sender ended.
    last = position[end.seq] if end else len(history.events)
    own = (e for e in following if position[e.seq] <= last or not isinstance(e, Handoff))
    found = list(islice(filter(is_action, own), NEARBY))
    if not found and not until and end and end.outcome != "cancelled":
        return [end] if last > position[since.seq] else []
    return found


def is_action(event: Event) -> bool:
    if isinstance(event, (Return, Yield)):
        return event.of == event.act and getattr(event, "outcome", None) != "cancelled"
    return isinstance(event, (Write, Propose, Handoff, Tool, Model, Http, Claim, Decide))


def content(event: Event) -> list[Any]:
    """Return the values of the program that an event carries."""
    return [getattr(event, name) for name in event.VALUES]


def given_to(act: Agent) -> list[Any]:
    """Return the values of an act's arguments."""
    return list(act.arguments.values()) if isinstance(act.arguments, dict) else []


def carried(message: Handoff | Receive) -> Any:
    """Return the part of a message that is worth showing."""
    return next((value for value in content(message) if value is not None), None)


def describe_action(event: Event) -> tuple[str, Any]:
    """Return what an act did, in words that follow its name, and the value to show."""
    match event:
        case Write() | Propose():
            return f"wrote {event.key} =", event.value
        case Handoff():
            return f"handed on to {event.to}", carried(event)
        case Tool():
            return f"called {event.name}", event.arguments
        case Model():
            return "asked the model", event.messages[-1:] if isinstance(
                event.messages, list
            ) else None
        case Return() if event.outcome == "error":
            return "raised", event.error
        case Return():
            return "returned", event.result
    return f"went on to {event.kind}", next(iter(content(event)), None)


def _started_by(act: Agent) -> object:
    spawner = act.strand.rpartition(".")[0]
    return act.step or (spawner and (spawner, act.parent)) or None
