"""Draws a value, marking the parts that matter and shortening only the rest."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from agtrace.summary import preview
from agtrace.ui.markup import Html, join, tag

Span = tuple[int, int]

_NOTHING: Any = object()
_compared = msgspec.json.Encoder(enc_hook=str).encode
"""Tells 1 from True, as `==` does not."""
_WORD = re.compile(r"\w+|[^\w\s]")
_LOOKS_LIKE_DATA = re.compile(r"\s*|-?[\d.]+|true|false|null|\[\]|\{\}")
_MOST_WORDS_ALIGNED = 1500
_NESTED, _DEEPEST = 2, 12
"""From these depths on a collection takes one line: if nothing in it is marked, and always."""


class Room(NamedTuple):
    """How much of a value to show."""

    characters: int
    items: int

    def shared_by(self, parts: int) -> "Room":
        return Room(max(self.characters // parts, 160), max(self.items // parts, 4))


SMALL, MEDIUM, WHOLE = Room(300, 8), Room(1500, 40), Room(10**6, 20_000)


def draw(
    value: Any, room: Room = MEDIUM, *, against: Any = _NOTHING, needles: Sequence[str] = ()
) -> Html:
    """Return a value, marking what `against` lacks and every occurrence of a needle."""
    pattern = "|".join(re.escape(needle) for needle in needles if needle)
    found = re.compile(pattern, re.I) if pattern else None
    return tag(".value", _draw(value, against, found, room, 0))


def _draw(value: Any, other: Any, needle: re.Pattern[str] | None, room: Room, depth: int) -> Html:
    if other is not _NOTHING and _is_same(value, other):
        other = _NOTHING
    if isinstance(value, list | tuple | dict) and value and depth < _DEEPEST:
        return _collection(value, other, needle, room, depth)
    is_prose = isinstance(value, str) and not _LOOKS_LIKE_DATA.fullmatch(value)
    text = value if is_prose else _spell(value)
    if other is _NOTHING:
        spans = [match.span() for match in islice(needle.finditer(text), 200)] if needle else []
    elif is_prose and isinstance(other, str):
        spans = list(_words_absent(text, other))
    else:
        spans = [(0, len(text))]
    return tag("span.prose" if is_prose else "span.literal", _marked(text, spans, room.characters))


def _collection(
    value: Any, other: Any, needle: re.Pattern[str] | None, room: Room, depth: int
) -> Html:
    is_list = not isinstance(value, dict)
    items = list(enumerate(value) if is_list else value.items())
    counterparts = _counterparts(value, other)
    notable = [
        at
        for at, (key, item) in enumerate(items)
        if key in counterparts or (needle and needle.search(f"{key} {_spell(item)}"))
    ]
    if room != WHOLE and depth >= _NESTED and not notable:
        return tag(".literal.clip", preview(value, 160), title=preview(value, 1000))
    # Objects of frameworks have many empty fields, which are the first to be left out.
    plain = (at for at, (_, item) in enumerate(items) if not _is_filler(item, is_list, room, depth))
    shown = sorted([*dict.fromkeys([*notable, *islice(plain, room.items)])][: room.items] or [0])
    inner = room if room == WHOLE else room.shared_by(len(shown))
    rows, following = [], 0
    for at in shown:
        key, item = items[at]
        counterpart = counterparts.get(key, _NOTHING)
        is_new = key in counterparts and counterpart is _NOTHING
        drawn = _draw(item, counterpart, needle, inner, depth + 1)
        cells = tag("span.key", key), tag("", drawn)
        rows += [
            _left_out(at - following if is_list else 0),
            tag(".entry.marked" if is_new else ".entry", cells),
        ]
        following = at + 1
    rest = len(items) - (following if is_list else len(shown))
    return tag(".list" if is_list else ".dict", rows, _left_out(rest))


def _is_filler(item: Any, in_list: bool, room: Room, depth: int) -> bool:
    return depth > 0 and not in_list and room != WHOLE and item in (None, "", [], {})


def _counterparts(value: Any, other: Any) -> dict[Any, Any]:
    """Return, for each key or index whose item `other` lacks, what it has in that place."""
    if other is _NOTHING:
        return {}
    if isinstance(value, dict):
        others = other if isinstance(other, dict) else {}
        return {
            key: others.get(key, _NOTHING)
            for key, item in value.items()
            if key not in others or not _is_same(item, others[key])
        }
    items = other if isinstance(other, list | tuple) else ()
    kept = set(map(id, items))  # a list that has grown shares its items with its past
    changed = {at: item for at, item in enumerate(value) if id(item) not in kept}
    present = set(map(_compared, items)) if changed else set()
    return {at: _NOTHING for at, item in changed.items() if _compared(item) not in present}


def _words_absent(text: str, other: str) -> Iterator[Span]:
    # Aligning is quadratic, so it is spent only on what lies between the common start and end.
    skipped = _common_beginning(text, other)
    found = list(_WORD.finditer(text, skipped))
    words, others = [match[0] for match in found], _WORD.findall(other, skipped)
    start = _common(words, others)
    end = _common(words[start:][::-1], others[start:][::-1])
    words, others = words[start : len(words) - end], others[start : len(others) - end]
    if max(len(words), len(others)) > _MOST_WORDS_ALIGNED:
        changes = [(0, len(words))]
    else:
        opcodes = SequenceMatcher(None, words, others).get_opcodes()
        changes = [(first, last) for change, first, last, _, _ in opcodes if change != "equal"]
    for first, last in changes:
        if last > first:
            yield found[start + first].start(), found[start + last - 1].end()


def _common_beginning(text: str, other: str) -> int:
    """Return a length, between two words, up to which two texts are the same."""
    lengths = range(min(len(text), len(other)) + 1)
    shared = bisect_left(lengths, True, key=lambda length: not text.startswith(other[:length])) - 1
    return text.rfind(" ", 0, shared) + 1


def _common(words: Iterable[str], others: Iterable[str]) -> int:
    count = 0
    for word, other in zip(words, others, strict=False):
        if word != other:
            break
        count += 1
    return count


def _marked(text: str, spans: list[Span], room: int) -> Html:
    """Return the stretch of a text around its first mark."""
    start = max(0, min(spans[0][0] - room // 3, len(text) - room)) if spans else 0
    end = min(len(text), start + room)
    parts: list[str] = [tag("span.more", f"{start:,} characters … ") if start else ""]
    at = start
    for first, last in spans:
        if first < end:
            parts += [text[at:first], tag("mark", text[first : min(last, end)])]
            at = min(last, end)
    rest = len(text) - end
    return join(
        [parts, text[at:end], rest > 0 and tag("span.more", f" … {rest:,} more characters")]
    )


def _left_out(count: int) -> Html:
    return tag(".more", f"… {count:,} more") if count else Html()


def _is_same(value: Any, other: Any) -> bool:
    return value is other or _compared(value) == _compared(other)


def _spell(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
