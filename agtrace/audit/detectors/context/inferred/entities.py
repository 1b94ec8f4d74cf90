"""The thing that a sentence is about."""

import re

from agtrace.audit.detectors.context.inferred.statement import NEUTRAL
from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact, facts_in
from agtrace.audit.text.labels import VAGUE
from agtrace.audit.text.words import FILLER, content_words, stem, word_set

_NUMBERED = regex(r"(?:\b[A-Z][A-Za-z]* |#)(\d+)\b")
_LETTERED = regex(r"\b[A-Z][a-z]+ ([A-HJ-Z])\b(?![&-])")
_JUDGED = regex(r"^(?:The|Your|This) (?!verdict|decision|vote)(\w+) (?:is|was|has been) ")
_OPENING_NAME = regex(r"\W*([A-Z][\w&]+)(?:'s| [A-Z]| (?:\w+ly |now )?(\w+))")
_HEADING = regex(r"#+ .{1,80}|[A-Z]\S*(?: (?:[A-Z&]\S*|of|and|the)){0,7}(?<![.!?])")
_INTRODUCES = regex(r"((?:[A-Z][\w&]* ){1,3})(?:is|was) an? ")
_GOES_ON = regex(r"(?:It|Its|They|Their)\b|[-*•] |[\w ]{1,30}: ")
_SETTING = regex(r"(?i)\W*((?:in|for|before|after|during|last|this|next|without) [^,]{1,30}), ")
_SETS_A_TIME = word_set("before after last this next")
_SPEAKER = regex(r"(?i)\b(?:i|my|our|we|me|summary|short|conclusion|review\w*|check\w*)\b")


def entities_in(text: str) -> frozenset[str]:
    """Return the ids, numbered things and capitalised names of a text."""
    ids = {fact.identity for fact in facts_in(text) if fact.kind in ("id", "link", "email")}
    numbered = _NUMBERED.findall(text)
    names = re.findall(r"(?<=[a-z,] )[A-Z][\w&]+", text)
    return frozenset((*ids, *numbered, *content_words(" ".join(names))))


def judged_in(verdict: str) -> frozenset[str]:
    ids = [fact.identity for fact in facts_in(verdict) if fact.kind == "id"]
    things = content_words(" ".join(_JUDGED.findall(verdict)))
    return frozenset(ids or (*_NUMBERED.findall(verdict), *things))


def owner_of(measure: Fact, clause: str, sentence: str, earlier: list[str]) -> set[str]:
    """Return the nearest name to a figure."""
    return _names(clause, measure) or _names(sentence, measure) or _antecedent(sentence, earlier)


def setting_of(clause: str, sentence: str) -> set[str]:
    """Return what opens "For children, the dose is 250 mg", which narrows the later clauses."""
    setting = _SETTING.match(sentence)
    if not setting or _SPEAKER.search(setting[1]) or clause.startswith(setting[1]):
        return set()
    first, *words = map(stem, setting[1].split())
    if NEUTRAL.issuperset(words):
        return set()
    return {first, *words} if first in _SETS_A_TIME else set(words)


def _names(text: str, measure: Fact) -> set[str]:
    """Return the capitalised names. The first word is one if it has or does something."""
    text = text.replace(measure.text, "0")
    names = re.findall(r"(?<=\w )[A-Z][\w&]+(?![\w-]*\d)", text)
    if opening := _OPENING_NAME.match(text):
        verb = opening[2] or "has"
        is_acting = verb.endswith(("s", "ed")) and verb not in FILLER
        if is_acting or verb in ("has", "had") or re.search(r" was \w+ed\b", text):
            names.append(opening[1])
    return set(content_words(" ".join(names))).union(_LETTERED.findall(text)) - NEUTRAL


def _antecedent(sentence: str, earlier: list[str]) -> set[str]:
    """Return the name that "It has 500 employees" or a line of a list goes back to."""
    for before in reversed(earlier) if _GOES_ON.match(sentence) else ():
        if _HEADING.fullmatch(before):
            return set(content_words(before)) - NEUTRAL - VAGUE
        if not _GOES_ON.match(before):
            named = _INTRODUCES.match(before)
            return set(content_words(named[1])) if named else set()
    return set()
