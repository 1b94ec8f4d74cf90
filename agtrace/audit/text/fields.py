"""Takes a recorded value apart into its named pieces."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson
from msgspec import Struct
from msgspec.structs import replace

from agtrace.audit.remembered import remembered
from agtrace.audit.text.facts import Fact, Kind, facts_in, forms_of, readable, two_part_id
from agtrace.audit.text.words import name_words, word_set
from agtrace.values.growth import added_text, shared_start

Seen = dict[Any, Any]
"""The containers already taken apart, by identity. Holding them keeps their ids unique."""

_ENVELOPE_MARKS = frozenset(
    {"role", "tool_calls", "tool_call_id", "call_id", "traceparent", "response_metadata"}
    | {"models_usage", "part_kind"}
)
_ENVELOPE = _ENVELOPE_MARKS - {"tool_calls"} | {
    *("id", "type", "name", "sender", "receiver", "source", "status", "usage", "usage_metadata"),
    *("created_at", "timestamp", "message_id", "extra"),
}
_NAMES_MONEY = word_set(
    "amount price cost total budget fee balance salary refund rent deposit premium usd eur gbp"
)
_NAMES_AN_ID = word_set("id")
_LONGEST_NAME = 80
_REMEMBERED = 200_000
_CONTAINERS = frozenset({dict, list, tuple})
_BEFORE_JSON = frozenset("{[` \n")


class Field(Struct, gc=False):
    """One piece of a value. The items of a list go by the list's key."""

    key: str
    value: Any
    owner: str = ""
    """The key above, or the tool that returned it."""
    record: dict[str, Any] | None = None
    text: str = ""
    """The piece as text, unless it is a container or says nothing."""

    @property
    def is_briefing(self) -> bool:
        """Whether this is a system prompt, which is meant for one agent alone."""
        return self.record is not None and self.record.get("role") in ("system", "developer")


def fields(value: Any, key: str = "", owner: str = "", seen: Seen | None = None) -> Iterator[Field]:
    """Yield a value and all that is in it, JSON in text too, but no message's bookkeeping.

    Conversations share their messages from event to event: with `seen`, each is visited once,
    and the `text` of a draft that has only been added to is what is new in it.
    """
    is_series, seen = seen is not None, {} if seen is None else seen
    if len(seen) > _REMEMBERED:  # what is still in use is then visited once more
        seen.clear()
    waiting = [Field(key, value, owner)]
    while waiting:
        field = waiting.pop()
        value = field.value
        kind = type(value)
        if kind is str:
            if value[:1] not in _BEFORE_JSON or (parsed := _parse(value)) is None:
                field.text = added_text(value, seen) if is_series else value
                yield field
                continue
            field.value = value = parsed
            kind = type(value)
        if kind not in _CONTAINERS:
            field.text = str(value) if kind is int or kind is float else ""
            yield field
        elif id(value) not in seen:
            seen[id(value)] = value
            yield field
            if kind is dict:
                skipped, owner = _ENVELOPE if _is_envelope(value) else (), field.key or field.owner
                for name, item in reversed(value.items()):
                    if name not in skipped:
                        waiting.append(Field(str(name), item, owner, value))
            else:
                for item in reversed(value[shared_start(value, seen)[1] :]):
                    waiting.append(Field(field.key, item, field.owner, field.record))


def text_of(value: Any) -> str:
    """Return all the text in a value, a piece a line."""
    return "\n".join([field.text for field in fields(value) if field.text])


def is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (type(value) in _CONTAINERS and not value)


def facts_among(pieces: Iterable[Field]) -> Iterator[Fact]:
    for field in pieces:
        for line in field.text.splitlines():
            yield from field_facts(field, line)


def field_facts(field: Field, line: str) -> tuple[Fact, ...]:
    """Return the facts in one line of a field. One that is the whole field goes by its key."""
    if field.key and len(line) <= _LONGEST_NAME and line == field.text:
        return _named_facts(field.key, line)
    return facts_in(line)


@remembered(1 << 12)
def _named_facts(key: str, line: str) -> tuple[Fact, ...]:
    facts, words = facts_in(line), name_words(key)
    if not words or readable(line) != line:
        return facts
    if len(facts) == 1 and facts[0].text == line.strip():
        kind = _kind_by_key(facts[0], words)
        forms = forms_of(kind, line) if line.isdigit() else facts[0].forms
        return (replace(facts[0], kind=kind, forms=forms, label=words, key=key),)
    if facts and (pair := two_part_id(line, 0, words)) and pair[0] == line:
        return (Fact("id", line, forms_of("id", line), words, key),)
    if facts and facts[0].start == 0 and facts[0].kind == "date":  # a timestamp
        return tuple(replace(fact, label=words, key=key) for fact in facts)
    return (*facts, Fact("text", line, (), words, key))


def _kind_by_key(fact: Fact, words: tuple[str, ...]) -> Kind:
    if fact.kind not in ("number", "id") or not fact.text.replace(".", "").isdigit():
        return fact.kind
    if words[-1] in _NAMES_MONEY:
        return "amount"
    return "id" if words[-1] in _NAMES_AN_ID and len(fact.text) > 2 else "number"


def _is_envelope(record: dict[str, Any]) -> bool:
    if "name" in record and ("arguments" in record or "args" in record):
        return True
    if _ENVELOPE_MARKS.isdisjoint(record):
        return False
    return "content" in record or "parts" in record or record.keys() & _ENVELOPE_MARKS != {"role"}


def _parse(text: str) -> Any:
    text = text.strip().removeprefix("```json").strip("`\n") if text[:1] in "` \n" else text
    if text[:1] not in ("{", "[") or text.rstrip()[-1] not in "}]":
        return None
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
