"""Numbers, dates and times in one spelling."""

import re
from decimal import Decimal

from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered
from agtrace.audit.text.words import word_set

NUMBER = (
    r"\d{1,3}(?:\.\d{3})+,\d{1,2}(?!\d)|\d{1,3}(?:\.\d{3}){2,}(?!\d)"
    r"|\d{1,3}(?:[,'\u202f\xa0]\d{3})+(?!\d)(?:\.\d+)?|\d+,\d\d(?![\d,])|\d+(?:\.\d+)?"
)
SCALE = r"(?i:(?:k|m|bn|b)\b|\s?(?:thousand|million|billion|trillion)\b)"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    r"(?:(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)|May|MAY"
    r"|may(?= \d\d?(?:st|nd|rd|th|,? \d{4})|,? \d{4}|[.,]|$))\b"
)

_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_SCALES["trillion"] = 12
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: value for value, word in enumerate(_UNITS.split())}
_SMALL |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
NUMBER_WORDS = word_set(" ".join(_SMALL))
"""The stems, one of which is in any match of `IN_WORDS`."""
_ANY_SMALL = "|".join(_SMALL)
IN_WORDS = regex(
    rf"\b(?:{_ANY_SMALL})\b"
    rf"(?:(?:[ -]|(?<=hundred) and )(?:{_ANY_SMALL}|hundred|thousand|million)\b){{0,8}}"
)
_PLAIN = regex(r"[1-9][0-9]*(?:\.[0-9]*[1-9])?")
_DECIMAL_COMMA = regex(r",\d\d?$|\..*\.")
_GROUP_MARK = regex(r"[^\d.]")
_LONGEST = 25


@remembered(1 << 12)
def number(digits: str, scale: str | None = None) -> str:
    """Return a match of `NUMBER`, times one of `SCALE`, as plain digits: 1.2k is "1200"."""
    if not scale and _PLAIN.fullmatch(digits):
        return digits
    if _DECIMAL_COMMA.search(digits):
        digits = digits.replace(".", "").replace(",", ".")
    digits = _GROUP_MARK.sub("", digits)
    if len(digits) > _LONGEST:
        return digits
    value = Decimal(digits).scaleb(_SCALES[scale.strip().casefold()] if scale else 0)
    return f"{value.normalize():f}"


def number_in_words(words: str) -> str:
    """Return a match of `IN_WORDS` as digits."""
    total = group = 0
    for word in re.split("[ -]", words):
        if word in _SCALES:
            total, group = total + group * 10 ** _SCALES[word], 0
        else:
            group = group * 100 if word == "hundred" else group + _SMALL.get(word, 0)
    return str(total + group)


@remembered(1 << 12)
def days(date: str) -> tuple[str, ...]:
    """Return each `MM-DD` that a date can mean. The year is left out, as people often do."""
    parts = [int(part) for part in re.findall(r"\d+", date)]
    if name := re.search(MONTH, date):
        month = MONTHS.index(name[0][:3].casefold()) + 1
        readings = [(month, part) for part in parts if part < 32]
    elif parts[0] > 31:
        readings = [(parts[1], parts[2])]
    else:
        readings = [(parts[0], parts[1]), (parts[1], parts[0])]
    valid = (f"{month:02}-{day:02}" for month, day in readings if 0 < month < 13 and 0 < day < 32)
    return tuple(dict.fromkeys(valid))


def clock_times(time: str) -> tuple[str, ...]:
    """Return each `HH:MM` that a time of day can mean."""
    hour, minute, *_ = *map(int, re.findall(r"\d+", time) or ["12"]), 0
    if half := re.search(r"(?i)([ap])\.?m", time):
        hours = [hour % 12 + 12 * (half[1] in "pP")]
    else:
        hours = [hour, hour + 12] if 0 < hour < 12 and time[0] != "0" else [hour]
    return tuple(f"{hour:02}:{minute:02}" for hour in hours if hour < 24 and minute < 60)
