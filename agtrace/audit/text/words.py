"""Words and sentences, reduced so that `orderIds` and "the order id" compare equal."""

import re
from itertools import chain

from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered


def word_set(words: str) -> frozenset[str]:
    """Return the stems of a list of words, to test other stems against."""
    return frozenset(map(stem, words.split()))


@remembered(1 << 14)
def stem(word: str) -> str:
    """Return a word without its case or regular ending. The result need not be a word."""
    word = word.casefold().replace("centre", "center")
    if word.endswith(("ies", "ied")) and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith("s") and len(word) > 2 and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    for ending in ("ing", "ed", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= (3 if ending == "ed" else 4):
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


FILLER = frozenset(
    """a about above after again all also am an and any are around as at be because been before
    being below between both but by can could d did do does doing don each either else for from
    get got had has have having he hello her here hers hi him his how i if in into is it its just
    kindly let ll m may me might more most much must my no nor not now of off on once only onto or
    our ours out over per please re s shall she should so some such t than thank thanks that the
    their them then there these they this those through to too under until up upon us ve very via
    was we were what when where whether which while who whom whose why will with within without
    would yes you your yours""".split()  # noqa: SIM905
)

# Scripts without spaces have no words to find, so each character stands for one.
_WORD = regex(r"[\u3040-\u9fff]|[A-Z]{2,}s?(?![a-z])|[^\W\d_][^\W\d_A-Z\u3040-\u9fff]*")
_SENTENCE_END = regex(r"\s(?:(?<=[.!?]\s)\s*(?![a-z]{1,2}\b\.|\d)|(?<=\n)\n*)")


def content_words(text: str) -> list[str]:
    """Return the stems of the words that carry meaning, in order."""
    return list(chain.from_iterable(map(_stems, text.split())))


@remembered(1 << 16)
def _stems(token: str) -> tuple[str, ...]:
    """Texts seldom recur whole, but what stands between their spaces does."""
    words = map(str.casefold, _WORD.findall(token))
    return tuple([stem(word) for word in words if word not in FILLER])


@remembered(1 << 12)
def name_words(name: str) -> tuple[str, ...]:
    """Return the stems in a key or a parameter's name."""
    return tuple(content_words(re.sub(r"(?i)(?<=[_ ])no$", "number", name)))


def last_phrase(text: str) -> tuple[str, ...]:
    """Return the stems of the last few words of a text, back to one that carries no meaning."""
    words: list[str] = []
    for word in reversed(re.split(r"[^\w \"'*-]", text)[-1].split()[-3:]):
        if not name_words(word):
            break
        words[:0] = name_words(word)
    return tuple(words)


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]
