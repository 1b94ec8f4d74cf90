"""The signs, in what an agent says and does, that it needed a value."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from agtrace.audit.detectors.context.dropped.asks import asks
from agtrace.audit.detectors.context.dropped.blanks import blanks, is_a_sample, is_placeholder
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered
from agtrace.audit.text.facts import Fact, facts_in
from agtrace.audit.text.fields import Field, Seen, field_facts, fields, is_empty
from agtrace.audit.text.items import Item
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.labels import ANOTHER, Wanted
from agtrace.audit.text.words import name_words, sentences, word_set
from agtrace.events import Agent, Event, Handoff, Model, Propose, Return, Tool, Write

_MINTING = regex(r"(?i)(?<![a-z])(?:new|creat|open|generat|assign|regist|mint|rais|filed|logged)")
_NO_CLAIM = regex(
    rf"{_MINTING.pattern}|\b(?:for example|e\.g\.|looks? like|such as|follow-up|replacement)"
    r"|^(?:issued|placed|submitted) \w+ \S+$|\b(?:escalated|recorded|saved|booked)\b.* as\b"
)
"""A sentence that makes an id, or gives one as an example, does not claim to know it."""
_AN_EXAMPLE = regex(r"(?i)\b(?:example|sample|usage)\b.{0,40}\n+```[^`]*```")
_LISTS_NEEDS = regex(r"(?i)missing(?:_?(?:fields?|info\w*|keys?))?")
_PAGING = word_set("cursor page offset continuation")
_ADDRESSEES = ("to", "recipient", "recipients", "address")
_LAST_EVENTS = 200
_RANDOM = regex(r"(?i)(?=.*[a-f].*\d.*[a-f])(?:[a-z]+[-_])?[0-9a-f-]{8,}")

_Minting = dict[int, tuple[object, bool]]
"""Records by identity, and whether each speaks of making something new."""


class Need(Struct, frozen=True):
    """One sign. If it is in a model's reply, only what the model was sent counts as known."""

    sign: Literal["asked", "blank", "invented"]
    act: Agent
    event: Event
    position: int
    """Where on the timeline the sign was given. For a model's, that is after `event`."""
    wanted: Wanted
    shown: Any
    tool: str | None = None
    used: Fact | None = None
    """The value that seems to have come from nowhere."""
    has_other_id: bool = False
    """Whether the same call has another parameter for an id."""
    record: dict[str, Any] | None = None
    """The record in which a field was left blank or made up."""


class _Stated:
    """When each fact was stated. Texts are read on demand, and most data is never asked about."""

    def __init__(self) -> None:
        self._unread: list[str] = []
        self._positions: list[int] = []
        self._earliest: dict[str, int] = {}

    def add(self, text: str, position: int) -> None:
        self._unread.append(text)
        self._positions.append(position)

    def is_new(self, fact: Fact, position: int) -> bool:
        """Say whether no earlier text has a fact. The latest are the likeliest to."""
        earliest, wanted = self._earliest, fact.identity
        while self._unread and earliest.get(wanted, position) >= position:
            text, at = self._unread.pop(), self._positions.pop()
            for line in text.splitlines():
                for other in facts_in(line):
                    if at <= earliest.get(identity := other.identity, at):
                        earliest[identity] = at
        return earliest.get(wanted, position) >= position


def needs(history: History) -> Iterator[Need]:
    seen: Seen = {}
    said_in: dict[int, set[tuple[str | None, str, str]]] = defaultdict(set)
    first_said_by: dict[object, str | None] = {}
    stated = _Stated()
    requested: set[str] = set()
    for item in history.derived(Knowledge).items():
        speaker = item.act.agent if item.way == "gave" else None
        minting: _Minting = {}
        for event, tool, pieces in _utterances(history, item, requested, seen):
            for field in pieces:
                text = field.text
                wording = text if " " in text else (field.key, text)
                if wording not in first_said_by:
                    first_said_by[wording] = speaker
                    stated.add(text, item.position)
                # Passing on another's words, or clearing a key, shows no need.
                is_own = speaker is not None and first_said_by[wording] == speaker
                if not tool and (not is_own or _clears(history, item, field)):
                    continue
                if (saying := (tool, field.key, text)) not in (said := said_in[item.act.seq]):
                    said.add(saying)
                    yield from _signs(item, event, tool, field, stated, minting)
        if item.act.seq in said_in and item.event is history.events_of(item.act)[-1]:
            del said_in[item.act.seq]


def _clears(history: History, item: Item, field: Field) -> bool:
    return is_empty(field.value) and any(
        isinstance(event, (Write, Propose)) and event.path[-1:] == (field.key,)
        for event in history.events_of(item.act)[-_LAST_EVENTS:]
    )


