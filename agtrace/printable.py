"""Makes recorded text safe to show."""

import re

_UNPRINTABLE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey, or that UTF-8 or XML cannot hold."""
    if text.isprintable():  # far quicker than a search
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
