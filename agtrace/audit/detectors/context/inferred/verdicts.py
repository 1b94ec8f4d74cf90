"""Recognises a yes or a no, in the words that reviewers use."""

import re

from agtrace.audit.patterns import regex
from agtrace.audit.remembered import remembered
from agtrace.audit.text.words import sentences, word_set

VERDICT_NAMES = word_set("verdict decision recommendation vote ruling judgement judgment")

_FOR = (
    r"approv(?:e|ed|es|al|ing)|accept(?:ed|s|ing)?|endors(?:e|ed)|lgtm|sign(?:ed)? off"
    r"|authori[sz]e|uph[oe]ld|granted|grant(?= (?:it|the|this|\w+ \S*\d))"
)
_AGAINST = (
    r"reject(?:ed|s|ion|ing)?|den(?:y|ied|ying)|declin(?:e|ed|ing)|refus(?:e|ed)|veto(?:ed)?"
    r"|oppose|overturn(?:ed)?"
)
_ALSO_FOR = (
    r"yes|go|pass(?:ed)?|allow(?:ed)?|grant|support|ship|merge|proceed|safe|valid|buy|hire|true"
)
_ALSO_AGAINST = (
    r"no(?:[- ]go|[- ]hire)?|fail(?:ed)?|block(?:ed)?|hold|stop|unsafe|invalid|sell|false"
    r"|request(?:ed)?[ _]changes|changes[ _]requested"
)
_NOT = r"(?P<not>(?:not|cannot|can't|don't|won't|do not|against|unable to) (?:be )?)?"
_PLAIN = rf"{_NOT}(?:(?P<for>{_FOR})|{_AGAINST})\b"
_ANY = rf"{_NOT}(?:(?P<for>{_FOR}|{_ALSO_FOR})|{_AGAINST}|{_ALSO_AGAINST})\b"
_LABEL = "verdict|decision|recommendation|vote|ruling|judge?ment|assessment|conclusion|call"
_CUE = regex(f"{_LABEL}|{_FOR}|{_AGAINST}")
_LABELLED = regex(
    rf"\b(?:{_LABEL})"
    rf"(?: (?:on|for|about) [^:.]{{1,50}}?)?(?:\W{{1,4}}| is:? (?:to |an? )?| (?:to|for) ){_ANY}"
    r"(?! or\b|/)"
)
_DECLARED = regex(
    r"(?:^\W*|[:,;\u2013\u2014-] |\b(?:let's|let us) |\b(?:i|we)(?:'(?:m|re|d|ll|ve))? "
    r"(?:(?:\w+ly|am|are|must|will|would|shall|can|have|hereby|therefore|\w+ to) ){0,3}"
    r"(?:(?:recommend|vote|say|suggest|advise|propose) (?:to |for |that (?:we|you) |we |you )?)?"
    r"|\b(?:is|are|should|must|can|ought to|has been) (?:be |hereby |to )?"
    rf"|\d\w* (?=\w+ed\b)){_PLAIN}"
)
_HEDGED = regex(r"\?|\b(?:if|once|unless|until|whether|when|please|or)\b")


@remembered(1 << 12)
def polarity(text: str, is_labelled: bool) -> str | None:
    """Return "approve" or "reject" if the whole of a value is one. A bare yes needs a label."""
    match = re.fullmatch(_ANY if is_labelled else _PLAIN, text.casefold().strip(" .!"))
    return _side(match) if match else None


def verdict_in(text: str) -> tuple[str, str] | None:
    """Return the one verdict that a text gives, and its sentence."""
    if not _CUE.search(text.casefold()):
        return None
    said = [(sentence.casefold(), sentence) for sentence in sentences(text) if len(sentence) < 300]
    said = [pair for pair in said if _CUE.search(pair[0])]  # the patterns are far slower
    for pattern in (_LABELLED, _DECLARED):
        sides = {
            _side(match): sentence
            for lower, sentence in said
            for match in pattern.finditer(lower)
            if pattern is _LABELLED or not _HEDGED.search(lower)
        }
        if sides:
            return next(iter(sides.items())) if len(sides) == 1 else None
    return None


def _side(match: re.Match[str]) -> str:
    return "approve" if bool(match["for"]) != bool(match["not"]) else "reject"