def _utterances(
    history: History, item: Item, requested: set[str], seen: Seen
) -> list[tuple[Event, str | None, Iterator[Field]]]:
    """Return each answer and tool call in an item, credited to the model where one chose it."""
    event = item.event
    if item.value is None and not item.key:
        return []
    if item.way == "gave":
        call = history.by_seq.get(event.of) if isinstance(event, Return) else None
        if isinstance(call, Model) and isinstance(item.value, dict):
            calls = item.value.get("tool_calls") or ()
            requested.update(each.get("name") for each in calls)
            chosen = [(call, each.get("name"), fields(each.get("arguments"))) for each in calls]
            return [(call, None, fields(item.value.get("content"))), *chosen]
        if isinstance(event, Tool):
            return [] if event.name in requested else [(event, event.name, item.fields())]
        if isinstance(event, Handoff) and event.via == "call":
            return []
    return [(event, None, fields(item.value, item.key, item.owner, seen))]


def _signs(
    item: Item,
    event: Event,
    tool: str | None,
    field: Field,
    stated: _Stated,
    minting: _Minting,
) -> Iterator[Need]:
    act, at, text = item.act, item.position, field.text
    if field.key and _is_blank(field):
        words = name_words(field.key)
        if tool and "mail" in tool.casefold() and field.key in _ADDRESSEES:
            words = name_words("email")
        if not (field.record and "traceparent" in field.record) and _PAGING.isdisjoint(words):
            wanted, shown = Wanted.named(words), {field.key: field.value}
            has_id = _has_id(tool, field)
            yield Need("blank", act, event, at, wanted, shown, tool, None, has_id, field.record)
        return
    if not text:
        return
    if _LISTS_NEEDS.fullmatch(field.key) and len(text) < 40 and isinstance(field.value, str):
        yield Need("asked", act, event, at, Wanted.named(name_words(text)), {field.key: text}, tool)
    for wanted, sentence in asks(text) if " " in text else ():
        yield Need("asked", act, event, at, wanted, sentence, tool, has_other_id=True)
    for wanted, quote in blanks(text) if isinstance(field.value, str) else ():
        yield Need("blank", act, event, at, wanted, quote, tool, has_other_id=True)
    for line in (_AN_EXAMPLE.sub("", text) if "```" in text else text).splitlines():
        for fact in field_facts(field, line) if facts_in(line) else ():
            is_new = _could_be_invented(fact, event, tool) and stated.is_new(fact, at)
            if is_new and not (fact.kind == "id" and _is_minted(fact, tool, field, minting)):
                place, has_id = {field.key: field.value} if fact.key else line, _has_id(tool, field)
                wanted = _like(fact)
                yield Need(
                    "invented", act, event, at, wanted, place, tool, fact, has_id, field.record
                )


def _is_blank(field: Field) -> bool:
    if field.text:
        return field.text.isspace() or is_placeholder(field.value)
    return field.value is None or field.value == ""


def _has_id(tool: str | None, field: Field) -> bool:
    others = (name_words(key) for key in field.record or () if key != field.key) if tool else ()
    return any("id" in Wanted.named(words).kinds for words in others)


def _like(used: Fact) -> Wanted:
    words = (used.dotted,) if used.dotted else Wanted.named(used.label).words
    if used.kind in ("id", "number"):
        return Wanted(words, ("id", "number"))
    return Wanted(words, ("amount", "number") if used.kind == "amount" else (used.kind,))


def _could_be_invented(fact: Fact, event: Event, tool: str | None) -> bool:
    """Leave out plain numbers, and the addresses that code holds as constants."""
    if fact.kind in ("link", "email"):
        return isinstance(event, Model) or is_a_sample(fact)
    if fact.kind == "number":
        return bool(tool and fact.key and "id" in Wanted.named(fact.label).kinds)
    return fact.kind != "text"


def _is_minted(fact: Fact, tool: str | None, field: Field, minting: _Minting) -> bool:
    """Say whether an id is new on purpose."""
    if _RANDOM.fullmatch(fact.text) or _MINTING.search(field.key):
        return True
    if (fact.key and not ANOTHER.isdisjoint(fact.label)) or (fact.dotted and not tool):
        return True
    if fact.key == "code" and not tool:  # an answer's bare code is its class, as an error's is
        return True
    if tool:
        makes_it = set(name_words(tool)[1:]) & set(Wanted.named(fact.label).words)
        return bool(_MINTING.match(tool) and (makes_it or len(fact.label) == 1))
    if not fact.key:
        return fact.text in _minting_sentences(field.text)
    record = field.record or {}
    if id(record) not in minting:  # a table has as many ids as fields
        texts = (value for value in record.values() if isinstance(value, str))
        minting[id(record)] = record, any(map(_MINTING.search, texts))
    return minting[id(record)][1]


@remembered(1 << 4)
def _minting_sentences(text: str) -> str:
    return "\n".join(filter(_NO_CLAIM.search, sentences(text)))
