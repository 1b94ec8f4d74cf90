"""Tells what is new in a list or a text that grows, so that each part is read once."""

from collections.abc import Sequence
from itertools import compress, count
from operator import is_not
from typing import Any

_LONG = 8
_LONG_TEXT = 2000
_OVERLAP = 100


def shared_start(items: Sequence[Any], lists: dict[int, Any]) -> tuple[Sequence[Any], int]:
    """Return the last long list that began as this one does, and how many first items they share.

    Items count by identity, which pieces keep. The lists so far are noted under negative keys.
    """
    if len(items) < _LONG:
        return (), 0
    slot = -id(items[0])
    earlier, lists[slot] = lists.get(slot, ()), items
    differing = compress(count(), map(is_not, earlier, items))
    return earlier, next(differing, min(len(earlier), len(items)))


def shared_length(one: str, other: str) -> int:
    """Return how many first letters two texts share."""
    known, most = 0, min(len(one), len(other))
    while known < most:
        middle = (known + most + 1) // 2
        if one.startswith(other[known:middle], known):
            known = middle
        else:
            most = middle - 1
    return known


def added_text(text: str, texts: dict[Any, Any]) -> str:
    """Return a text, or of one that continues a long one, its end from the start of a sentence.

    The other may end differently, as when each prompt has a question after the story so far. The
    texts so far are noted under their beginnings.
    """
    if len(text) < _LONG_TEXT:
        return text
    slot = text[:_LONG_TEXT]
    earlier, start = texts.get(slot, ("", 0))
    shared = shared_length(text, earlier)
    if shared < len(earlier) and (shared <= start or len(text) <= len(earlier)):
        start = 0
    elif len(text) > shared > 0:
        before = shared - _OVERLAP
        start = max(start, text.rfind("\n", start, before) + 1, text.rfind(". ", start, before) + 1)
        if before - start > _LONG_TEXT:  # it has no sentences: cut between words, if any
            start = max(text.rfind(" ", before - _LONG_TEXT, before) + 1, before - _LONG_TEXT)
    texts[slot] = text, start
    return text[start:]
