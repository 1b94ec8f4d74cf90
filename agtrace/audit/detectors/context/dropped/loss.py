"""What each rule of `dropped-context` reports, before losses at one handoff become one finding."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from agtrace.audit.finding import Exhibit, Severity
from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.fields import fields
from agtrace.audit.text.flow import Flow, Route
from agtrace.audit.text.items import Item, shown_as
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.spelling import mentions, terms_of
from agtrace.audit.text.words import name_words
from agtrace.events import Agent, Handoff, Model, Return, Tool

_VERBS = {"read": "read", "receive": "received", "write": "wrote", "propose": "wrote"}
_VERBS |= {"model": "sent its model", "handoff": "handed on", "agent": "was given"}


class Loss(Struct, frozen=True, kw_only=True):
    """One thing that did not arrive."""

    severity: Severity
    route: Route
    """From the last act that knew it to the receiver. Empty where no sender is known."""
    receiver: Agent
    subject: str
    name: str
    """What it is, in words that are the same in every run."""
    missing: str
    message: str
    fix: str
    knew: Callable[[], Exhibit] | None = None
    """Finding it in a large value is slow, and of many losses at one handoff only one is shown."""
    needed: Exhibit | None = None


def exhibit_knowing(history: History, act: Agent, value: Any) -> Exhibit:
    """Return the event that shows an act knew a value."""
    item = history.derived(Knowledge).item_with(act, value)
    return Exhibit(
        "knew",
        shown_as(history, item.event),
        f"{act.agent} {_verb(history, item)}",
        _about(item, value),
    )


def exhibit_input(history: History, loss: Loss) -> Exhibit:
    """Return the event that shows what the receiver had instead."""
    knowledge, act = history.derived(Knowledge), loss.receiver
    if prompts := knowledge.prompts(act):
        model = loss.needed.event if loss.needed else None
        model = model if isinstance(model, Model) else prompts[0]
        said = [m.get("content") for m in model.messages or () if m.get("role") != "system"]
        return Exhibit("got", model, f"the model of {act.agent} got", list(filter(None, said)))
    arrival = loss.route[-1].arrived if loss.route else act
    got = [item for item in knowledge.items_of(act, "got", until=arrival) if item.value]
    if not got or isinstance(got[-1].event, Return):
        return Exhibit("got", act, f"{act.agent} got", act.arguments)
    return Exhibit("got", got[-1].event, f"{act.agent} got", _named(got[-1]))


def author_of(history: History, loss: Loss) -> str | None:
    """Return the agent whose answer held what was lost, where a framework routes the answers.

    No model can be relied on to repeat its input, so the fault is that this answer was not sent
    to the receiver as well.
    """
    sent = loss.route[0].sent if loss.route else None
    if not isinstance(sent, Handoff) or sent.via != "send":
        return None
    sender = loss.route[0].sender
    sources = [
        field.text for field in fields(sender.arguments) if mentions(field.text, loss.missing)
    ]
    for link in history.derived(Flow).into(sender):
        answer = link.sender.result
        if sources and isinstance(answer, str) and all(answer in text for text in sources):
            return link.sender.agent if mentions(answer, loss.missing) else None
    return None


def is_omitted(history: History, route: Route, value: Any, names: tuple[str, ...]) -> bool:
    """Say whether an agent on the route withholds this on purpose, by value or by name."""
    for link in route:
        for omitted in history.contract_of(link.sender).omits:
            words = name_words(omitted)
            if terms_of(omitted) and mentions(value, omitted):
                return True
            if words and names and (set(words) <= set(names) or words[:-1] == names[-1:]):
                return True
    return False


def describe(fact: Fact) -> str:
    return f"{fact.key} = {fact.text!r}" if fact.key else repr(fact.text)


def name_of(fact: Fact) -> str:
    return fact.key or (fact.series if fact.series.isalpha() else fact.kind)


def _verb(history: History, item: Item) -> str:
    if isinstance(item.event, Return):
        call = history.by_seq.get(item.event.of)
        if item.way == "got":
            return f"got from {call.name if isinstance(call, Tool) else item.event.agent}"
        return "said"
    return _VERBS.get(item.event.kind, "knew")


def _about(item: Item, value: Any) -> Any:
    """Return the smallest piece of an item that holds the value."""
    for field in item.fields():
        if field.text and mentions(field.text, value):
            is_whole = field.key and mentions(value, field.text)
            return {field.key: field.value} if is_whole else field.value
    return _named(item)


def _named(item: Item) -> Any:
    return {item.key: item.value} if item.key else item.value
