"""The turns of English in which an agent asks for a value, leaves a blank, or names one."""

import re
from collections.abc import Iterator
from typing import Any

from agtrace.audit.text.facts import Fact, Kind, readable
from agtrace.audit.text.labels import Wanted
from agtrace.audit.text.words import FILLER, content_words, name_words, sentences, word_set

_GIVE = r"(?:tell|give|send|provide|share|confirm|specify|supply|resend|remind|enter|state|clarify)"
_ASK = re.compile(
    rf"""(?:\b(?:(?:could|can|would|will)\ (?:you|someone|anyone)|please|kindly)\ (?:\w+\ ){{0,2}}?
            (?:{_GIVE}|let\ (?:me|us)\ know|forward|paste|repeat|reply\ with|read\ out)
        |^{_GIVE}\ (?:me|us)|^let\ (?:me|us)\ know
        |\bmind\ (?:sharing|sending|providing|giving|telling)
        |\b(?:may|can|could)\ (?:i|we)\ (?:please\ )?(?:have|get|ask\ for|take)
        |\bdo\ you\ (?:happen\ to\ )?(?:have|know|remember)
        |\b(?:i|we)(?:'ll|'d|'m|\ will|\ would|\ am|\ are)?\ (?:\w+\ )?(?:need|require|lack|missing)
            (?:\ to\ (?:know|have|see))?
        |\b(?:i|we)\ (?:\w+\ )?(?:do\ not|don't|did\ not|didn't|cannot|can't|could\ not|couldn't
            |was\ not|wasn't|have\ not|haven't|never)\ (?:been\ )?
            (?:have|know|see|find|get|got|receive|received|given|told)
        |\b(?:i|we)\ have\ no|\b(?:nobody|no\ one)\ (?:has\ )?(?:told|gave|given|sent)
        |\b(?:cannot|can't|unable\ to)\ [\w ]{{1,40}}?\ without(?:\ knowing)?
        |\b(?:waiting\ for|awaiting)|^(?:error:\ )?(?:missing|need):?
        |\bwhat(?:'s|\ is|\ was|\ are|\ were)(?=[^?]*\?)
        |(?P<which>\b(?:which|what)\b(?=[^?]*\?))
    )\s""",
    re.VERBOSE,
)
_ABSENT = re.compile(
    r"((?:[\w-]+ ){1,3})(?:(?:is|was|are|were) (?:still )?(?:missing|not (?:provided|given|"
    r"specified|included|supplied))|(?:wasn't|isn't) (?:provided|given|specified|included))"
    r"|\bno ((?:[\w-]+ ){1,3}?)(?:was |has been |is )?(?:provided|given|specified|supplied)"
)
_BY_TYPE: dict[str, tuple[str, ...]] = {
    r"\bhow much\b.*\b(?:spend|afford|budget)": ("budget",),
    r"\bhow much (?:should|do|shall|was|is|did)\b": ("amount",),
    r"^(?:and |so )?when (?:is|do|does|did|should|will|are)\b.*\b(?:due|by|deadline)\b": (
        "deadline",
    ),
    r"^by when\b": ("deadline",),
    r"^where (?:should|do|shall|can)\b.*\b(?:send|ship|deliver)": ("address",),
}
_LEAD_IN = re.compile(
    r"\s*(?:(?:me|us|with|of|again|please|what|which|your|the|a|an|their|his|her|its|this|that"
    r"|any|\w+'s|\d+-digit)\s+)*"
)
_ENDS_PHRASE = word_set(
    "first handy please again using used belongs applies goes exactly available ready today yet"
)
_CONDITIONAL = re.compile(r"\b(?:if|whenever|in case|should you)\b.*\b(?:else|further|more|other)")

_BLANK_WORD = (
    r"n/a|unknown|none|null|nil|undefined|tbd|tba|tbc|todo|unspecified|missing|placeholder"
    r"|not[ _](?:provided|specified|given|available|known)|\?{2,}|x{3,}"
)
_SLOT = r"\[[a-z][a-z #_'-]{1,40}\](?![(\[])|<[a-z][a-z _-]{1,40}>|\{\{? ?[a-z][a-z_. ]{1,40}\}\}?"
_PLACEHOLDER = re.compile(
    rf"(?i)[(<\[]?(?:{_BLANK_WORD}|na|\?|-+|\.\.\.)[)>\]]?|{_SLOT}|(?:your|insert)_\w+"
    r"|(?:[a-z]{1,5}[-_#])?(?:0{3,}|x{3,}|\?+|unknown)|(?:unknown|no|missing)[ _-][a-z]+"
)
_BLANK_IN_PROSE = re.compile(
    rf"(?P<slot>(?i:{_SLOT}))|(?:(?<=[:=#] )|(?<=[=#])|(?<= is ))[\"'(]?(?i:{_BLANK_WORD})"
    r"(?![\w/]| \w)"
    r"|(?<=\w )(?:N/A|None|null|undefined|TBD|TBA|UNKNOWN|\?{2,}|(?:[A-Z]+-)?(?:X{3,}|0{4,}))(?!\w)"
    r"|(?<=\w )\(?unknown\)?(?=[.,;!]|$| (?:has|was|is|for|to|on)\b)"
)
_NAMED_VALUE = re.compile(
    r"\b((?:[A-Za-z_]{2,24} )?[A-Za-z_]{2,24})(?:[\"']?: [\"']?|=[\"']?| is )"
    r"((?:\d{1,5} )?[A-Z][\w'-]+(?: [A-Z][\w'-]+){0,3})(?=[\"'.,;)]|$| and )"
)


