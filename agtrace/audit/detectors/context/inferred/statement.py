"""A single value that an agent states."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from agtrace.audit.text.speech import Speech
from agtrace.audit.text.words import stem, word_set

VERDICT = ("verdict",)
PLACE = "@"
"""Marks a place among the names of an entity: a city has many prices, a product one."""
NEUTRAL = word_set(
    """approximately roughly nearly almost exactly currently today total count number estimate say
    report show find found according source record data research analysis check figure list put
    believe think confirm indicate suggest state stand come employ company firm actually really
    overall latest answer result note appear seem look like hold own operate run maintain boast see
    tell give reach sit presently still already about strong came stood said told saw gave held ran
    num worth valued worldwide globally altogether belong comprise consist feature possess know
    learn gather understand read reckon recommend verify determine calculate conclude reveal
    mention cite turn out base filing website database registry evidence view opinion knowledge
    best far fact apparently reportedly evidently probably likely officially precisely present
    manage disclose declare home public keep
    right name inc ltd corp llc plc gmbh"""
)
"""Words that hedge or report a value, and say nothing of what it is."""
_SYNONYMS = ("employee staff headcount workforce worker people", "start begin began")
_SAME = {word: stem(group.split()[0]) for group in _SYNONYMS for word in word_set(group)}


def subject_of(stems: Iterable[str]) -> tuple[str, ...]:
    """Return what a value is of, in a form that does not depend on how it was put."""
    return tuple(sorted({_SAME.get(word, word) for word in stems if word not in NEUTRAL}))


class Statement(Struct, frozen=True, gc=False):
    """One agent gives one value for one thing."""

    speech: Speech
    subject: tuple[str, ...]
    """The stems of the subject words and the unit, sorted."""
    name: str
    entity: frozenset[str]
    value: Any
    quote: Any
