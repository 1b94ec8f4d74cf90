"""A single value that an agent states."""

from typing import Any

from msgspec import Struct

from agtrace.audit.text.speech import Speech
from agtrace.audit.text.words import word_set

VERDICT = ("verdict",)
PLACE = "@"
"""Marks a place among the names of an entity: a city has many prices, a product one."""
NEUTRAL = word_set(
    """approximately roughly nearly almost exactly currently today total count number estimate say
    report show find found according source record data research analysis check figure list put
    believe think confirm indicate suggest state stand come employ company firm actually really
    overall latest answer result note appear seem look like hold own operate run maintain boast see
    tell give reach sit presently still already about strong"""
)
"""Words that hedge or report a value, and say nothing of what it is."""


class Statement(Struct, frozen=True, gc=False):
    """One agent gives one value for one thing."""

    speech: Speech
    subject: tuple[str, ...]
    """The stems of the subject words and the unit, sorted."""
    name: str
    entity: frozenset[str]
    value: Any
    quote: Any
