"""Secrets in a text that comes a few letters at a time, so that no one fragment shows them whole.

Each fragment keeps its share of the secret as a slice of the mask. A replay therefore serves the
stand-in in the same fragments.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from agtrace.events import Path
from agtrace.tracer.secrets.masking import Masker
from agtrace.values.tags import TAG

_NO_TEXT = (TAG, "class", "unset")
_LONGEST_ENVELOPE = 4
"""A longer list is a collection, not something that a fragment comes in."""


def texts_in(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Yield the path, holder and key of each text. Those at one path may continue each other."""
    for key, item in node.items() if type(node) is dict else enumerate(node):
        if key in _NO_TEXT:
            continue
        if type(item) is str:
            yield (*path, key), node, key
        elif type(item) is dict or (type(item) is list and len(item) <= _LONGEST_ENVELOPE):
            yield from texts_in(item, (*path, key))


def masked_together(fragments: list[str], masker: Masker, until: int | None = None) -> list[str]:
    """Return the fragments of one text with its secrets masked, and with nothing after `until`."""
    whole = "".join(fragments)
    if not (spans := masker.find(whole)) and until in (None, len(whole)):
        return fragments
    ends = list(accumulate(map(len, fragments)))
    masked: list[list[str]] = [[] for _ in fragments]

    def shares(start: int, end: int) -> Iterator[tuple[int, int, int]]:
        end = end if until is None else min(end, until)
        while start < end:
            at = bisect_right(ends, start)
            yield at, start, (start := min(end, ends[at]))

    done = 0
    for start, end in [*spans, (len(whole), len(whole))]:
        for at, since, to in shares(done, start):
            masked[at].append(whole[since:to])
        for at, since, to in shares(start, end):
            masked[at].append(masker.mask_of_part(whole[start:end], since - start, to - start))
        done = end
    return list(map("".join, masked))
