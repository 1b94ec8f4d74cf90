"""The values that an agent states in sentences."""

import re
from collections.abc import Iterator

from agtrace.audit.detectors.context.inferred.entities import (
    entities_in,
    judged_in,
    owner_of,
    setting_of,
)
from agtrace.audit.detectors.context.inferred.statement import (
    NEUTRAL,
    VERDICT,
    Statement,
    subject_of,
)
from agtrace.audit.detectors.context.inferred.verdicts import verdict_in
from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact, facts_in, may_hold_facts, readable
from agtrace.audit.text.fields import Field
from agtrace.audit.text.speech import Speech
from agtrace.audit.text.words import FILLER, content_words, sentences

_NOT_A_STATEMENT = regex(
    r"(?i)\?|\b(?:if|unless|whether|would(?! say| put| estimate)|could|might|suppose|assum\w+"
    r"|example|between|either|or|none|not|each|another|please|let's|step)\b"
    r"|\b(?:than|within|under|over|least|most|up to) (?:\W|[A-Z]{3} )?\d"
    r"|[=`|<>*/+]|\d ?(?:-|to) ?\W?\d"
)
_OWN_DOING = regex(r"(?i)\W*(?:(?:i|my)\b|(?:[a-z]+ed|wrote|sent|made|ran) \d)")
_REPORTS = regex(
    r"(?i)\b(?:estimate|think|believe|say|put|count|recommend|suggest|answer|research)"
)
_CLAUSE_BREAK = regex(
    r"[;:,]\s+(?!\W?\d)|\s(?:and|but|while|whereas|with|so)\s|\s[-\u2013\u2014]\s"
)
_UNIT = regex(r"\s?(%)|[ -]?([a-z][a-z-]+(?: [a-z][a-z-]+)?)")
_IS_A_NAME = regex(
    r" (?:is|was) (?:((?:based|headquartered|located|born) in) )?((?:[A-Z][a-z]+ ?){1,3})\."
)
_PERIOD = regex(r"\b(?:Q[1-4]|H[12]|FY\d\d)\b")
_CODE_BLOCK = regex(r"```.*?```", re.DOTALL)
_LONGEST_SENTENCE = 300
_REACH = 8


def in_prose(speech: Speech, field: Field) -> Iterator[Statement]:
    text = _CODE_BLOCK.sub("", readable(field.text)).replace("**", "")
    if verdict := verdict_in(text):
        side, quote = verdict
        yield Statement(speech, VERDICT, "verdict", judged_in(quote), side, quote)
    if _IS_A_NAME.search(text):
        yield from filter(None, (_naming(speech, sentence) for sentence in sentences(text)))
    said = sentences(text) if may_hold_facts(text) else []
    for at, sentence in enumerate(said):
        if len(sentence) > _LONGEST_SENTENCE or not any(map(_is_measure, facts_in(sentence))):
            continue
        for clause in _CLAUSE_BREAK.split(sentence):
            plain = clause
            for fact in facts_in(clause):  # a date is no range, and an id no sum
                plain = plain.replace(fact.text, "x") if fact.kind in ("date", "id") else plain
            if not _NOT_A_STATEMENT.search(plain) and not sentence.endswith("?"):
                yield from _in_clause(speech, clause, sentence, said[max(0, at - _REACH) : at])


def _naming(speech: Speech, sentence: str) -> Statement | None:
    """Return what "The capital of Peru is Lima" or "Acme is based in Oslo" states."""
    named = _IS_A_NAME.search(sentence) if len(sentence) < _LONGEST_SENTENCE else None
    if not named or _NOT_A_STATEMENT.search(sentence) or _OWN_DOING.match(sentence):
        return None
    topic = sentence[: named.start()]
    entity = entities_in(f"the {topic}")
    words = [word for word in content_words(f"{topic} {named[1] or ''}") if word not in entity]
    if not (entity and words):
        return None
    name = named[1] or " ".join(w for w in topic.split() if w.islower() and w not in FILLER)
    return Statement(speech, tuple(sorted(words)), name, entity, named[2], sentence)


def _in_clause(
    speech: Speech, clause: str, sentence: str, earlier: list[str]
) -> Iterator[Statement]:
    facts = facts_in(clause)
    measures = list(filter(_is_measure, facts))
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
    entity |= owner_of(measure, clause, sentence, earlier)
    if not entity and _OWN_DOING.match(clause) and not _REPORTS.search(clause):
        return  # "I reviewed 12 contracts" is true of each speaker apart
    entity |= setting_of(clause, sentence).union(_PERIOD.findall(clause))
    words = [word for word in re.findall(r"[^\W\d_]{2,}", rest) if word.casefold() not in FILLER]
    words = [word for word in words if not entity.issuperset(content_words(word))]
    words = ["founding year" if w == "founded" else w for w in words]  # its stem is "found"
    words = [word for word in words if not NEUTRAL.issuperset(content_words(word))]
    if words or (words := re.findall(r"(?i)\banswer\b", before)):
        stems = (*content_words(" ".join(words)), *["%"] * (unit == "%"))
        subject = subject_of(stems) or stems
        name = unit if len(unit) > 1 else " ".join(words).casefold()
        yield Statement(speech, subject, name, frozenset(entity), measure.text, sentence)


def _is_measure(fact: Fact) -> bool:
    return fact.kind in ("number", "amount", "date", "time")


def _unit(measure: Fact, after: str) -> str:
    unit = _UNIT.match(after) if measure.kind == "number" else None
    words = (unit[1] or unit[2]).split() if unit else []
    return "" if not words or words[0] in FILLER else " ".join(w for w in words if w not in FILLER)
