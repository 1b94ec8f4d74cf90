"""Finds the concrete values in a text, each with the words that say what it is."""

import re
from collections.abc import Iterator
from string import ascii_letters, digits
from typing import Literal, cast
from urllib.parse import unquote

from msgspec import Struct

from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered
from agtrace.audit.text.numbers import MONTH, NUMBER, SCALE, clock_times, days, number
from agtrace.audit.text.words import content_words
from agtrace.values.tags import MASK

Kind = Literal["id", "amount", "date", "time", "link", "email", "number", "text"]

CURRENCY = r"(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|INR|CNY|SEK|NOK|DKK|PLN|BRL|MXN|SGD|HKD|ZAR|KRW)"
_MONEY = rf"(?i:{CURRENCY}|(?:us\ )?dollars?|euros?|pounds?|yen|yuan|rupees?|francs?|pesos?|kr|zł)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DOTTED = r"(?:[vV]\d+(?:\.\d+){1,3}|(?!\d+(?:\.\d{3}){2}(?![.\d]))\d+(?:\.(?!0\d)\d+){2,3})"
"""A version or an IP address, but not 1.250.000."""
_FACT = regex(
    # Most places are within a word, where no kind begins, and the first line rules them out.
    rf"""(?:(?<!\w)(?!\s)|(?<=\dT)|(?=[$€£¥₹₩\#]))
    (?:(?P<link>\b(?:https?://|www\.)[^\s<>"'`)\]}}]*[^\s<>"'`)\]}}.,;:!?*])
    |(?P<email>(?<![\w.+-])[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+)
    |(?P<date>(?<![\w./-])(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?(?![\d-])
        |\d\d?(?P<mark>[-/.])\d\d?(?P=mark)\d{{4}}\b|\d\d?/\d\d?/\d\d\b
        |{_DAY}(?:\ of)?[ -]{MONTH}(?:,?[ -]\d{{4}}\b)?)
        |\b{MONTH}\.?\ (?:the\ )?{_DAY}\b(?![:,.]\d)(?:,?\ \d{{4}}\b)?)
    |(?P<time>(?:(?<![\w:.])|(?<=\dT))(?:\d\d?(?:[:.]\d\d)?\ ?(?i:[ap]m\b|[ap]\.m\.)
        |\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:[+-]\d\d:\d\d(?<=[:\d]{{8}}[+-]\d\d:\d\d))?(?!\d))
        |\bnoon\b)
    |(?P<amount>(?:[$€£¥₹₩]|\b{CURRENCY})\ ?(?:{NUMBER}){SCALE}?
        |(?<![\w.,-])(?:{NUMBER}){SCALE}?\ ?(?:[€£$](?!\d)|{_MONEY}\b))
    |(?P<id>\#\d{{3,}}\b|\b[A-Z]{{2,6}}[/.]\d{{2,}}(?:[/.-]\d+)*\b
        |(?<![\w.]){_DOTTED}(?!\.?\d)|\b[A-Z]{{2}}\d\d(?:\ [A-Z\d]{{4}}){{3,7}}(?:\ \d{{1,3}})?\b
        |(?<![\w-])(?=[\w-]{{0,40}}\d)(?=[\d_-]{{0,40}}[A-Za-z]|\d+-\d+-\d)
        (?!\d+(?:{SCALE}|-?[a-z]+(?:-[a-z]+)*\b(?!-)))[A-Za-z\d]+(?:[-_][A-Za-z\d]+)*)
    |(?P<number>(?<![\w.+])(?:{NUMBER}){SCALE}?))""",
    re.VERBOSE,
)
_CUE = regex(r"[\d@:wn](?:(?<=[\d@])|(?<=:)//|(?<=w)ww\.|(?<=n)oon)")
"""Every fact has a digit, "@", "://", "www." or "noon" within its first `_WORDS_TO_CUE` words."""
_WORDS_TO_CUE = 3
_BARE_NUMBER = regex(r"[0-9]+(?:\.[0-9]+)?")
QUANTITY = regex(rf"(?=\d)({NUMBER})({SCALE})?")
_ESCAPE = regex(r"\\{1,8}(?:u([0-9a-fA-F]{4})|([nrt])|(?=[\"'/]))")
_CLAUSE_END = regex(r".*(?:[.!?,;]\s|[\n{}\[\]|]|\b(?:and|but|or)\b)", re.DOTALL)
_STANDARD = regex(r"(?i)(?:iso|utf|sha|rfc|aes|ieee|covid|gpt|claude|gemini|llama)[-_\d]")
_NAMES_AN_ID = frozenset(content_words("id number code reference ref pin"))
_THINGS = "order ticket invoice booking reservation case claim account policy"
_HAS_A_NUMBER = _NAMES_AN_ID | frozenset(content_words(f"{_THINGS} parcel package shipment"))
_TWO_GROUPS = regex(
    r"(?!\d*0-\d*0\b|(?:19|20)\d\d-(?:19|20)\d\d\b)(\d{2,12})-(\d{3,12})(?![\w-]|[.,]\d)"
)
_NUMBERED = regex(
    rf"(?i)\b(?:{_THINGS.replace(' ', '|')}) "
    r"(?!\d*00\b|(?:19|20)\d\d\b)(\d{3,4})"
    r"(?=$|[,.;:!?)](?!\d)| (?:is|was|has|for|and|to|never|[a-z]{3,}ed)\b(?! [a-z]+s\b))"
)
"""A short id after its thing: "order 4471 is late", but not "order 250 chairs"."""
_BEFORE_A_VERB = regex(
    r"(?i)(?:\b(?:i|we|you|they|please|to|will|should|can|could|must|and)|'ll) $"
)
_IS_DOTTED = regex(_DOTTED)
_SERIAL = regex(r"\d{3,}")
_PUNCTUATION = regex(r"[\W_]")
_PREFIX = regex("[A-Za-z]*")
_SHAPES = str.maketrans(ascii_letters + digits, "A" * len(ascii_letters) + "9" * len(digits))
_LABEL_REACH = 60


