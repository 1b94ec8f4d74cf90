"""Finds, at the speed of memory, the few places in a text where a secret may be.

Every secret has a sign at its start or its label. Signs are sought with vector instructions, and a
regular expression runs only where one stands.
"""

import re
from collections.abc import Callable
from functools import cached_property
from string import ascii_letters, ascii_lowercase, ascii_uppercase

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind
from stringzilla import find, translate

from agtrace.tracer.secrets.commands import COMMANDS, password_at
from agtrace.tracer.secrets.labels import ANNOUNCING, labelled_at
from agtrace.tracer.secrets.names import KEY_KINDS, QUALIFIER
from agtrace.tracer.secrets.shapes import (
    CARD,
    ENCODED,
    IN_A_URL,
    KEY_SHAPES,
    Span,
    card_at,
    key_at,
    luhn_sum,
    private_key_at,
    scheme_at,
    url_secret_at,
)
from agtrace.tracer.secrets.tables import ENDS_A_HEAD

Rule = Callable[[str, int], Span | None]
Finder = Callable[[bytes], list[tuple[int, int, int]]]


class _Sign:
    """What must stand at a sign, in a text or in its JSON, for a rule to be worth trying."""

    def __init__(self, rule: Rule, pattern: str = "") -> None:
        self.rule, self._pattern = rule, pattern

    @cached_property
    def match(self) -> Callable[[bytes, int], re.Match[bytes] | None]:
        return re.compile(self._pattern.encode(), re.IGNORECASE).match


def _label(pattern: str) -> _Sign:
    return _Sign(labelled_at, f"{pattern}|{_OPTION}")


_OPTION = r"""(?:(?<=[_-])|(?<=-api))[a-z]+ \\?["']?(?=\S{6})\S*?\d"""
_ASSIGNING = r"""\\?["'>]|\]?\** *[:=]| +is |(?:\s|\\[nr])+value"""
_ENDS = rf"\d?{QUALIFIER}?(?:{_ASSIGNING}|{ANNOUNCING}|{ENDS_A_HEAD})"
_AFTER_A_KIND = "|".join(f"(?<={kind}{gap})" for kind in KEY_KINDS for gap in ("", "[_ -]"))
_PASS_OF_A_KIND = r'(?<=[_.-])pass|(?<=[a-z])(?-i:Pass)|(?<="key":")pass'
_PASS_ALONE = r"""pass\\?["']? *[:=] *\\?["']?[^\s"]{0,64}\d"""
_SCHEME = rf"\w+ +(?=[\w.~+/=-]{{8}})[^ ]*?(?-i:{ENCODED})"
_PLAIN_NAMES = ("cookie", "credential", "cvc", "cvv", "jwt", "pwd")
_SIGNS = {
    **dict.fromkeys(_PLAIN_NAMES, _label(f"[a-z]+{_ENDS}")),
    "pass": _label(f"(?:pass(?:code|phrase|wd|words?)|{_PASS_OF_A_KIND}){_ENDS}|{_PASS_ALONE}"),
    "auth": _label(f"auth(?:orization)?{_ENDS}"),
    "secret": _label(f"secrets?{_ENDS}"),
    "token": _label(f"token{_ENDS}|(?=tokens{_ENDS})(?:{_AFTER_A_KIND})"),
    "key": _label(f'(?=keys?{_ENDS})(?<!")(?:key=|(?-i:KEY) *=|{_AFTER_A_KIND})'),
    **dict.fromkeys(("sig=", "signature="), _label("")),
    **{prefix.lower(): _Sign(key_at, prefix + rest) for prefix, rest in KEY_SHAPES.items()},
    "-begin ": _Sign(lambda text, at: private_key_at(text, at - 4), "(?<=----)"),
    **dict.fromkeys(("bearer ", "basic "), _Sign(scheme_at, _SCHEME)),
    "://": _Sign(url_secret_at, IN_A_URL),
    **{start: _Sign(password_at, pattern) for start, pattern in COMMANDS.items()},
}
_CARD = _Sign(card_at, CARD)


def finder(words: list[bytes]) -> Finder:
    """Return what finds any of up to 64 words with vector instructions."""
    seeker = BytesAhoCorasick(words, MatchKind.LeftmostFirst, Implementation.ContiguousNFA)
    return seeker.find_matches_as_indexes


_FOLD = bytes.maketrans(
    f"{ascii_uppercase}123456789".encode(), f"{ascii_lowercase}000000000".encode()
)
_LONG = b"0" * 14
_GAPS = (b"0 0000", b"0-0000")
"""One stands in any card number that is written in groups. Few other numbers begin like them."""


def _search(signs: list[str], *others: bytes) -> tuple[Finder, list[_Sign | None]]:
    words = [sign.encode().translate(_FOLD) for sign in signs]
    return finder([*words, *others]), [*map(_SIGNS.get, signs), *[None] * len(others)]


# A search goes by as many first letters as its shortest word has, so two are faster than one.
_SEARCHES = (
    _search([sign for sign in _SIGNS if len(sign) > 3], *_GAPS),
    _search([sign for sign in _SIGNS if len(sign) <= 3]),
)

# Any digit is "0" and a gap is " ". What else may stand before a number is ",", as the last letter
# of an escape may. A point may not, so that long decimals cost nothing.
_KEPT = {
    **{letter: "a" for letter in ascii_letters if letter not in "nrt"},
    **dict.fromkeys("0123456789", "0"),
    " ": " ",
    "-": " ",
    ".": ".",
}
_OUTLINE = "".join(_KEPT.get(chr(code), ",") for code in range(256)).encode()
_NUMBERS = ((b"0000 0000", 0), (b" " + _LONG, 1), (b"," + _LONG, 1))


def signs_in(data: bytes) -> list[tuple[int, Rule]]:
    """Return each position where a secret may be, with the rule that decides it."""
    found = []
    folded = translate(data, _FOLD)
    may_hold_cards = find(folded, _LONG) >= 0
    for find_signs, signs in _SEARCHES:
        for index, at, _ in find_signs(folded):
            if (sign := signs[index]) is None:
                may_hold_cards = True
            elif sign.match(data, at):
                found.append((at, sign.rule))
    return found + _cards_in(data) if may_hold_cards else found


def _cards_in(data: bytes) -> list[tuple[int, Rule]]:
    found, outline = [], translate(data, _OUTLINE)
    for number, lead in _NUMBERS:
        at = find(outline, number)
        while at >= 0:
            if (card := _CARD.match(data, at + lead)) and luhn_sum(card[0]) % 10 == 0:
                found.append((at + lead, _CARD.rule))
            at = find(outline, number, at + 1)
    return found
