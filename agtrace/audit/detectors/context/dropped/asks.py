"""The turns of English in which an agent asks for a value, or says that it lacks one."""

import re
from collections.abc import Iterator

from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered
from agtrace.audit.text.facts import readable
from agtrace.audit.text.labels import Wanted
from agtrace.audit.text.words import FILLER, content_words, last_phrase, sentences, word_set

_GIVE = (
    r"(?:tell|give|send|provide|share|confirm|specify|supply|resend|remind|enter|state|clarify"
    r"|forward|point\ (?:me|us)\ to|paste|repeat|pass|let\ (?:me|us)\ know|reply\ with|read\ out)"
)
_ASK = regex(
    rf"""\b(?=[a-z])(?:(?:(?:could|can|would|will)\ (?:you|someone|anyone)|please|kindly
            |you\ (?:can|could))\ (?:\w+\ ){{0,2}}?{_GIVE}
        |^(?:{_GIVE}|(?:error:\ )?(?:missing|need):?)
        |mind\ (?:sharing|sending|providing|giving|telling)
        |(?:may|can|could)\ (?:i|we)\ (?:please\ )?(?:have|get|ask\ for|take)
        |do\ you\ (?:happen\ to\ )?(?:have|know|remember)|does\ the\ \w+\ have(?=\ any)
        |(?P<count>how\ many)(?=[^?]*\?)|(?:not\ sure|unsure|unclear)\ what
        |(?:i|we)(?:
            (?:'ll|'d|'m|\ will|\ would|\ am|\ are)?\ (?:\w+\ )?(?:need|require|lack|missing)
                (?:\ to\ (?:know|have|see))?
            |\ (?:\w+\ )?(?:do\ not|don't|did\ not|didn't|cannot|can't|could\ not|couldn't
                |was\ not|wasn't|have\ not|haven't|never)\ (?:been\ )?
                (?:have|know|see|find|get|got|receive|received|given|told)
            |\ have\ no)
        |no(?:body|\ one)\ (?:has\ )?(?:told|gave|given|sent)
        |(?:cannot|can't|unable\ to)\ [\w ]{{1,40}}?\ without(?:\ knowing)?
        |(?:help|helpful|useful)\ to\ (?:have|know)|waiting\ for|awaiting
        |(?:once|as\ soon\ as)\ (?:i|we)\ (?:have|get|know)
        |what(?:'s|\ is|\ was|\ are|\ were)(?!\ an?\ )(?=[^?]*(?<!\ for)(?<!\ about)\?)
        |(?P<which>(?:which|what)\b(?!(?<=\bin\ what)\ order)(?=[^?]*\?)
            |(?:know|sure|unclear|ask|me|us)\ which)
    )\s""",
    re.VERBOSE,
)
_GIVEN = "provided|given|specified|mentioned|stated|passed (?:on|along|to)|shared with (?:me|us)"
_ABSENT = regex(
    rf"((?:[\w-]+ ){{1,3}})(?:(?:is|was|are|were) (?:still )?(?:missing|not (?:{_GIVEN}"
    rf"|included|supplied))|(?:wasn't|isn't) (?:{_GIVEN}|included))"
    r"|\b(?:cannot|can't) \w+: no ([\w -]{1,30})|((?:[\w-]+ ){1,3})not found in (?:the|your) "
    r"(?:message|request|input|handoff|context)"
    rf"|\bno ((?:[\w-]+ ){{1,3}}?)(?:was |has been |is )?(?:{_GIVEN}|supplied|included)"
)
_ABSENT_ENDS = regex(rf" (?:missing|{_GIVEN}|included|supplied|no |not found)")
"""Far quicker to seek than the words before it."""
# However a question or a complaint is put, one that names an identifier is about having it.
_WANTING = regex(
    r"(?<! )\?|\b(?:(?<!\()required|needed|needs?|missing|lack\w*|without)\b|, please\W*$"
)
_OFFERING = regex(r"\b(?:you (?:like|want|need)|(?:shall|should) (?:i|we)|you(?:'ll| will))\b")
_NAMES_AN_ID = regex(r"[ _](?:number|id|identifier|reference|ref|code)\b")
_AN_IDENTIFIER = regex(rf"((?:[a-z-]+[ _])?[a-z-]+{_NAMES_AN_ID.pattern})")
_WHAT_LACKS = regex(r"^.*\b(?:is missing|lacks|needs) (?=(?:an?|the|its) )")
"""In "the order id field lacks a label", it is the label that is wanted."""
_IMPLIED = {
    r"\bhow much\b.*\b(?:spend|afford|budget)": "budget",
    r"\bhow much (?:should|do|shall|was|is|did)\b": "amount",
    r"^how many (?:units|items|pieces|should|do|shall)\b": "quantity",
    r"^by when\b|\bwhen (?:is|do|does|should|are)\b.*\b(?:due|by)\b": "deadline",
    r"^when (?:should|shall)\b": "date",
    r"^where (?:should|do|shall|can)\b.*\b(?:send|ship|deliver)": "address",
    r"\bwhere\b.*\b(?:fly|travel|going|go\b|head)": "destination",
}
_WHEN_IS = regex(r"^when is (?:your|the) ([a-z]+(?<!day)(?<!time))(?: scheduled(?: for)?)?\?")
_LEAD_IN = regex(
    r"\s*(?:(?:me|us|with|of|over|along|again|please|what|which|your|the|a|an|their|his|her|its"
    r"|this|that|any|access to|\w+'s|\d+-digit)\s+)*"
)
_SHORT_FOR_NUMBER = regex(r" (?:#(?=[?.,]|$| [a-z])|no\.(?=\?))")
_WORD = regex(r" ?['\"`]?([\w-]+)")
_OF = regex(r" (?:of|for|on) ")
_AND = regex(r",? (?:and|or) |, (?=the|your)")
_ENDS_PHRASE = word_set("first handy using used belongs applies goes exactly available ready yet")
_BULLET = regex(r"\n+ *(?:[-*•]|\d\d?[.)]) +")
_LIST = regex(rf"(?: the following(?: \w+)?)?:((?:{_BULLET.pattern}.*)+)")
_FOR_OTHERS = regex(
    r"(?im)\b(?:(?:suggested|sample|interview|screening|survey|practice|discussion|asked) questions"
    r"|questions (?:to|you (?:could|should|might)) ask)\b(?:.{0,40}:)?\W*$"
)
"""The heading of a list of questions that somebody else is to put."""
_SIGNING_OFF = regex(
    r"\b(?:if|whenever|in case|should you)\b.*\b(?:else|further|more|other|again|questions?)\b"
    r"|\b(?:in (?:the )?future|next time|no need)|(?:\bnot|n't) (?:need|require)"
    r"|\b(?:by asking|never ask|might ask|such as):"
    r"|\b(?:friend|colleague|spouse|partner)'s |\byou (?:like|want) to change\b.* to\?"
    r"|\bfor security\b|\bverify your identity\b|^(?:q: )?(?:where|how) (?:do|can) i find my\b"
)


