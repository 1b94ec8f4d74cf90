"""Looser forms in which a fact may go on: in parts, in cents, shortened or spelled out.

They are too loose to find a fact by. They only show that one which seems lost may not be.
"""

import re
from collections.abc import Iterable
from decimal import Decimal

from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import QUANTITY, Fact
from agtrace.audit.text.fields import Field
from agtrace.audit.text.numbers import IN_WORDS, MONTHS, number, number_in_words

_FIRST_TWELVE = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_ORDINALS = {word: str(day) for day, word in enumerate(_FIRST_TWELVE.split(), 1)}
_ORDINALS |= {"twentieth": "20", "thirtieth": "30"}
_ORDINAL = regex(rf"\b(?:(twenty|thirty)[ -])?({'|'.join(_ORDINALS)}|[a-z]+teenth)\b")
_A_SCALE = regex(r"\ba(?= (?:hundred|thousand|million)\b)")
_CENTS = regex(r"(?m)^\w*(?:cents|pence|minor|amount|price)\w* (\d+)$|\b(\d+) (?:cents|pence)\b")
_ENDING = r"(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\b"
_HASH = regex(r"[0-9a-f]{12,}")
_SHORT_HASH = 7
_TELLING = regex(r"(?!(?:19|20)\d\d$)(?=.*\d)[\w.-]{4,}|[\w-]{16,}")
_BETWEEN = r"(?:st|nd|rd|th)?(?:\W{1,3}(?:of|de|the|day|month))?\W{1,3}"
_UNTIL = r"(?:st|nd|rd|th)? ?(?:[-\u2013]|to|until|through|and) ?"


def is_recoded(fact: Fact, pieces: Iterable[Field]) -> bool:
    """Say whether these pieces hold a hard fact in one of its looser forms."""
    said = "\n".join(f"{field.key} {field.text}" for field in pieces if field.text).casefold()
    if fact.kind == "link":
        return _has_address(fact.forms[0], said)
    if fact.kind == "id":
        return bool(_HASH.fullmatch(fact.identity)) and fact.identity[:_SHORT_HASH] in said
    said = _in_digits(said)
    if fact.kind == "amount":
        value = Decimal(fact.forms[0])
        figures = {Decimal(number(*quantity)) for quantity in QUANTITY.findall(said)}
        cents = {Decimal(keyed or named) for keyed, named in _CENTS.findall(said)}
        return value in figures or value * 100 in cents
    # Each pattern must be compiled, so it is tried only where its figure occurs.
    pairs = [(int(form[:2]), int(form[3:])) for form in fact.forms]
    if fact.kind == "date":
        return any(str(day) in said and re.search(_day(month, day), said) for month, day in pairs)
    return any(
        (str(hour) in said or str(hour % 12 or 12) in said) and re.search(_hour(hour, minute), said)
        for hour, minute in pairs
    )


def _has_address(link: str, said: str) -> bool:
    """Say whether a text has a link without its query, or the id that the link ends in."""
    address, _, query = link.partition("#")[0].partition("?")
    values = [pair.partition("=")[2] for pair in query.split("&") if not pair.startswith("utm")]
    names = filter(_TELLING.fullmatch, (*address.split("/")[1:][-1:], *values))
    return any(
        re.search(rf"(?<![\w@]){re.escape(name)}(?![\w/])", said)
        for name in (address.rstrip("/"), *names)
    )


def _in_digits(said: str) -> str:
    said = _ORDINAL.sub(_day_in_digits, _A_SCALE.sub("one", said))
    return IN_WORDS.sub(lambda words: number_in_words(words[0]), said)


def _day_in_digits(ordinal: re.Match[str]) -> str:
    tens = int(number_in_words(ordinal[1])) if ordinal[1] else 0
    units = _ORDINALS.get(ordinal[2])
    return str(tens + int(units)) if units else ordinal[0].removesuffix("th")


def _day(month: int, day: int) -> str:
    """Return a pattern for "3/14", "14 de marzo", "March 12-14", 20310314 and the like."""
    short, figure, own = MONTHS[month - 1], rf"\b0?{month}", rf"\b0?{day}"
    name = rf"\b(?:{short}{_ENDING}|(?<=de ){short})"
    return (
        rf"{name}{_BETWEEN}(?:\d\d?{_UNTIL})?{own}(?!\d)|{own}(?:{_UNTIL}\d\d?)?{_BETWEEN}{name}"
        rf"|{figure}(?:/|\nday ){own}\b|{own}(?:/|\nmonth ){figure}\b"
        rf"|\b\d{{4}}{month:02}{day:02}(?!\d)"
    )


def _hour(hour: int, minute: int) -> str:
    """Return a pattern for "at 3", "15h30", "2-3pm", a field for the hour, or a line of cron."""
    own = rf"\b0?(?:{hour}|{hour % 12 or 12})"
    exact = rf"{own}[h .]?{minute:02}\b|hour {hour}\b|\b0?{minute} 0?{hour} [*\d]+ \*"
    whole = rf"|\b(?:at|by) {own}\b(?![:,.]\d)|{own}(?: o.clock|h\b|{_UNTIL}[\d:]+ ?[ap]m)"
    return exact + whole * (minute == 0)
