"""Finds values across ordinary respellings: case, spaces, numbers, dates, currency, escapes."""

import re
import time
from collections.abc import Container, Hashable
from typing import Any

from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered
from agtrace.audit.text.facts import QUANTITY, Fact, facts_in, readable
from agtrace.audit.text.fields import fields
from agtrace.audit.text.notation import plain_figure
from agtrace.audit.text.numbers import (
    IN_WORDS,
    NUMBER,
    NUMBER_WORDS,
    SCALE,
    number,
    number_in_words,
)
from agtrace.audit.text.words import content_words

_CODE = regex(r"\b([A-Za-z]{1,6})[ #_-]{0,2}(\d\w*)")
# These begin with a digit and then look behind it, which lets `re` skip from digit to digit.
_GROUPED = regex(r"\d(?<![\d.,].)\d{0,3}(?:[ .-]\d{3,4})+(?!\d)")
_SERIAL = regex(r"\d(?<![\d.,].)\d{2,}")
_DIGIT = regex(r"\d")
_UNIX_TIME = regex(r"[12](?<!\d.)\d{9}(?=(?:\d{3})?\b)")
_PERCENT = regex(r" ?(%|percent\b)")
_SIGNED = regex(rf"(?<![\w.])({NUMBER})({SCALE})?")
_CURRENCIES = {"$": "(us )?dollars?|usd", "€": "euros?|eur", "£": "pounds?|gbp", "¥": "yen|jpy"}
_CURRENCIES["₹"] = "rupees?|inr"
_BEFORE_THE_TIME = regex(r"T(?<=\d-\d\dT)(?=\d\d:)")
_YEAR = regex(r"\d{4}|(?<=/)\d\d$")
_SECONDS_AND_ZONE = regex(r":\d\d(?::00(?:\.0+)?(?![.\d]))?([-+:.\d]*)$")
_GIST = 0.6


def mentions(value: Any, wanted: Any) -> bool:
    """Say whether a value holds every word and fact of another, however it spells them."""
    return share_known(wanted, terms_of(value)) == 1


def normalise(value: Any) -> Hashable:
    """Return one spelling of a value, to compare or to use as a key."""
    if isinstance(value, dict):
        return frozenset((normalise(key), normalise(item)) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return tuple(map(normalise, value))
    return _respelled(str(value))


@remembered(1 << 12)
def _respelled(text: str) -> str:
    if figure := plain_figure(text):
        return figure
    text = _BEFORE_THE_TIME.sub(" ", readable(text))
    for fact in facts_in(text):
        if fact.kind != "number":
            text = text.replace(fact.text, _respell(fact), 1)
    text = IN_WORDS.sub(lambda match: number_in_words(match[0]), text.casefold())
    text = _SIGNED.sub(_plain_number, text)
    return " ".join(_PERCENT.sub(" %", text).split()).rstrip(".!")


def terms_of(value: Any) -> set[str]:
    """Return every term that a value can be found by."""
    terms: set[str] = set()
    for field in fields(value):
        terms.update(*map(line_terms, (field.key, *field.text.splitlines())))
    return terms


@remembered(1 << 12)
def line_terms(line: str) -> frozenset[str]:
    """Return the stems and facts of a text, read in every way: a doubt counts as a mention."""
    text = readable(line)
    terms = set(content_words(text))
    if not NUMBER_WORDS.isdisjoint(terms):
        terms.update(map(number_in_words, IN_WORDS.findall(text.casefold())))
    for fact in facts_in(line):
        terms.update(fact.forms)
    if _DIGIT.search(text):
        terms.update(number(*quantity) for quantity in QUANTITY.findall(text))
        terms.update(digits.lstrip("0") for digits in _SERIAL.findall(text))
        terms.update(re.sub(r"\D", "", digits) for digits in _GROUPED.findall(text))
        terms.update((letters + rest).casefold() for letters, rest in _CODE.findall(text))
        terms.update(re.findall(r"\w+", text.replace("-", "").replace("_", "").casefold()))
        for seconds in _UNIX_TIME.findall(text):
            terms.update(time.strftime("%m-%d %H:%M", time.gmtime(int(seconds))).split())
    return frozenset(terms)


def is_known(fact: Fact, terms: Container[str]) -> bool:
    if fact.forms:
        return any(map(terms.__contains__, fact.forms))
    return share_known(fact.text, terms) >= _GIST


def share_known(value: Any, terms: Container[str]) -> float:
    """Return the share of a value's words and facts that are among these terms."""
    wanted = essence(value)
    found = sum(any(form in terms for form in forms) for forms in wanted)
    return found / len(wanted) if wanted else 1.0


def has_all(value: Any, wanted: set[tuple[str, ...]]) -> bool:
    """Say whether a value has every word and fact of another's `essence`."""
    return not any(map(terms_of(value).isdisjoint, wanted))


def essence(value: Any) -> set[tuple[str, ...]]:
    """Return each word and fact of a value, as the terms that can stand for it."""
    wanted: set[tuple[str, ...]] = set()
    for field in fields(value):
        for line in field.text.splitlines():
            wanted |= _line_essence(line)
    return wanted


def words_between_facts(line: str) -> list[str]:
    text, pieces, end = readable(line), [], 0
    for fact in facts_in(line):
        pieces.append(text[end : fact.start])
        end = fact.start + len(fact.text)
    return content_words(" ".join((*pieces, text[end:])))


@remembered(1 << 12)
def _line_essence(line: str) -> frozenset[tuple[str, ...]]:
    words, counts = words_between_facts(line), []
    if not NUMBER_WORDS.isdisjoint(words):
        counts = list(map(number_in_words, IN_WORDS.findall(line)))
        words = words_between_facts(IN_WORDS.sub("", line))
    return frozenset((*zip(words + counts), *(fact.forms for fact in facts_in(line))))


def _respell(fact: Fact) -> str:
    if fact.kind == "amount":
        unit = QUANTITY.sub("", fact.text).strip().casefold()
        signs = (sign for sign, names in _CURRENCIES.items() if re.fullmatch(names, unit))
        return f"{fact.forms[0]} {next(signs, unit)}"
    if fact.kind == "date" and (year := _YEAR.search(fact.text)):
        return f"{fact.forms[0]} {('20' + year[0])[-4:]}"
    if fact.kind == "time" and (rest := _SECONDS_AND_ZONE.search(fact.text)):
        return fact.forms[0] + rest[1]
    return fact.forms[0]


def _plain_number(match: re.Match[str]) -> str:
    # A leading zero belongs to a date, a time or a code.
    return match[0] if re.match(r"0\d", match[0]) else number(*match.groups())