def is_placeholder(value: Any) -> bool:
    """Say whether a whole value only stands in for a real one."""
    return (
        isinstance(value, str) and len(value) < 50 and bool(_PLACEHOLDER.fullmatch(value.strip()))
    )


def asks(text: str) -> Iterator[tuple[Wanted, str]]:
    """Yield each thing that a text asks for or says that it lacks, with the sentence."""
    for sentence in sentences(text):
        said = readable(sentence).casefold().replace("\u2019", "'").replace("*", "")[:400]
        if _CONDITIONAL.search(said):
            continue
        for cue in _ASK.finditer(said):
            for words in _things_at(said, cue.end()):
                wanted = Wanted.named(words)
                if cue["which"] and not wanted.kinds:
                    wanted = Wanted(wanted.words, ("id", "text", "amount"))
                yield wanted, sentence
        for absent in _ABSENT.finditer(said):
            yield Wanted.named(_last_phrase(absent[1] or absent[2])), sentence
        for pattern, words in _BY_TYPE.items():
            if said.endswith("?") and re.search(pattern, said):
                yield Wanted.named(name_words(" ".join(words))), sentence
                break


def blanks(text: str) -> Iterator[tuple[Wanted, str]]:
    """Yield what each placeholder in a text stands for, with the words round it."""
    for blank in _BLANK_IN_PROSE.finditer(text):
        before = text[max(0, blank.start() - 50) : blank.start()].rpartition("\n")[2]
        quote = before.split(". ")[-1] + blank[0]
        inside = name_words(re.sub(rf"(?i)\b(?:insert|enter|here|{_BLANK_WORD})\b", "", blank[0]))
        if not blank["slot"] or not Wanted.named(inside).words:
            lead = _last_phrase(re.sub(r"(?: is|[\"']?[:=#])? ?$", "", before))
            inside = lead + inside if blank["slot"] else lead
        yield Wanted.named(inside), quote


def named_values(line: str) -> Iterator[Fact]:
    """Yield the names and places that prose labels, as in "my name is Priya Nair"."""
    for match in _NAMED_VALUE.finditer(line[:2000]):
        if (label := _last_phrase(match[1])) and not is_placeholder(match[2]):
            kind: Kind = "text"
            if not re.search(r"[A-Za-z-]\d", match[2]):
                yield Fact(kind, match[2], (), label, start=match.start(2))


def _things_at(said: str, start: int) -> Iterator[tuple[str, ...]]:
    """Yield the noun phrases that begin here: "the order number and the date of delivery"."""
    while True:
        words, start = _phrase_at(said, start)
        if not words:
            return
        joint = re.compile(r" (?:of|for|on) ").match(said, start)
        if joint and not Wanted.named(words).words:
            owner, start = _phrase_at(said, joint.end())
            words = owner + words
        yield words
        if not (more := re.compile(r",? (?:and|or) |, (?=the|your)").match(said, start)):
            return
        start = more.end()


def _phrase_at(said: str, start: int) -> tuple[tuple[str, ...], int]:
    lead_in = _LEAD_IN.match(said, start)
    end = lead_in.end() if lead_in else start
    words: list[str] = []
    while len(words) < 4 and (word := re.compile(r" ?['\"`]?([\w-]+)").match(said, end)):
        stems = content_words(word[1])
        if word[1] in FILLER or _ENDS_PHRASE.intersection(stems):
            break
        if words and Wanted.named(tuple(words[-1:])).kinds and not Wanted.named(tuple(stems)).kinds:
            break  # a word for a type ends the name, and a verb may follow
        words += stems
        end = word.end()
    return tuple(words), end


def _last_phrase(text: str) -> tuple[str, ...]:
    """Return the words that end a text, back to the first that carries no meaning."""
    words: list[str] = []
    for word in reversed(re.split(r"[^\w \"'*-]", text)[-1].split()[-3:]):
        if word.casefold() in FILLER or not content_words(word):
            break
        words[:0] = name_words(word)
    return (
        tuple(words[-2:])
        if len(words) > 2 and not Wanted.named(tuple(words)).kinds
        else tuple(words)
    )
