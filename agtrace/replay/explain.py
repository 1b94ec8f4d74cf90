"""Puts a divergence into words."""

from collections.abc import Iterable
from typing import Any

import orjson

from agtrace.events import Event, Record, spell
from agtrace.recording import describe
from agtrace.replay.compare import Comparer, Difference, content
from agtrace.replay.protocol import Divergence
from agtrace.summary import short_location, summarise
from agtrace.values.growth import shared_length
from agtrace.values.tags import plain

_WIDTH = 160


def mismatch(recorded: Event, actual: Event, difference: Difference) -> Divergence:
    who = actual.agent or "The program"
    if _subject(recorded) == _subject(actual):
        opening = f"{who} did something other than recorded{_at(actual)}."
    else:
        opening = f"{who} did this{_at(actual)}, which was not recorded here: {_line(actual)}"
    where = spell(difference.path)
    before, after = side_by_side(difference.recorded, difference.actual)
    lines = [
        opening,
        f"The nearest is event {recorded.seq}: {_line(recorded)}",
        f"It differs at {where}:",
        f"  recorded: {before}",
        f"  now:      {after}",
    ]
    reordered = sorted(_text(content(recorded))) == sorted(_text(content(actual)))
    both = _both(recorded, actual)
    return Divergence("\n".join(lines), recorded.seq, actual.agent, where, *both, reordered)


def unexpected(actual: Event, expected: Event | None, others: Iterable[Event]) -> Divergence:
    """Explain an event that does not match the one expected, or that nothing was left for."""
    comparer, wanted = Comparer(), content(actual)
    if expected is None or _subject(expected) != _subject(actual):
        alike = [event for event in others if _subject(event) == _subject(actual)]
        nearest = min(alike[-200:], key=lambda event: _distance(event, wanted), default=None)
        if expected is None and nearest is not None and not _distance(nearest, wanted):
            how = "once more" if nearest.seq < actual.seq else "in another thread or task"
            used = ", and has been used already" if nearest.seq < actual.seq else ""
            message = (
                f"{actual.agent or 'The program'} did this {how} than recorded{_at(actual)}: "
                f"{_line(actual)}\nEvent {nearest.seq} is the same{used}."
            )
            return Divergence(message, nearest.seq, actual.agent, None, *_both(nearest, actual))
        expected = expected or nearest
    difference = expected and comparer.first_difference(content(expected), wanted)
    if expected and difference:
        return mismatch(expected, actual, difference)
    message = (
        f"{actual.agent or 'The program'} did this{_at(actual)}, and the recording has nothing "
        f"like it: {_line(actual)}"
    )
    return Divergence(message, agent=actual.agent, actual=describe(actual))


def missing(expected: Event, because: str) -> Divergence:
    message = f"{because}\nExpected next was event {expected.seq}{_at(expected)}: {_line(expected)}"
    return Divergence(message, expected.seq, expected.agent, recorded=describe(expected))


def about(event: Event, because: str) -> Divergence:
    message = f"{because}\nThis is event {event.seq}{_at(event)}: {_line(event)}"
    return Divergence(message, event.seq, event.agent, recorded=describe(event))


def other_boundary(verb: str, difference: Difference) -> Divergence:
    before, after = side_by_side(difference.recorded, difference.actual)
    where = spell(difference.path)
    message = f"The run {verb} differently, at {where}:\n  recorded: {before}\n  now:      {after}"
    return Divergence(
        message, path=where, recorded=plain(difference.recorded), actual=plain(difference.actual)
    )


def side_by_side(before: Any, after: Any) -> tuple[str, str]:
    """Return two values as text, cut to the stretch around their first difference."""
    texts = [_text(plain(value)) for value in (before, after)]
    if texts[0] == texts[1]:  # only the types differ
        texts = [_text(value) for value in (before, after)]
    start = max(0, shared_length(*texts) - _WIDTH // 3) * (max(map(len, texts)) > _WIDTH)
    cut = [
        "…" * bool(start) + text[start : start + _WIDTH] + "…" * (len(text) > start + _WIDTH)
        for text in texts
    ]
    return cut[0], cut[1]


def _text(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # an integer of more than 64 bits
        return repr(value)


def _both(recorded: Event, actual: Event) -> tuple[Any, Any]:
    return describe(recorded), describe(actual)


def _subject(event: Record) -> tuple[Any, ...]:
    return event.kind, getattr(event, "name", None) or getattr(event, "key", None)


def _distance(event: Event, wanted: dict[str, Any]) -> int:
    recorded = content(event)
    own = [name for name in event.VALUES if name in recorded]
    comparer = Comparer()
    return sum(len(list(comparer.differences(recorded[name], wanted[name], ()))) for name in own)


def _line(event: Event) -> str:
    return (
        f"{event.agent + ': ' if event.agent else ''}{event.kind} {summarise(event, ended=False)}"
    )


def _at(event: Event) -> str:
    return f" at {short_location(event.location)}" if event.location else ""
