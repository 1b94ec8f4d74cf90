"""The placeholders that stand where a value should be."""

import re
from collections.abc import Iterator
from typing import Any

from agtrace.audit.patterns import regex
from agtrace.audit.text.labels import Wanted
from agtrace.audit.text.words import last_phrase, name_words

_WORD = (
    r"n/a|n\.a\.|unknown|none|null|nil|undefined|tbd|tba|tbc|todo|unspecified|missing|placeholder"
    r"|unavailable|not[ _-](?:provided|specified|given|available|known|found|set|supplied)"
    r"|to be (?:confirmed|determined|decided)"
)
_MARKS = r"\?{2,}|_{3,}|#{3,}(?! )|(?:[a-z]{1,5}[-_]?)?(?:x{3,}|0{4,})(?:[-_][x0]+)*"
_SLOT = (
    r"\[[a-z][a-z #_'-]{1,40}\](?![(\[])|<{1,2}[a-z][a-z _-]{1,40}>{1,2}"
    r"|\$?\{\{? ?[a-z][a-z_. ]{1,40}\}\}?"
)
_WHOLE = regex(
    rf"(?i)[(<\[]?(?:{_WORD}|na|\?|[-\u2013\u2014]+|\.\.\.|…|pending id|dummy|string)[)>\]]?"
    rf"|{_SLOT}|#?(?:{_MARKS}|0{{3}})|(?:your|insert|example|sample)_\w+|\w+_here|yyyy-mm-dd"
    rf"|[a-z]{{1,5}}[-_#](?:{_WORD}|\?+|0{{3}})|(?:unknown|no|missing)[ _-](?!cha)[a-z]+"
)
_IN_PROSE = regex(
    rf"(?=[\[<${{])(?P<slot>(?i:{_SLOT}))"
    rf"|(?<=[ =#])(?:(?:(?<=[:=#] )|(?<=[=#])|(?<= is ))[\"'(]?(?i:{_WORD})(?![\w/]| \w)"
    rf"|(?<=\w )(?:#?(?:N/A|None|null|undefined|TB[DAC]|[A-Z_-]*UNKNOWN|MISSING"
    rf"|(?i:{_MARKS}))(?!\w)|[(\"'](?i:{_WORD})[)\"']"
    r"|# (?=(?:has|was|is) )|(?:unknown|n/a|tbd)(?=[.,;!]|$| (?:has|was|is|for|to|on)\b)))"
)
_CUE = regex(rf"{_WORD}|[\[<{{]|\?\?|___|###|xxx|0000|[$€£]x|# ")
"""Far quicker to seek: any placeholder in prose has a word, a slot's bracket or marks."""
_CODE = regex(
    r"(?m)```(?!json|text|markdown|md)\w+\n(?s:.*?)```"
    r"|^ *(?:(?:async )?def|function|class) \w+[(:].*"
    r"|\b(?:SELECT .* FROM|INSERT INTO|UPDATE \w+ SET|DELETE FROM) .*"
    r"|\b(?:GET|POST|PUT|PATCH) /\S*"
)
"""In source code and in the description of a route, a slot or a null is meant to be one."""
_NO_AMOUNT = regex(r"[$€£](?:None|null|undefined|X+|_{3,}|\?{2,})(?!\w)")
_GREETING = regex(r"\b(?:Dear|Hi|Hello) $")
_NOT_A_NAME = regex(rf"(?i)\b(?:insert|enter|here|{_WORD})\b")


def is_placeholder(value: Any) -> bool:
    """Say whether a whole value only stands in for a real one."""
    return isinstance(value, str) and len(value) < 50 and bool(_WHOLE.fullmatch(value.strip()))


def blanks(text: str) -> Iterator[tuple[Wanted, str]]:
    """Yield what each placeholder in a text stands for, with the words before it."""
    if not _CUE.search(text.casefold()):
        return
    for blank in _NO_AMOUNT.finditer(text):
        yield Wanted.named(name_words("amount")), _words_before(blank).split(". ")[-1] + blank[0]
    for blank in _IN_PROSE.finditer(text := _CODE.sub("", text)):
        before = _words_before(blank)
        name = name_words(_NOT_A_NAME.sub("", blank[0])) if blank["slot"] else ()
        if _GREETING.search(before):
            name = name or name_words("name")
        elif not Wanted.named(name).words:
            name = last_phrase(re.sub(r"(?: is|[\"']?[:=#])? ?#?$", "", before)) + name
        yield Wanted.named(name), before.split(". ")[-1] + blank[0]


def _words_before(blank: re.Match[str]) -> str:
    return blank.string[max(0, blank.start() - 50) : blank.start()].rpartition("\n")[2]