class Fact(Struct, frozen=True, gc=False):
    """A concrete value."""

    kind: Kind
    text: str
    """As it was spelled."""
    forms: tuple[str, ...]
    """A text that has any one of these terms mentions it. None, where it goes by its words."""
    label: tuple[str, ...] = ()
    """The stems that say what it is, the nearest last."""
    key: str | None = None
    """The field that holds it and nothing else."""
    start: int = 0

    @property
    def is_hard(self) -> bool:
        return self.kind in ("id", "amount", "date", "time", "link")

    @property
    def dotted(self) -> str | None:
        """What an id of numbers and dots is, which its form alone tells: "ip" or "version"."""
        if self.kind != "id" or "." not in self.text or not _IS_DOTTED.fullmatch(self.text):
            return None
        return "ip" if self.text.count(".") == 3 and self.text[0].isdigit() else "version"

    @property
    def identity(self) -> str:
        return self.forms[0] if self.forms else self.text.casefold()

    @property
    def shape(self) -> str:
        """Its pattern of letters and digits: `AAA-99999`."""
        return self.text.translate(_SHAPES)

    @property
    def series(self) -> str:
        """What the ids of one series share, such as `ord`; for any other fact, its kind."""
        prefix = _PREFIX.match(self.text) if self.kind == "id" else None
        return prefix[0].casefold() if prefix else self.kind


