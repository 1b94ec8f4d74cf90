"""What each rule of `dropped-context` reports, before losses at one handoff become one finding."""

from dataclasses import dataclass
from typing import Any

from agtrace.audit.finding import Exhibit, Severity
from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.flow import Route
from agtrace.audit.text.knowledge import Item, Knowledge, shown_as
from agtrace.audit.text.spelling import mentions, share_known, terms_of
from agtrace.audit.text.words import name_words
from agtrace.events import Agent, Model, Receive, Return, Tool

_VERBS = {"read": "read", "receive": "received", "write": "wrote", "propose": "wrote"}
_VERBS |= {"model": "sent its model", "handoff": "handed on", "agent": "was given"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Loss:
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
    knew: Exhibit | None = None
    needed: Exhibit | None = None
    author: str | None = None
    """An agent further upstream whose output the receiver should have been given."""


def exhibit_knowing(history: History, act: Agent, value: Any) -> Exhibit:
    """Return the event that shows an act knew a value: the first that holds the most of it."""
    items = history.derived(Knowledge).items_of(act)
    item = max(items, key=lambda item: round(share_known(value, terms_of(item.value)), 1))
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
    got = [item for item in knowledge.items_of(act, "got") if item.value]
    arrival = loss.route[-1].arrived if loss.route else None
    got.sort(key=lambda item: not (item.event is arrival and isinstance(arrival, Receive)))
    if not got or isinstance(got[0].event, Return):
        return Exhibit("got", act, f"{act.agent} got", act.arguments)
    return Exhibit("got", got[0].event, f"{act.agent} got", _named(got[0]))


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
