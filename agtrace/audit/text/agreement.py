"""Decides whether two values that agents assert are one."""

import re
from collections.abc import Hashable
from decimal import Decimal
from math import isclose
from typing import Any

from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import facts_in
from agtrace.audit.text.spelling import normalise

_NUMBER = regex(r"-?\d+(?:\.\d+)?")
_QUANTITY = regex(rf"({_NUMBER.pattern})(?: ([^\d\s]+))?")
_SPACING = regex(r"(?<!\d) | (?!\d)|(?<=[^\W\d])[_-](?=[^\W\d])")
_CURRENCY_TWICE = regex(r"(?<=\$) usd|(?<=€) eur|(?<=£) gbp")
_YEAR = regex(r"(?<=\d\d-\d\d) \d{4}$")
_ENDS_IN_ZERO = regex(r"\d\.\d+0\b")
_ROUNDING_ERROR = 1e-12


def same_value(one: Any, other: Any) -> bool:
    """Say whether two values differ in spelling at most: "$1,200" and "1200 dollars" do."""
    first, second = normalise(one), normalise(other)
    if first == second:
        return True
    if isinstance(one, str) and isinstance(other, str) and one.casefold() == other.casefold():
        return True  # though "10 M" is read as millions, and "10 m" is not
    if isinstance(one, dict) and isinstance(other, dict):
        left, right = ({normalise(k): v for k, v in each.items()} for each in (one, other))
        return left.keys() == right.keys() and all(same_value(left[k], right[k]) for k in left)
    if isinstance(one, (list, tuple)) and isinstance(other, (list, tuple)):
        return len(one) == len(other) and all(map(same_value, one, other))
    if not isinstance(first, str) or not isinstance(second, str):
        return False
    first, second = _CURRENCY_TWICE.sub("", first), _CURRENCY_TWICE.sub("", second)
    if (a := _QUANTITY.fullmatch(first)) and (b := _QUANTITY.fullmatch(second)):
        is_inexact = any(isinstance(x, float) and not x.is_integer() for x in (one, other))
        return _same_quantity(a, b, is_inexact)
    return _SPACING.sub("", first) == _SPACING.sub("", second) or _same_moment(one, other)


def as_name(text: str) -> Hashable:
    """Return one spelling of a name, in which digits are no quantity: 3.10 is not 3.1."""
    return normalise(text), *_ENDS_IN_ZERO.findall(text)


def _same_quantity(one: re.Match[str], other: re.Match[str], is_inexact: bool) -> bool:
    """A bare number has whatever unit the other value names, and 0.5 may be 50%."""
    if one[2] and other[2] and one[2] != other[2]:
        return False
    bare, named = (other, one) if one[2] else (one, other)
    value, readings = Decimal(bare[1]), [Decimal(named[1])]
    if named[2] == "%" and not bare[2] and abs(value) <= 1:
        readings.append(readings[0] / 100)
    if is_inexact:
        return any(isclose(value, each, rel_tol=_ROUNDING_ERROR) for each in readings)
    return value in readings


def _same_moment(one: Any, other: Any) -> bool:
    """Say whether a date without a year, "05/03/2031" or "3:00" can mean the other value."""
    readings, years = [], set()
    for text in (str(one).strip(), str(other).strip()):
        facts = facts_in(text)
        if len(facts) != 1 or facts[0].kind not in ("date", "time"):
            return False
        spelled = str(normalise(text))
        years.update(_YEAR.findall(spelled))
        rest = _YEAR.sub("", spelled)
        readings.append({rest.replace(facts[0].forms[0], form) for form in facts[0].forms})
    fewer, more = sorted(readings, key=len)
    return len(years) < 2 and (fewer < more or len(fewer | more) == 1)