def readable(text: str) -> str:
    """Return a text without JSON escapes, and without masks: a secret is never a fact."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else " " * bool(m[2]), text)
    return MASK.sub("…", text) if "[masked:" in text else text


def may_hold_facts(text: str) -> bool:
    return _CUE.search(text) is not None


@remembered(1 << 14)
def facts_in(text: str) -> tuple[Fact, ...]:
    """Return the facts of a text in order, plain numbers included."""
    if _BARE_NUMBER.fullmatch(text):  # as in most fields of data
        bare = _kind("number", text, ()) or "number"
        return (Fact(bare, text, forms_of(bare, text)),)
    if not may_hold_facts(text):
        return ()
    text = readable(text)
    facts: list[Fact] = []
    end = 0
    for match in _matches(text):
        if match.start() < end:
            continue
        label = _label(text[max(end, match.start() - _LABEL_REACH) : match.start()])
        kind = _kind(cast(Kind, match.lastgroup), match[0], label)
        if text.startswith("-", match.end()) and (pair := two_part_id(text, match.start(), label)):
            kind, match = "id", pair
        elif kind == "number" and len(match[0]) > 2 and _is_numbering(match):
            kind = "id"
        if kind and (forms := forms_of(kind, match[0])):
            facts.append(Fact(kind, match[0], forms, label, start=match.start()))
            end = match.end()
    return tuple(facts)


def two_part_id(text: str, start: int, label: tuple[str, ...]) -> re.Match[str] | None:
    """Match an id such as 7731-2209, if it is named as one or could not be a range."""
    pair = _TWO_GROUPS.match(text, start)
    if not pair or not _HAS_A_NUMBER.isdisjoint(label[-1:]):
        return pair
    low, high = pair.groups()
    is_range = int(low) < int(high) and len(high) - len(low) < 2 and "0" not in (low[0], high[0])
    return pair if len(low + high) > 7 and not (is_range or high.endswith("00")) else None


def _is_numbering(number: re.Match[str]) -> bool:
    start = number.string.rfind(" ", 0, max(number.start() - 1, 0)) + 1
    named = _NUMBERED.search(number.string, start, number.end() + _LABEL_REACH)
    if named is None or named.span(1) != number.span():
        return False
    return not _BEFORE_A_VERB.search(number.string, max(start - 10, 0), start)


@remembered(1 << 10)
def _label(before: str) -> tuple[str, ...]:
    clause = _CLAUSE_END.match(before)
    return tuple(content_words(before[clause.end() :] if clause else before)[-3:])


def _matches(text: str) -> Iterator[re.Match[str]]:
    """Yield what `_FACT.finditer` would, but skip the prose between cues, where it is slow."""
    end = 0
    while cue := _CUE.search(text, end):
        start = cue.start()
        for _ in range(_WORDS_TO_CUE):
            start = max(text.rfind(" ", end, start), end)
        if not (match := _FACT.search(text, start)):
            return
        yield match
        end = match.end()


def forms_of(kind: Kind, text: str) -> tuple[str, ...]:
    """Return the terms that stand for a fact, the most exact first."""
    if kind == "link":
        return (re.sub(r"^(https?://)?(www\.)?", "", unquote(text).casefold()).rstrip("/"),)
    if kind == "email":
        return (text.casefold(),)
    if kind == "date":
        return days(text)
    if kind == "time":
        return clock_times(text)
    if kind == "id":
        if "." in text and _IS_DOTTED.fullmatch(text):
            return (text.lstrip("vV"),)
        serials = _SERIAL.findall(text)
        whole = _PUNCTUATION.sub("", text).casefold()
        return (whole, number(serials[0])) if len(serials) == 1 and len(whole) < 20 else (whole,)
    quantity = QUANTITY.search(text)
    if not quantity:
        return ()
    value = number(*quantity.groups())
    if kind == "amount" and not quantity[2] and quantity[1][-3:-2] == ".":
        return value, _PUNCTUATION.sub("", quantity[1])  # payment services count in cents
    return (value,)


def _kind(matched: Kind, text: str, label: tuple[str, ...]) -> Kind | None:
    """Tell an id from a name with a digit in it, such as Q3, and from a plain number."""
    if matched == "number" and text.isdigit() and len(text) > 3:
        is_named = bool(label) and label[-1] in _NAMES_AN_ID
        return "id" if is_named or (len(text) > 4 and not text.endswith("00")) else "number"
    if matched != "id" or "." in text:
        return matched
    figures = sum(map(str.isdigit, text))
    is_coded = text.isupper() and (len(text) > 4 or "-" in text or figures > 2)
    return "id" if (figures > 2 or is_coded) and not _STANDARD.match(text) else None
