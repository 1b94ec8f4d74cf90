"""The values that an agent states as fields of a record."""

from itertools import islice
from typing import Any

from agtrace.audit.detectors.context.inferred.statement import PLACE, VERDICT, Statement, subject_of
from agtrace.audit.detectors.context.inferred.verdicts import VERDICT_NAMES, polarity
from agtrace.audit.remembered import remembered
from agtrace.audit.text.facts import facts_in
from agtrace.audit.text.fields import Field
from agtrace.audit.text.labels import VAGUE
from agtrace.audit.text.speech import Speech
from agtrace.audit.text.words import content_words, name_words, word_set

_NAMES_A_THING = word_set(
    """id name company entity subject topic item product city country sku ticker symbol customer
    vendor supplier title file url candidate account order ticket"""
)
_QUALIFIES = word_set(
    """year quarter month week period region currency unit aspect category type kind scenario shard
    chunk batch partition segment section chapter part"""
)
_OF_THE_SPEAKER = word_set(
    """confidence agent author reviewer by from role worker analyst source model sender time
    timestamp latency elapsed ms token index rank attempt round version weight action
    check finding step risk concern issue suggestion insight idea strength weakness advice"""
)
_ALSO_COUNTED = word_set("agent author worker analyst model")
_OF_THE_WORK = word_set(
    "ok success done complete finished passed failed found changed retry cached flagged safe valid"
)
"""Each agent's own work is done or not, and its own check passes or not."""
_MOST_KEYS = 30
_PLACES = word_set("city country destination location origin")


def in_record(speech: Speech, field: Field) -> Statement | None:
    words = name_words(field.key)
    if not words or (field.record and field.record.get(field.key) is not field.value):
        return None  # one item of a list is no single value
    shown, side = {field.key: field.value}, None
    if isinstance(field.value, bool):  # {"approved": false}
        side = polarity(f"{'' if field.value else 'not '}{field.key.removeprefix('is_')}", False)
    elif isinstance(field.value, str):
        side = polarity(field.text, words[-1] in VERDICT_NAMES)
    if side:
        entity = entity_of(field) or _heading(speech.act.agent, field.owner)
        return Statement(speech, VERDICT, field.key, entity, side, shown)
    is_counted = field.key.endswith("s") and words[-1] in _ALSO_COUNTED
    if not (is_counted or _OF_THE_SPEAKER.isdisjoint(words)):
        return None
    if isinstance(field.value, bool):
        entity = entity_of(field) if _OF_THE_WORK.isdisjoint(words) else frozenset()
        subject = _subject(words)
        return Statement(speech, subject, field.key, entity, field.value, shown) if entity else None
    if _identifies(field.key, field.value):
        return None
    facts = facts_in(field.text)
    if facts and (len(facts) > 1 or facts[0].text != field.text.strip("-% ")):
        return None
    entity = entity_of(field)
    if not facts and (words[-1] in VAGUE or not entity):
        return None
    entity = entity or _heading(speech.act.agent, field.owner)
    return Statement(speech, _subject(words), field.key, entity, field.value, shown)


@remembered(1 << 12)
def _subject(words: tuple[str, ...]) -> tuple[str, ...]:
    return subject_of(words) or words


def _identifies(key: str, value: Any) -> bool:
    words = name_words(key)
    if words and words[-1] in _QUALIFIES:
        return True
    facts = facts_in(value) if isinstance(value, str) and " " not in value else ()
    is_id = len(facts) == 1 and facts[0].kind == "id" and facts[0].text == value
    is_count = key.endswith("s") or key.startswith(("num", "total"))  # `customers`, not `customer`
    is_name = type(value) is str or (type(value) is int and not is_count)
    return is_id or (bool(words) and words[-1] in _NAMES_A_THING and is_name)


def entity_of(field: Field) -> frozenset[str]:
    """Return the names of what a field's record is about."""
    if not field.record:
        return frozenset()
    pairs = islice(field.record.items(), _MOST_KEYS)
    names = [(key, str(value)) for key, value in pairs if _identifies(key, value)]
    if not names:  # a record tends to begin with what it is about
        key, first = next(iter(field.record.items()))
        is_own = key == field.key or not _OF_THE_SPEAKER.isdisjoint(name_words(key))
        names = [(key, first)] if isinstance(first, str) and len(first) < 40 and not is_own else []
    return _entity(*names)


@remembered(1 << 10)
def _entity(*names: tuple[str, str]) -> frozenset[str]:
    return frozenset(
        PLACE * bool(_PLACES.intersection(name_words(key))) + term
        for key, name in names
        for term in _terms(name)
    )


@remembered(1 << 10)
def _heading(speaker: str | None, owner: str) -> frozenset[str]:
    """Return the key that a record stands under, as in `acme.staff`, unless it is the speaker's."""
    own = {word[:5] for word in name_words(speaker or "")}
    return frozenset(w for w in name_words(owner) if w not in VAGUE and w[:5] not in own)


def _terms(name: str) -> list[str]:
    return [fact.identity for fact in facts_in(name)] or content_words(name) or [name]