@remembered(1 << 10)
def asks(text: str) -> list[tuple[Wanted, str]]:
    """Return each thing that a text asks for, with the sentence."""
    found = []
    if "uestions" in text and (heading := _FOR_OTHERS.search(text)):
        text = text[: heading.start()]
    for sentence in sentences(_LIST.sub(_as_one_sentence, text) if ":\n" in text else text):
        said = readable(sentence).casefold().replace("\u2019", "'").replace("*", "")[:400]
        said = _SHORT_FOR_NUMBER.sub(" number", said)
        if (things := dict.fromkeys(_wanted_in(said))) and not _SIGNING_OFF.search(said):
            found += [(wanted, sentence) for wanted in things]
    return found


def _as_one_sentence(listed: re.Match[str]) -> str:
    return " " + " and ".join(_BULLET.split(listed[1])[1:])


def _wanted_in(said: str) -> Iterator[Wanted]:
    for cue in _ASK.finditer(said):
        for words in _things_at(said, cue.end()):
            if cue["count"]:
                yield Wanted.named(words[:1], ("number",))
            yield _asked_for(
                words, picks_one=bool(cue["which"]) or "which" in said[cue.end() :][:12]
            )
    for absent in _ABSENT.finditer(said) if _ABSENT_ENDS.search(said) else ():
        yield _asked_for(last_phrase(absent[absent.lastindex or 0]))
    if _NAMES_AN_ID.search(said) and _WANTING.search(said) and not _OFFERING.search(said):
        clauses = filter(_WANTING.search, said.split(", and "))
        phrases = [x for part in clauses for x in _AN_IDENTIFIER.findall(_WHAT_LACKS.sub("", part))]
        named = (Wanted.named(last_phrase(phrase)) for phrase in phrases)
        yield from (wanted for wanted in named if wanted.words)
    if said.endswith("?"):
        if when := _WHEN_IS.search(said):
            yield Wanted.named(last_phrase(when[1]), ("date", "time"))
        implied = (name for pattern, name in _IMPLIED.items() if re.search(pattern, said))
        if name := next(implied, None):
            yield Wanted.named(tuple(content_words(name)))


def _asked_for(words: tuple[str, ...], picks_one: bool = False) -> Wanted:
    """To ask "which order" is to ask for its id; "please confirm the order" is not."""
    wanted = Wanted.named(words)
    return wanted if picks_one else Wanted(wanted.words, wanted.kinds, may_be_id=False)


def _things_at(said: str, start: int) -> Iterator[tuple[str, ...]]:
    """Yield the noun phrases that begin here: "the order number and the date of delivery"."""
    while True:
        words, start = _phrase_at(said, start)
        if not words:
            return
        if (joint := _OF.match(said, start)) and not Wanted.named(words).words:
            owner, start = _phrase_at(said, joint.end())
            words = owner + words
        yield words
        if not (more := _AND.match(said, start)):
            return
        start = more.end()


def _phrase_at(said: str, start: int) -> tuple[tuple[str, ...], int]:
    lead_in = _LEAD_IN.match(said, start)
    end = lead_in.end() if lead_in else start
    words: list[str] = []
    while len(words) < 4 and (word := _WORD.match(said, end)):
        stems = content_words(word[1])
        if word[1] in FILLER or _ENDS_PHRASE.intersection(stems):
            break
        if words and Wanted.named(tuple(words[-1:])).kinds and not Wanted.named(tuple(stems)).kinds:
            break  # a word for a type ends the name, and a verb may follow
        words += stems
        end = word.end()
    return tuple(words), end
