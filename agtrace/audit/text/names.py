"""The names, places, counts and files in prose that say what they are."""

from collections.abc import Iterator

from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact, facts_in
from agtrace.audit.text.words import last_phrase, name_words

_NAME = r"[A-Z][a-z][\w'-]*(?: [A-Z][\w'-]+){0,3}"
_LABELLED = regex(
    r"\b((?:[A-Za-z_]{2,24} )?[A-Za-z_]{2,24})(?:[\"']?: [\"']?|=[\"']?| is )"
    rf"((?:\d{{1,5}} )?{_NAME})(?=[\"'.,;)]|$| and )"
)
_CAPITAL = regex(r"[A-Z+](?:(?<=\+)|(?<=[ =\"'].)(?<![.!?] .))")
"""Each form has a capital within a sentence, or a plus. Most lines have neither."""
_STREET = r"(?:Street|St|Road|Rd|Lane|Ln|Avenue|Ave|Drive|Way|Boulevard|Blvd|Court|Place|Square)"
_TRAVEL = r"\b(?:flights?|fly|flying|trip|travel|train|going)(?: from \w+)? to"
_BY_FORM = {
    regex(rf"\b(\d{{1,5}} (?:[A-Z]\w+ ){{1,3}}{_STREET})\b"): ("address",),
    regex(r"(\+\d[\d ()-]{7,16}\d)"): ("phone",),
    regex(rf"{_TRAVEL} ({_NAME})"): ("destination", "city"),
    regex(rf"\b(?:hotel|room|table|weather|stay) in ({_NAME})"): ("location", "city"),
}
_COUNT = regex(r"(\d(?<![\w.,:/$€£#-].)\d{0,4})(?: ?(?:mg|mcg|ml)\b| ([a-z]{3,}s|people)\b)")
_EXTENSION = regex(r"\.(?:py|[jt]sx?|go|rs|java|sql|csv|json|ya?ml|toml|md|txt|pdf|docx|xlsx)\b")
_LONGEST_LINE = 2000


def named_values(line: str) -> Iterator[Fact]:
    """Yield values such as those in "my name is Priya Nair", "a flight to Lisbon", "4 nights"."""
    line = line[:_LONGEST_LINE]
    for count in _COUNT.finditer(line):
        yield Fact("number", count[0], (count[1],), name_words(count[2] or "dose"))
    for extension in _EXTENSION.finditer(line):
        path = line[: extension.end()].rsplit(None, 1)[-1].lstrip("\"'`(")
        if "://" not in path and path != extension[0]:
            yield Fact("text", path, (), ("file",))
    if not _CAPITAL.search(line):
        return
    for before, name in _LABELLED.findall(line):
        if (label := last_phrase(before)) and not any(fact.is_hard for fact in facts_in(name)):
            yield Fact("text", name, (), label)
    for pattern, labels in _BY_FORM.items():
        for name in pattern.findall(line):
            yield from (Fact("text", name, (), name_words(label)) for label in labels)
