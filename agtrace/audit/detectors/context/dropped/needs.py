"""The signs, in what an agent says and does, that it needed a value."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from agtrace.audit.detectors.context.dropped.asks import asks
from agtrace.audit.detectors.context.dropped.blanks import blanks, is_placeholder
from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.fields import Field, Seen, field_facts, fields, is_empty
from agtrace.audit.text.knowledge import Item, Knowledge
from agtrace.audit.text.labels import Wanted
from agtrace.audit.text.spelling import is_known
from agtrace.audit.text.words import name_words, sentences
from agtrace.events import Agent, Event, Handoff, Model, Propose, Return, Tool, Write

_MINTING = re.compile(
    r"(?i)(?<![a-z])(?:new|creat|open|generat|assign|regist|mint|rais|filed|logged)"
)
_LAST_EVENTS = 200
_RANDOM = re.compile(r"(?i)(?=.*[a-f].*\d.*[a-f])(?:[a-z]+[-_])?[0-9a-f-]{8,}")


@dataclass(frozen=True, slots=True)
class Need:
    """One sign. If it is in a model's reply, only what the model was sent counts as known."""

    sign: Literal["asked", "blank", "invented"]
    act: Agent
    event: Event
    wanted: Wanted
    shown: Any
    tool: str | None = None
    used: Fact | None = None
    """The value that came from nowhere."""
    has_other_id: bool = False
    """Whether the same call has another parameter for an id."""


def needs(history: History) -> Iterator[Need]:
    knowledge = history.derived(Knowledge)
    seen: Seen = {}
    said: set[tuple[int, str, str]] = set()
    first_said_by: dict[tuple[str, str], str | None] = {}
    requested: set[str] = set()
    for item in knowledge.items:
        if item.way != "gave":
            for field in item.fields(seen):
                first_said_by.setdefault(_wording(field), None)
            continue
        known = knowledge.of_run().until(knowledge.position[item.event.seq] - 1)
        for event, tool, pieces in _utterances(history, item, requested, seen):
            for field in pieces:
                # Passing on another's words, or clearing a key, shows no need.
                author = first_said_by.setdefault(_wording(field), item.act.agent)
                if not tool and (author != item.act.agent or _clears(history, item, field)):
                    continue
                if (item.act.seq, tool or "", field.key + field.text) not in said:
                    said.add((item.act.seq, tool or "", field.key + field.text))
                    yield from _signs(item.act, event, tool, field, known)


def _wording(field: Field) -> tuple[str, str]:
    return "" if " " in field.text else field.key, field.text


def _clears(history: History, item: Item, field: Field) -> bool:
    return is_empty(field.value) and any(
        isinstance(event, Write | Propose) and event.path[-1:] == (field.key,)
        for event in history.events_of(item.act)[-_LAST_EVENTS:]
    )


def _utterances(
    history: History, item: Item, requested: set[str], seen: Seen
) -> Iterator[tuple[Event, str | None, Iterator[Field]]]:
    """Yield each answer and tool call in an item, credited to the model where one chose it."""
    event = item.event
    call = history.by_seq.get(event.of) if isinstance(event, Return) else None
    if isinstance(call, Model) and isinstance(item.value, dict):
        yield call, None, fields(item.value.get("content"))
        for request in item.value.get("tool_calls") or ():
            requested.add(request.get("name"))
            yield call, request.get("name"), fields(request.get("arguments"))
    elif isinstance(event, Tool):
        if event.name not in requested:
            yield event, event.name, item.fields()
    elif not (isinstance(event, Handoff) and event.via == "call"):
        yield event, None, item.fields(seen)


def _signs(
    act: Agent, event: Event, tool: str | None, field: Field, known: Container[str]
) -> Iterator[Need]:
    others = (name_words(key) for key in field.record or () if key != field.key) if tool else ()
    has_other_id = any("id" in Wanted.named(words).kinds for words in others)
    need = partial(Need, act=act, event=event, tool=tool, has_other_id=has_other_id)
    shown = {field.key: field.value} if field.key else field.value
    is_scalar = not isinstance(field.value, dict | list | tuple)
    if field.key and is_scalar and (is_empty(field.value) or is_placeholder(field.value)):
        if not (field.record and "traceparent" in field.record):
            yield need("blank", wanted=Wanted.named(name_words(field.key)), shown=shown)
        return
    for wanted, sentence in asks(field.text) if " " in field.text else ():
        yield need("asked", wanted=wanted, shown=sentence, has_other_id=True)
    for wanted, quote in blanks(field.text):
        yield need("blank", wanted=wanted, shown=quote, has_other_id=True)
    for line in field.text.splitlines():
        for fact in field_facts(field, line):
            if _could_be_invented(fact, event, tool, field) and not is_known(fact, known):
                yield need(
                    "invented", wanted=_like(fact), shown=shown if fact.key else line, used=fact
                )


def _like(used: Fact) -> Wanted:
    words = Wanted.named(used.label).words
    if used.kind in ("id", "number"):
        return Wanted(words, ("id", "number"))
    return Wanted(words, ("amount", "number") if used.kind == "amount" else (used.kind,))


def _could_be_invented(fact: Fact, event: Event, tool: str | None, field: Field) -> bool:
    """Leave out what is new on purpose, and the addresses that code holds as constants."""
    if fact.kind in ("link", "email"):
        return isinstance(event, Model)
    if fact.kind == "number":
        return bool(tool and fact.key and "id" in Wanted.named(fact.label).kinds)
    if fact.kind != "id":
        return fact.kind != "text"
    if _RANDOM.fullmatch(fact.text) or _MINTING.search(field.key):
        return False
    if tool:
        makes_it = set(name_words(tool)[1:]) & set(Wanted.named(fact.label).words)
        return not (_MINTING.match(tool) and (makes_it or len(fact.label) == 1))
    beside = [value for value in (field.record or {}).values() if isinstance(value, str)]
    around = (sentence for sentence in sentences(field.text) if fact.text in sentence)
    return not any(map(_MINTING.search, beside if fact.key else around))
