"""Reads a value that is one number and no more, where any notation is safe to assume."""

import re
from decimal import Decimal

from agtrace.audit.patterns import regex
from agtrace.audit.text.numbers import number

_FIGURE = regex(
    r"""(?P<sign>[-+]?)(?:(?:us)?(?P<currency>[$€£¥₹])\ ?)?(?P<inner_sign>-?)
    (?:(?P<grouped>\d{1,3}(?:(?:[ _]\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?)
    |(?P<comma>\d+,\d\d?)
    |(?P<fraction>1/2|[13]/4)
    |(?P<plain>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?))
    (?:\ (?P<scale>k|bn|(?-i:[MB])))?(?P<percent>\ ?%)?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_MARKS = str.maketrans({"\u2212": "-", "½": " 1/2", "¼": " 1/4", "¾": " 3/4"})
_LONGEST = 25


def plain_figure(text: str) -> str | None:
    """Return "1e3", "+1 000" or "1_000" as "1000", and "$-.5" as "-0.5 $"."""
    found = _FIGURE.fullmatch(text.translate(_MARKS).strip()) if len(text) <= _LONGEST else None
    if not found:
        return None
    if fraction := found["fraction"]:
        value = Decimal(fraction[0]) / Decimal(fraction[2])
    elif found["grouped"]:
        value = Decimal(re.sub("[ _,]", "", found["grouped"]))
    else:
        value = Decimal(found["plain"] or found["comma"].replace(",", "."))
    if found["scale"]:
        value *= Decimal(number("1", found["scale"]))
    minus = "-" if value and "-" in (found["sign"], found["inner_sign"]) else ""
    unit = found["currency"] or (found["percent"] and "%")
    return f"{minus}{value.normalize():f}" + (f" {unit}" if unit else "")
