"""Passwords that a command takes without naming them, as in `curl -u me:...` or `mysql -p...`."""

import re
from itertools import accumulate

from agtrace.tracer.secrets.shapes import Span

_GAP = r"""(?: +|",")"""
"""What stands between two words of a command line, or of a list in JSON."""
_WORDS = rf"""(?:{_GAP}[^\s;|&"]++){{0,16}}?{_GAP}"""
_USER = rf"""{_WORDS}(?:-u|--user)[^\s"]*+{_WORDS}"""
_PASSWORD = r"""\\?["']?([^\s"'\\$<{-][^\s"'\\]{2,255})"""
_MIXED = r"(?=\S{0,255}\d)(?=\S{0,255}[A-Za-z])"
_AFTER_A_COLON = rf"""\\?["']?[^\s:"']{{1,256}}:{_MIXED}([^\s"'\\]{{6,256}})"""

COMMANDS = {
    **{start: f"(?<= ){start}{_AFTER_A_COLON}" for start in ("-u ", "--user ")},
    **{
        start: rf"{start}[\w-]*(?:{_USER}-p|{_WORDS}-p{_MIXED}){_PASSWORD}"
        for start in ("mysql", "mariadb")
    },
    **{start: rf"{start}\w*{_USER}-p{_GAP}{_PASSWORD}" for start in ("mongo", "login")},
    "sshpass": f"sshpass{_GAP}-p{_GAP}?{_PASSWORD}",
    "redis-cli": f"redis-cli{_WORDS}-a{_GAP}{_PASSWORD}",
    "identified ": rf"(?:IDENTIFIED (?:WITH \w+ )?BY '|identified by '{_MIXED})([^\s']{{3,256}})'",
}
"""By its first letters, each command up to its password."""


def password_at(text: str, at: int) -> Span | None:
    for start, pattern in COMMANDS.items():
        if text[at : at + len(start)].lower() == start:
            return match.span(1) if (match := re.compile(pattern).match(text, at)) else None
    return None


def passwords_among(words: list[str]) -> list[str]:
    """Return the passwords of a command that is given as a list."""
    line = " ".join(words)
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return [line[slice(*span)] for at in starts if (span := password_at(line, at))]
