"""Tells how much of a list is not new, so that each turn of a conversation is read once."""

from collections.abc import Sequence
from itertools import compress, count
from operator import is_not
from typing import Any

_LONG = 8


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
