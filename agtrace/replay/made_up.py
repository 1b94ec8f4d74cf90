"""What libraries make up for themselves: ids, times and temporary names. No recording serves these.

A value may differ from its recording in such a part, if that was provably made during the replay.
"""

import re
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

GENERATED_ID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}")
_MOMENT = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?"
    r"|(?<![\w.])\d{10}(?:\d{3})?(?:\.\d+)?(?!\w))"
)
_MEASURED = re.compile(r"\bPT(?:\d+M)?\d+\.\d+S\b")
_RANDOM_LETTERS = 8
_GREGORIAN_SECONDS = 12_219_292_800
"""From where a version 6 UUID counts to 1970."""
_LONGEST_START = 60.0
"""How long before its run began a program may have made something."""
_BEGAN = time.time() - 1  # a time may be cut to whole seconds
ID_ENDING = 12

new_temporaries: deque[str] = deque(maxlen=256)
"""The names that `tempfile` has made up in this replay, and that have not shown in an event yet."""
new_ids: set[str] = set()
"""The last digits of each `uuid4` that a library has drawn in this replay."""


class MadeUp:
    """Pairs what was made up then with what is now. `period` is when the recording was made."""

    def __init__(self, period: tuple[float, float] | None = None) -> None:
        self._period = period
        self._ids: dict[str, str] = {}
        self._paired: set[str] = set()
        self._temporaries: dict[str, str] = {}

    def as_live(self, tree: Any) -> Any:
        """Return a recorded value with each id and name as it is in this replay."""
        if not (self._ids or self._temporaries) or not isinstance(tree, str | dict | list):
            return tree
        if isinstance(tree, str):
            for recorded, live in self._temporaries.items():
                tree = tree.replace(recorded, live)
            return GENERATED_ID.sub(lambda match: self._ids.get(match[0], match[0]), tree)
        if isinstance(tree, list):
            return list(map(self.as_live, tree))
        return {self.as_live(key): self.as_live(item) for key, item in tree.items()}

    def explains_field(self, field: str, then: dict[str, Any], now: dict[str, Any]) -> bool:
        """Say whether a field of a library's object is an id or a time, by its name."""
        recorded, actual = then.get(field), now.get(field)
        if field == "duration":
            return then.get("timestamp") != now.get("timestamp")
        if field != "id" and not field.endswith("_id"):
            return field.endswith(("timestamp", "created_at"))
        pairs = _ids_in(recorded, actual) if type(recorded) is type(actual) is str else {}
        self._ids |= pairs
        self._paired.update(pairs.values())
        return bool(pairs)

    def explains(self, recorded: Any, actual: Any) -> bool:
        """Say whether two texts or numbers differ only in what was made up."""
        recorded, actual = str(recorded), str(actual)
        for old, live in _ids_in(recorded, actual).items():
            if old not in self._ids and live not in self._paired and _is_new_id(live):
                self._ids[old] = live
                self._paired.add(live)
        self._pair_temporaries(self.as_live(recorded), actual)
        then, now = _MOMENT.split(self.as_live(recorded)), _MOMENT.split(actual)
        if then[1::2] != now[1::2]:  # a library that tells the time also measures it
            then, now = ([_MEASURED.sub("", part) for part in parts] for parts in (then, now))
        return then[::2] == now[::2] and all(map(self._is_same_moment, then[1::2], now[1::2]))

    def _is_same_moment(self, recorded: str, actual: str) -> bool:
        """The program's own clock is served, so only a library can tell the time of the replay."""
        if recorded == actual or self._period is None:
            return recorded == actual
        began, ended = self._period
        return any(
            began - _LONGEST_START <= then <= ended + 1 and _is_now(now)
            for then, now in zip(_seconds(recorded), _seconds(actual), strict=False)
        )

    def _pair_temporaries(self, recorded: str, actual: str) -> None:
        for live in [name for name in [*new_temporaries] if name in actual]:
            old = recorded[actual.index(live) :][: len(live)]
            differing = [at for at, (a, b) in enumerate(zip(old, live, strict=False)) if a != b]
            if (
                differing
                and len(old) == len(live)
                and differing[-1] - differing[0] < _RANDOM_LETTERS
            ):
                self._temporaries[old] = live
                new_temporaries.remove(live)


def _ids_in(recorded: str, actual: str) -> dict[str, str]:
    return dict(zip(GENERATED_ID.findall(recorded), GENERATED_ID.findall(actual), strict=False))


def _is_new_id(live: str) -> bool:
    """Versions 6 and 7 of a UUID begin with the time at which it was made."""
    digits = live.replace("-", "")
    match digits[12]:
        case "6":
            return _is_now(int(digits[:12] + digits[13:16], 16) / 1e7 - _GREGORIAN_SECONDS)
        case "7":
            return _is_now(int(digits[:12], 16) / 1e3)
    return digits[-ID_ENDING:] in new_ids


def _is_now(seconds: float) -> bool:
    return _BEGAN <= seconds <= time.time() + 1


def _seconds(moment: str) -> list[float]:
    """Return the readings of a moment, as seconds since 1970. One with no zone has two."""
    if "-" not in moment:
        return [float(moment), float(moment) / 1e3]
    with suppress(ValueError, OverflowError):
        parsed = datetime.fromisoformat(moment)
        return [parsed.timestamp(), parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()]
    return []
