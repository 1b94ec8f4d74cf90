"""The single values that an agent states, in records and in prose."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agtrace.audit.detectors.context.inferred.verdicts import VERDICT_NAMES, polarity, verdict_in
from agtrace.audit.text.facts import Fact, facts_in, readable
from agtrace.audit.text.fields import Field, Seen, fields
from agtrace.audit.text.labels import VAGUE
from agtrace.audit.text.speech import Speech
from agtrace.audit.text.words import FILLER, content_words, name_words, sentences, word_set

VERDICT = ("verdict",)
_NEUTRAL = word_set(
    """approximately roughly nearly almost exactly currently today total count number estimate say
    report show find found according source record data research analysis check figure list put
    believe think confirm indicate suggest state stand come employ company firm actually really
    overall latest answer result note appear seem look like hold own operate run maintain boast see
    tell give reach sit presently still already about strong"""
)
_NAMES_A_THING = word_set(
    """id name company entity subject topic item product city country sku ticker symbol customer
    vendor supplier title file url candidate account order ticket"""
)
_QUALIFIES = word_set("year quarter month period region currency unit aspect category type kind")
_OF_THE_SPEAKER = word_set(
    """confidence agent author reviewer by from role worker analyst source model sender time
    timestamp latency elapsed token index rank attempt round version priority weight"""
)
_NOT_A_STATEMENT = re.compile(
    r"(?i)\?|\b(?:if|unless|whether|would|could|might|suppose|assum\w+|example|between|either|or"
    r"|than|least|most|up to|not|each|another|please|let's|step)\b|[=`|<>*/+]|\d ?(?:-|to) ?\W?\d"
)
_CLAUSE_BREAK = re.compile(
    r"[;:,]\s+(?!\W?\d)|\s(?:and|but|while|whereas|with|so)\s|\s[-\u2013\u2014]\s"
)
_UNIT = re.compile(r"\s?(%)|[ -]([a-z][a-z-]+(?: [a-z][a-z-]+)?)")
_LONGEST_SENTENCE = 300


@dataclass(frozen=True, slots=True)
class Statement:
    """One agent gives one value for one thing."""

    speech: Speech
    subject: tuple[str, ...]
    """The stems of the subject words and the unit, sorted."""
    name: str
    entity: frozenset[str]
    value: Any
    quote: Any


def statements(speech: Speech, seen: Seen) -> Iterator[Statement]:
    *above, key = re.findall(r"[^.\[\]']*[^.\[\]'\d][^.\[\]']*", speech.key) or [""]
    for field in fields(speech.value, key, above[-1] if above else "", seen):
        if not field.text or (
            field.record and "role" in field.record and "content" in field.record
        ):
            continue
        if len(field.text.split()) > 3 or not field.key or not (own := _in_record(speech, field)):
            yield from _in_prose(speech, field)
        else:
            yield own


def entities_in(text: str) -> frozenset[str]:
    """Return the ids, numbered things and capitalised names of a text."""
    ids = {fact.identity for fact in facts_in(text) if fact.kind in ("id", "link", "email")}
    numbered = re.findall(r"(?:\b[A-Z][A-Za-z]* |#)(\d+)\b", text)
    names = re.findall(r"(?<=[a-z,] )[A-Z][\w&]+", text)
    return frozenset((*ids, *numbered, *content_words(" ".join(names))))


def _in_record(speech: Speech, field: Field) -> Statement | None:
    words = name_words(field.key)
    if not words or (field.record and field.record.get(field.key) is not field.value):
        return None  # one item of a list is no single value
    entity, shown = _entity_of(field), {field.key: field.value}
    if side := polarity(field.text, is_labelled=words[-1] in VERDICT_NAMES):
        return Statement(speech, VERDICT, field.key, entity, side, shown)
    if _OF_THE_SPEAKER.intersection(words) or _identifies(field.key, field.value):
        return None
    facts = facts_in(field.text)
    if not facts and (words[-1] in VAGUE or not entity):
        return None
    if facts and (len(facts) > 1 or facts[0].text != field.text.strip("-% ")):
        return None
    subject = tuple(sorted(set(words) - _NEUTRAL)) or words
    return Statement(speech, subject, field.key, entity, field.value, shown)


def _identifies(key: str, value: Any) -> bool:
    words = name_words(key)
    if words and words[-1] in _QUALIFIES:
        return True
    facts = facts_in(value) if isinstance(value, str) else ()
    is_id = len(facts) == 1 and facts[0].kind == "id" and facts[0].text == value
    return is_id or (bool(words) and words[-1] in _NAMES_A_THING and type(value) in (str, int))


def _entity_of(field: Field) -> frozenset[str]:
    record = field.record or {}
    names = [value for key, value in record.items() if _identifies(str(key), value)]
    if not names:  # a record tends to begin with what it is about
        key, first = next(iter(record.items()), ("", None))
        is_own = _OF_THE_SPEAKER.intersection(name_words(str(key))) or key == field.key
        names = [first] if isinstance(first, str) and len(first) < 40 and not is_own else []
    return frozenset(term for name in names for term in _terms(str(name)))


def _terms(name: str) -> list[str]:
    return [fact.identity for fact in facts_in(name)] or content_words(name) or [name]


def _in_prose(speech: Speech, field: Field) -> Iterator[Statement]:
    text = re.sub(r"```.*?```", "", readable(field.text), flags=re.DOTALL).replace("**", "")
    about = _entity_of(field)
    if verdict := verdict_in(text):
        side, quote = verdict
        ids = {fact.identity for fact in facts_in(quote) if fact.kind == "id"}
        yield Statement(speech, VERDICT, "verdict", about | ids, side, quote)
    for sentence in sentences(text):
        if len(sentence) > _LONGEST_SENTENCE or not facts_in(sentence):
            continue
        for clause in _CLAUSE_BREAK.split(sentence):
            if not _NOT_A_STATEMENT.search(clause) and not sentence.endswith("?"):
                yield from _in_clause(speech, clause, sentence, about)


def _in_clause(
    speech: Speech, clause: str, sentence: str, about: frozenset[str]
) -> Iterator[Statement]:
    facts = facts_in(clause)
    measures = [fact for fact in facts if fact.kind in ("number", "amount", "date", "time")]
    if len(measures) > 1:  # "500 employees in 2020": the year is part of what it is about
        measures = [fact for fact in measures if not re.fullmatch(r"(?:19|20)\d\d", fact.text)]
    if len(measures) != 1:
        return
    (measure,) = measures
    before, after = clause[: measure.start], clause[measure.start + len(measure.text) :]
    unit = _unit(measure, after)
    if (
        measure.kind == "number"
        and not unit
        and not re.search(r"(?:\b(?:is|was|of|at|in)|:) $", before)
    ):
        return  # a number that names something, as in "room 12"
    others = [fact for fact in facts if fact is not measure]
    rest = f"{before} {after}"
    for fact in others:
        rest = rest.replace(fact.text, " ")
    entity = {
        fact.identity
        for fact in (*others, *facts_in(sentence))
        if fact in others or fact.kind == "id"
    }
    entity |= _names(clause, measure) or _names(sentence, measure)
    words = [word for word in re.findall(r"[^\W\d_]{2,}", rest) if word.casefold() not in FILLER]
    words = [word for word in words if not entity.issuperset(content_words(word))]
    words = [word for word in words if not _NEUTRAL.issuperset(content_words(word))]
    if words:
        subject = tuple(sorted({*content_words(" ".join(words)), *["%"] * (unit == "%")}))
        name = unit if len(unit) > 1 else " ".join(words).casefold()
        yield Statement(speech, subject, name, about | entity, measure.text, sentence)


def _unit(measure: Fact, after: str) -> str:
    unit = _UNIT.match(after) if measure.kind == "number" else None
    words = (unit[1] or unit[2]).split() if unit else []
    return "" if not words or words[0] in FILLER else " ".join(w for w in words if w not in FILLER)


def _names(text: str, measure: Fact) -> set[str]:
    """Return the capitalised names. The first word is one if it has or does something."""
    text = text.replace(measure.text, "0")
    opening = re.match(
        r"\W*([A-Z][\w&]+)(?='s| [A-Z]| (?:\w+ly |now )?(?:has|had|employs|was \w+ed)\b)", text
    )
    names = re.findall(r"(?<=\w )[A-Z][\w&]+(?![\w-]*\d)", text) + ([opening[1]] if opening else [])
    return set(content_words(" ".join(names))) - _NEUTRAL
