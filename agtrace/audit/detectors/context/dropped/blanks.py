"""The placeholders that stand where a value should be."""

import re
from collections.abc import Iterator
from typing import Any

from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.labels import Wanted
from agtrace.audit.text.words import last_phrase, name_words

_WORD = (
    r"n/a|n\.a\.|unknown|none|null|nil|undefined|tbd|tba|tbc|todo|unspecified|missing|placeholder"
    r"|unavailable|not[ _-](?:provided|specified|given|available|known|found|set|supplied)"
    r"|to be (?:confirmed|determined|decided)"
)
_MARKS = r"\?{2,}|_{3,}|#{3,}(?! )|(?:[a-z]{1,5}[-_]?|0{1,3}-)?(?:x{3,}|0{4,})(?:[-_][x0]+)*"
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
_A_FORMAT = regex(r"x[:/]x|mm[/-]|dd/|hh:|month,? day")
_CUE = regex(rf"{_WORD}|{_A_FORMAT.pattern}|[\[<{{]|\?\?|___|###|xxx|0000|[$€£]x|# ")
"""Far quicker to seek: any placeholder in prose has a word, a slot's bracket or marks."""
_CODE = regex(
    r"(?m)```(?!json|text|markdown|md)\w+\n(?s:.*?)```"
    r"|^ *(?:(?:async )?def|function|class) \w+[(:].*"
    r"|\b(?:SELECT .* FROM|INSERT INTO|UPDATE \w+ SET|DELETE FROM) .*"
    r"|\b(?:GET|POST|PUT|PATCH) /\S*|`[a-z][\w.-]*[ (][^`\n]*[<{][^`\n]*`|^[Uu]sage: .*"
)
"""In source code, a command or a route, a slot or a null is meant to be one."""
_NO_AMOUNT = regex(r"[$€£](?:None|null|undefined|X+|_{3,}|\?{2,})(?!\w)")
_NO_TARGET = regex(
    r"(?i)\[(?<![\w\])]\[)(?!(?:link )?text\]|title\])[^\]\n]{1,60}\]"
    r"\((?:url|link|none|(?<=here\]\()#)?\)"
)
_NO_MOMENT = regex(
    r"(?i)\b(?:at (?P<time>(?:xx?:xx|hh:mm)\b)"
    r"|on \[?(?:(?:mm|dd|xx)/(?:mm|dd|xx)\b|yyyy-mm-dd|month,? day\b))"
)
_IN_A_PATH = regex(r"/(\w+)/(?:None|undefined|UNKNOWN)\b")
_ROW = regex(r"(?m)^\| *([A-Z][A-Za-z #]*[A-Za-z#]) +\| +([^|\n]*[^|\n ]) *\|$")
_GAP = regex(
    r"\b(?:(?:[Yy]our|[A-Za-z]+ed) ([a-z]+(?: [a-z]+)?) (?: (?:has|was|is|will)\b|\.(?=\s|$))"
    r"|([A-Z]\w+ (?i:id|number|date)): (?=\n[\w ]{1,30}: \S))"
)
_TWO_SPACES = regex(r"  (?:has|was|is|will) ")
_IS_NO_GAP = regex(
    r"(?im)^\[your (?:name|title|position|company)[a-z ]*\] *$"
    r"|[\[<]\w+[\]>] (?:tags?|elements?|section)\b"
)
"""A signature is the writer's to fill in, and markup is only spoken of."""
_SAMPLE = regex(
    r"(?:(?:customer|client|user|recipient|someone|unknown|placeholder|name|email)@)?"
    r"example\.(?:com|org)(?:/|$)"
)
_ANY_LINK = Wanted((), ("link",))
_GREETING = regex(r"\b(?:Dear|Hi|Hello) $")
_NOT_A_NAME = regex(rf"(?i)\b(?:insert|enter|here|{_WORD})\b")


def is_placeholder(value: Any) -> bool:
    """Say whether a whole value only stands in for a real one."""
    return isinstance(value, str) and len(value) < 50 and bool(_WHOLE.fullmatch(value.strip()))


def is_a_sample(address: Fact) -> bool:
    """Say whether a link or an email address is the kind that documentation shows."""
    return bool(_SAMPLE.match(address.identity))


def blanks(text: str) -> Iterator[tuple[Wanted, str]]:
    """Yield what each placeholder in a text stands for, with the words before it."""
    if "**" in text:
        text = text.replace("**", "")
    if " ." in text or ": \n" in text or ("  " in text and _TWO_SPACES.search(text)):
        for gap in _GAP.finditer(_CODE.sub("…", text)):  # an empty string was put in
            yield Wanted.named(last_phrase(gap[1] or gap[2])), gap[0]
    if not _CUE.search(lower := text.casefold()):
        return
    for blank in _NO_TARGET.finditer(text) if "](" in text else ():
        yield _ANY_LINK, blank[0]
    for blank in _NO_MOMENT.finditer(text) if _A_FORMAT.search(lower) else ():
        yield Wanted((), ("time",) if blank["time"] else ("date",)), _quote(blank)
    for blank in _IN_A_PATH.finditer(text) if "/" in text else ():
        yield Wanted.named(name_words(blank[1]), ("id", "number")), blank[0]
    if " | " in text:
        text = _ROW.sub(r"\1: \2", text)
    for blank in _NO_AMOUNT.finditer(text):
        yield Wanted.named(name_words("amount")), _quote(blank)
    for blank in _IN_PROSE.finditer(text := _CODE.sub("", text)):
        if _IS_NO_GAP.match(text, blank.start()):
            continue
        name = name_words(_NOT_A_NAME.sub("", blank[0])) if blank["slot"] else ()
        before, quote = _words_before(blank), _quote(blank)
        if Wanted.named(name) == _ANY_LINK:  # what leads up to one ("try it today") seldom names it
            yield _ANY_LINK, quote
        if _GREETING.search(before):
            name = name or name_words("name")
        elif not Wanted.named(name).words:
            name = last_phrase(re.sub(r"(?: is|[\"']?[:=#])? ?#?$", "", before)) + name
        yield Wanted.named(name), quote


def _quote(blank: re.Match[str]) -> str:
    return _words_before(blank).split(". ")[-1] + blank[0]


def _words_before(blank: re.Match[str]) -> str:
    return blank.string[max(0, blank.start() - 50) : blank.start()].rpartition("\n")[2]
