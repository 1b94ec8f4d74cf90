"""Figures that differ without disagreeing."""

from decimal import Decimal
from typing import Any

from agtrace.audit.detectors.context.inferred.statement import Statement
from agtrace.audit.patterns import regex
from agtrace.audit.text.fields import fields
from agtrace.audit.text.speech import Speech
from agtrace.audit.text.spelling import normalise

_FIGURE = regex(r"(\d{1,15}(?:\.\d{1,6})?)(?: [^\d\s]+)?")
_ROUNDS = regex(r"(?i)\b(?:about|around|roughly|approximately|nearly|[mb]illion)\b|~|\d[kmb]\b")


def could_be_equal(first: Statement, second: Statement) -> bool:
    """Say whether one figure is the other rounded, or in another currency."""
    one, other = _figure(first.value), _figure(second.value)
    if one is None or other is None:
        return False
    if len({str(normalise(side.value)).partition(" ")[2] for side in (first, second)} - {""}) > 1:
        return True
    return any(
        _ROUNDS.search(str(side.quote)) and _rounds_to(exact, own)
        for side, own, exact in ((first, one, other), (second, other, one))
    )


def gives_a_value_between(speech: Speech, *sides: Statement) -> bool:
    """Say whether a later agent blends two figures, as by their mean."""
    figures = [_figure(side.value) for side in sides]
    blends = [_figure(field.value) for field in fields(speech.value) if field.text]
    low, high = sorted(figure or 0 for figure in figures)
    return None not in figures and any(blend and low < blend < high for blend in blends)


def _rounds_to(exact: Decimal, rounded: Decimal) -> bool:
    return exact.quantize(rounded.normalize()) == rounded and abs(exact - rounded) < rounded / 50


def _figure(value: Any) -> Decimal | None:
    figure = _FIGURE.fullmatch(str(normalise(value)))
    return Decimal(figure[1]) if figure else None
