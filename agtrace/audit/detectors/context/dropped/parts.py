"""The parts of a request that can be lost one by one."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact, facts_in, readable
from agtrace.audit.text.fields import facts_among
from agtrace.audit.text.labels import Wanted
from agtrace.audit.text.request import request_of
from agtrace.audit.text.spelling import essence, is_known, line_terms, share_known
from agtrace.audit.text.words import name_words, sentences, word_set

_CONSTRAINT = regex(
    r"(?i)\b(?:do not|don['\u2019]t|must(?: not)?|mustn't|should not|shouldn't|avoid|exclude"
    r"|at (?:most|least)|no (?:more|later|earlier|less|fewer|longer) than|not exceed|only|without"
    r"|make sure|be sure|ensure|under no circumstances|on no account|keep (?:it|the \w+)"
    r"|(?:under|within|below|up to|(?:less|fewer) than|max(?:imum)?(?: of)?)(?= \W?\d))\b"
    r"|\bnever\b(?! (?:\w+[^e ]ed|came|got)\b)"  # "it never arrived" forbids nothing
    r"|(?:^|(?<=, ))(?:no|nothing|always)\b"
)
_ABOUT_THE_USER = regex(r"(?i)\b(?:i|it|they|he|she) (?:\w+ )?$")
_LIMITS = regex(
    r"(?i)\b(?:under|within|below|up to|at most|(?:more|less) than|exceed|max(?:imum)?"
    r"|budget(?: \w+){0,2}|(?:find|buy|need|want)(?: me)? an?)\W{1,3}…"
    r"|… (?:to spend|or less|max|at most|budget)\b"
)
"""Words around an amount, here `…`, that make it the most to be spent."""
_COURTESY = word_set("thanks hello regards dear help advance good morning afternoon appreciate")
_SETTINGS = word_set("model seed key token endpoint base api session thread run trace version")
_MOST_OF_A_SERIES = 5
_MOST_PARTS = 40


class Part(Struct, frozen=True):
    """A hard fact, a constraint or a whole statement."""

    kind: Literal["fact", "constraint", "statement"]
    fact: Fact
    gist: str
    """The words that it is known by; for a fact, the text that it is from."""

    @property
    def is_a_budget(self) -> bool:
        """Say whether this is the most to be spent. A field of its own may be a cap on the run."""
        said = self.gist.replace(self.fact.text, "…")
        return self.fact.kind == "amount" and bool(_LIMITS.search(said))

    def is_in(self, terms: Container[str]) -> bool:
        """Say whether there is a trace of it, allowing for paraphrase."""
        if self.kind == "fact":
            return is_known(self.fact, terms)
        return share_known(self.gist, terms) >= (0.5 if self.kind == "constraint" else 0.3)


def parts_of_request(history: History) -> list[Part]:
    parts = list({part.fact.identity: part for part in _parts(history)}.values())
    # A long list is data to work through, and a long text a document, not things asked for.
    series = Counter((part.kind, part.fact.series) for part in parts)
    parts = [
        part
        for part in parts
        if series[part.kind, part.fact.series] <= _MOST_OF_A_SERIES * (1 + (part.kind != "fact"))
    ]
    return [
        replace(part, fact=_without_verb(part.fact, part.gist)) if part.kind == "fact" else part
        for part in parts[:_MOST_PARTS]
    ]


def _parts(history: History) -> Iterator[Part]:
    for field in history.derived(request_of):
        if _SETTINGS.intersection(name_words(field.key)):
            continue
        facts = facts_among([field])
        yield from (Part("fact", fact, field.text) for fact in facts if _is_asked_about(fact))
        said = [sentence for sentence in sentences(field.text) if readable(sentence) == sentence]
        for sentence in said:
            yield from _worded_parts(sentence, name_words(field.key), is_alone=len(said) == 1)


def _is_asked_about(fact: Fact) -> bool:
    """Leave out the number in "Python 3.11.4" or "section 4.2.1", which is part of a name."""
    if fact.dotted == "version" and fact.text[0].isdigit():
        return Wanted.named(fact.label).words[-1:] == (fact.dotted,)
    return fact.is_hard


def _without_verb(fact: Fact, text: str) -> Fact:
    """Drop the verb that opens "Move it to 3 March" from the label: it is not the fact's thing."""
    sentence = next((sentence for sentence in sentences(text) if fact.text in sentence), "")
    before = sentence.partition(fact.text)[0].split()
    is_verb = len(before) > 1 and not fact.key and fact.label[:1] == name_words(before[0])
    is_verb = is_verb and before[1].rstrip(":") not in ("is", "was", "number", "id", "ID", "of")
    return replace(fact, label=fact.label[1:]) if is_verb else fact


def _worded_parts(sentence: str, label: tuple[str, ...], is_alone: bool) -> Iterator[Part]:
    """Yield the constraints of a sentence, or else all of it. A hard fact speaks for its clause."""
    has_facts = any(fact.is_hard for fact in facts_in(sentence))
    for clause in re.split(r",? (?:and|but) |[,;] ", sentence) if has_facts else [sentence]:
        cue = _CONSTRAINT.search(clause)
        if any(fact.is_hard for fact in facts_in(clause)):
            continue
        if cue and not _ABOUT_THE_USER.search(clause[: cue.start()]):
            rest = re.split(r"[,;]\s", clause[cue.end() :])[0]
            rest = re.sub(r"^ (?:use|include|add|make|be) ", " ", rest)
            gist = rest if essence(rest) else clause[: cue.start()][-20:]
            yield Part("constraint", Fact("text", clause, (), label), gist)
        elif not (has_facts or is_alone) and len(line_terms(clause) - _COURTESY) > 2:
            yield Part("statement", Fact("text", clause, (), label), clause)
