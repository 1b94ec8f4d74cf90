"""Each store keys its own masks. A message between two shows which of them hide the same secret."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from agtrace.events import Event

_MASK_START = re.compile(r"(\[masked:[\w-]+/\d+:)[0-9a-f]{12}")


def unify_masks(events: list[Event], crossings: Iterable[tuple[Event, Event]]) -> None:
    """Give a secret one mask throughout a run. A crossing is a sending, and its arrival."""
    same: dict[str, str] = {}

    def first(mask: str) -> str:
        while mask in same:
            mask = same[mask]
        return mask

    for sent, got in crossings:
        for theirs, ours in _pairs(sent, got):
            if first(ours) != first(theirs):
                same[first(ours)] = first(theirs)
    renamed: dict[int, tuple[Any, Any]] = {}  # values share their parts

    def rename(value: Any) -> Any:
        if isinstance(value, str):
            return _MASK_START.sub(lambda mask: first(mask[0]), value)
        if isinstance(value, list) and id(value) not in renamed:
            renamed[id(value)] = value, list(map(rename, value))
        elif isinstance(value, dict) and id(value) not in renamed:
            renamed[id(value)] = value, {rename(key): rename(item) for key, item in value.items()}
        return renamed[id(value)][1] if id(value) in renamed else value

    for event in events if same else ():
        for name in {*event.VALUES, "result", "error"}:
            if value := getattr(event, name, None):
                setattr(event, name, rename(value))


def _pairs(sent: Event, got: Event) -> Iterator[tuple[str, str]]:
    """Pair masks in order, where both sides have as many of one form and length."""
    theirs, ours = _by_form(sent), _by_form(got)
    for form, masks in theirs.items():
        if len(masks) == len(ours[form]):
            yield from zip(masks, ours[form], strict=True)


def _by_form(event: Event) -> dict[str, dict[str, None]]:
    masks: dict[str, dict[str, None]] = defaultdict(dict)
    values = msgspec.json.encode([getattr(event, name) for name in event.VALUES]).decode()
    for mask in _MASK_START.finditer(values):
        masks[mask[1]][mask[0]] = None
    return masks
