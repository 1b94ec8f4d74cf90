"""Follows one key or one fact through a run: who wrote it, who saw it, and where it stopped."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from agtrace.audit.detectors.context.dropped import losses
from agtrace.audit.history import History
from agtrace.audit.text.facts import facts_in
from agtrace.audit.text.fields import Field, Seen, fields, is_empty
from agtrace.audit.text.flow import Flow
from agtrace.audit.text.items import Item, shown_as
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.spelling import essence, has_all, mentions, share_known
from agtrace.audit.trees import ABSENT, part_at
from agtrace.errors import AgtraceError
from agtrace.events import (
    Access,
    Agent,
    Discard,
    Event,
    Handoff,
    Read,
    Return,
    State,
    Tool,
    Write,
    spell,
)
from agtrace.summary import preview, short_location

_ACTIONS = {
    ("got", "agent"): "was given",
    ("got", "receive"): "received",
    ("got", "read"): "read",
    ("prompted", "model"): "sent to its model",
    ("gave", "return"): "said",
    ("gave", "yield"): "said",
    ("gave", "write"): "wrote",
    ("gave", "propose"): "wrote",
    ("gave", "claim"): "claimed",
    ("gave", "resolve"): "settled on",
    ("gave", "http"): "requested",
}


@dataclass(frozen=True, slots=True)
class Step:
    """One thing that happened to the key or the fact. With no event, it is the run's request."""

    event: Event | None
    agent: str | None
    action: str
    value: Any = None
    version: int | None = None
    """The event that wrote the value which a read saw, or which a write replaced."""

    def to_json(self) -> dict[str, Any]:
        return {
            "seq": self.event and self.event.seq,
            "kind": self.event.kind if self.event else "request",
            "agent": self.agent,
            "action": self.action,
            "value": self.value,
            "version": self.version,
            "location": short_location(self.event.location) if self.event else None,
        }

    def to_row(self) -> tuple[str, ...]:
        what = self.action if self.value is None else f"{self.action} {preview(self.value)}"
        if self.version:
            what += f" {'from' if isinstance(self.event, Read) else 'replacing'} #{self.version}"
        if self.event is None:
            return "", "-", "", what
        return (
            str(self.event.seq),
            self.agent or "-",
            short_location(self.event.location) or "",
            what,
        )


@dataclass(frozen=True, slots=True)
class Blame:
    steps: list[Step]
    lost_at: str | None = None
    """The agent that knew it and did not pass it on."""
    never_reached: str | None = None

    def to_json(self) -> dict[str, Any]:
        steps = [step.to_json() for step in self.steps]
        return {"steps": steps, "lost_at": self.lost_at, "never_reached": self.never_reached}


def blame(history: History, subject: str) -> Blame:
    """Follow a key of the state or of a message; where there is no such key, a piece of text."""
    if not subject.strip():
        raise AgtraceError("Name a key or a piece of text to follow.")
    if versions := list(_versions(history, subject)):
        return Blame(versions, *_reported_loss(history, subject))
    # An id or a date is followed as text, even where some table has it for a key.
    is_fact = any(fact.is_hard and fact.text == subject for fact in facts_in(subject))
    steps = [] if is_fact else _mentions(history, subject, by_key=True)
    wanted = next((step.value for step in reversed(steps) if step.value is not None), subject)
    steps = steps or _mentions(history, subject, by_key=False)
    if not steps:
        raise AgtraceError(
            f"Run {history.info.id} has no key or text like {subject!r}. "
            f"`agtrace show {history.info.id}` lists what it has."
        )
    lost = _reported_loss(history, subject) or _last_hop(history, steps, wanted)
    return Blame(steps, *lost)


def _versions(history: History, key: str) -> Iterator[Step]:
    """Yield each write and read of a key of the state, of a part of it, or of what holds it."""
    accesses = [event for event in history.events if isinstance(event, Access)]
    exact = {(a.state, a.path[: _depth(a, key)]) for a in accesses if _depth(a, key)}
    for state in history.of(State):
        if isinstance(state.value, dict) and key in state.value and state.watched:
            exact.add((state.state, (key,)))
    in_messages = {read.state for read in history.of(Read) if read.message}
    paths = {name: path for name, path in exact if name not in in_messages}
    for event in history.events:
        if not isinstance(event, State | Read | Write | Discard) or event.state not in paths:
            continue
        path, own = paths[event.state], () if isinstance(event, State) else event.path
        if own[: len(path)] != path[: len(own)]:
            continue
        value = part_at(event.value, path[len(own) :])
        found, value = value is not ABSENT, None if value is ABSENT else value
        part = f" {event.key}" if isinstance(event, Access) and len(own) > len(path) else ""
        if isinstance(event, Read):
            action = "found nothing" if event.missing else "read" if own else "read all the state"
            yield Step(event, event.agent, action + part, value, event.version)
        elif isinstance(event, Write):
            action = "wrote" if found and not event.deleted else "removed"
            yield Step(event, event.agent, action + part, value, event.replaces)
        elif isinstance(event, Discard):
            yield Step(event, event.agent, f"wrote{part}, but it was never committed", value)
        elif found:
            yield Step(event, None, f"{event.state} began with", value)


