"""Two agents keep undoing each other's value for a key."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from agtrace.audit.detectors.context.loop.report import loop_finding
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.audit.text.fields import is_empty
from agtrace.audit.text.words import name_words, word_set
from agtrace.events import Write
from agtrace.summary import preview

_BATONS = word_set("turn mode holder lock baton")


def flipping_keys(history: History) -> Iterator[Finding]:
    changes: dict[tuple[str, str], list[Write]] = defaultdict(list)
    progress: list[int] = []
    for write in history.of(Write):
        if write.external and (write.via != "set" or write.deleted):
            continue  # a counter or a lock
        earlier = changes[write.state, write.key]
        if is_progress_marker(history, write.key) or (earlier and earlier[-1].value == write.value):
            continue
        if len(earlier) < 2 or earlier[-2].value != write.value:
            progress.append(history.order.position[write.seq])
        earlier.append(write)
    for writes in changes.values():
        is_contested = any(write.agent != writes[0].agent for write in writes)
        flips = _longest_alternation(writes) if is_contested else []
        if len(flips) <= history.settings.loop_repeats:
            continue
        first, second = flips[:2]
        start, end = (history.order.position[write.seq] for write in (flips[2], flips[-1]))
        # A flag raised and lowered, a tray filled and emptied, or a turn passed, round after round.
        is_signal = any(is_empty(w.value) or isinstance(w.value, bool) for w in (first, second))
        is_signal = is_signal or not _BATONS.isdisjoint(name_words(first.key))
        if is_signal and bisect_left(progress, start) < bisect_left(progress, end):
            continue
        yield loop_finding(
            (first.agent, second.agent),
            first.key,
            f"{first.key!r} flipped {len(flips) - 1} times between {first.agent}'s "
            f"{preview(first.value, 48)} and {second.agent}'s {preview(second.value, 48)}.",
            (Exhibit("repeat", w, f"{w.agent} wrote {w.key} =", w.value) for w in flips[:4]),
        )


def _longest_alternation(writes: list[Write]) -> list[Write]:
    longest, start = (0, 0), 0
    for at, write in enumerate(writes):
        if at and write.agent == writes[at - 1].agent:
            start = at
        elif at - start > 1 and write.value != writes[at - 2].value:
            start = at - 1
        longest = max(longest, (at + 1 - start, -start))
    length, start = longest[0], -longest[1]
    return writes[start : start + length]