def _depth(access: Access, key: str) -> int:
    """Return how much of an access's path a key spells, or 0."""
    if not access.key.startswith(key):
        return 0
    return next((n for n in range(1, len(access.path) + 1) if spell(access.path[:n]) == key), 0)


def _mentions(history: History, subject: str, by_key: bool) -> list[Step]:
    """Return where a text, or a field of that name, stands. Each agent is told each thing once."""
    wanted = essence(subject)

    @cache  # most texts are passed on several times
    def is_in(text: str) -> bool:
        return has_all(text, wanted)

    def holds(field: Field) -> bool:
        if by_key:
            return field.key == subject and not is_empty(field.value)
        if not wanted:  # only signs, or words such as "no"
            return subject.casefold() in field.text.casefold()
        return field.key == subject or is_in(field.text)

    opened = history.info.opened
    request = filter(holds, fields([opened.goal, opened.arguments]))
    steps = [Step(None, None, "the request has", field.value) for field in request][:1]
    for state in history.of(State):
        if (state.watched or state.request) and (
            held := next(filter(holds, fields(state.value)), None)
        ):
            steps.append(Step(state, None, f"{state.state} began with", held.value))
    seen: dict[tuple[str | None, str], Seen] = {}
    for item in history.derived(Knowledge).items():
        found = list(filter(holds, item.fields(seen.setdefault((item.act.agent, item.way), {}))))
        if found and (not steps or _is_new(steps[-1], item, _action(history, item))):
            steps.append(Step(item.event, item.act.agent, _action(history, item), found[0].value))
    misses = (read for read in history.of(Read) if read.missing and read.key == subject)
    steps += [Step(read, read.agent, "found nothing") for read in misses if by_key]
    position = history.order.position
    steps.sort(key=lambda step: position[step.event.seq] if step.event else -1)
    return [replace(step, event=step.event and shown_as(history, step.event)) for step in steps]


def _is_new(last: Step, item: Item, action: str) -> bool:
    """Leave out the echoes of one step, such as a reply that is then returned."""
    is_same_act = last.event is not None and last.event.act == item.event.act
    return not is_same_act or last.action not in (
        action,
        f"handed to {getattr(item.event, 'to', '')}",
    )


def _action(history: History, item: Item) -> str:
    event = item.event
    if isinstance(event, Handoff):
        return f"handed to {event.to}"
    if isinstance(event, Tool):
        return f"called {event.name} with"
    if isinstance(event, Return) and item.way == "got":
        return f"got from {getattr(history.by_seq.get(event.of), 'name', event.agent)}"
    return _ACTIONS.get((item.way, event.kind), "got")


def _reported_loss(history: History, subject: str) -> tuple[str | None, ...]:
    """Return both ends of the handoff at which `check` finds that this was dropped."""
    for loss in losses(history):
        is_it = subject == loss.subject or (essence(subject) and mentions(loss.missing, subject))
        if is_it and loss.knew and loss.route:
            return loss.route[0].sender.agent, loss.receiver.agent
    return ()


def _last_hop(history: History, steps: list[Step], wanted: Any) -> tuple[str | None, ...]:
    """Return the last agent to know something and its receiver, unless it went all the way."""
    knowledge, flow = history.derived(Knowledge), history.derived(Flow)
    closed = history.info.closed
    if history.info.opened.source == "transcript" or (closed and mentions(closed.result, wanted)):
        return ()

    def knows(act: Agent) -> bool:
        ever = knowledge.of_agent(act.agent)
        return share_known(wanted, ever) == 1 and share_known(wanted, knowledge.known_to(act)) == 1

    last = next(filter(knows, reversed(history.of(Agent))), None)
    if last is None:
        return ()
    receivers = [link.receiver for link in flow.out_of(last) if link.receiver.agent != last.agent]
    if not receivers or any(knows(act) or knowledge.is_obscure(act) for act in receivers):
        return ()
    return last.agent, receivers[0].agent
