"""Rewrites a run's values without the ids and times that differ between any two runs."""

import re
from datetime import datetime
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

from agtrace.events import Draw
from agtrace.recording import Recording
from agtrace.values.growth import shared_start

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_VENDOR_ID = r"\b(?:(?:call|toolu|chatcmpl|resp|msg|fc|rs)[_-])+[A-Za-z0-9]{16,}"
_TEMPORARY = r"(?<=/)tmp(?=[a-z]{0,7}[0-9_])[a-z0-9_]{8}\b|(?<=/tmp/)tmp[a-z]{8}\b"
_MOMENT = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
_PIECES = re.compile(
    rf"(?P<id>{_UUID}|{_VENDOR_ID}|{_TEMPORARY})|(?P<moment>{_MOMENT})"
    r"|(?P<state><shared [^>#]+)#\d+"
    r"|\b(?P<milliseconds>\d{13})(?:-\d+)?\b|(?P<seconds>\d{10})\.\d+"
    r"|(?<=[a-zA-Z][-_:])(?P<pid>\d{2,7})\b|\b[0-9a-f]{6,32}\b|\d{10}"
)
_BLOCK, _BLOCK_END = 4096, re.compile(r"\n|[.,] ")
_STAMPS = frozenset({
    "traceparent", "timestamp", "created", "created_at", "updated_at", "last_update_time",
    "system_fingerprint",
})  # fmt: skip
_SLACK = 86_400 * 0.6
"""A moment in text may be in any time zone."""


class Neutral:
    """Knows which ids and times one run made up. A date that the user gave is left as it is."""

    def __init__(self, recording: Recording) -> None:
        opened = recording.info.opened
        draws = [event for event in recording.events if isinstance(event, Draw)]
        ids = [str(d.value).replace("-", "") for d in draws if d.name.startswith("uuid.")]
        # Programs often keep only the start of an id.
        self._ids = {value[:6] for value in (*ids, opened.run, opened.origin or opened.run)}
        clocks = [draw for draw in draws if draw.name.startswith(("time.", "datetime.", "loop."))]
        self._readings = {draw.value for draw in clocks if isinstance(draw.value, int | float)}
        self._seconds = {int(value) for value in self._readings}
        self._minutes = {int(draw.time // 60) % 15 for draw in clocks}
        self._span = (clocks[0].time - _SLACK, clocks[-1].time + _SLACK) if clocks else None
        last = max((event.time for event in recording.events), default=opened.time)
        self._milliseconds = range(int(opened.time * 1000), int(last * 1000) + 2)
        self._pids = {str(opened.pid), *(str(process.pid) for process in recording.processes)}
        self._done: dict[int, tuple[Any, Any]] = {}
        self._lists: dict[int, Any] = {}
        self._text = lru_cache(1 << 12)(partial(_PIECES.sub, self._piece))

    def __call__(self, value: Any) -> Any:
        if isinstance(value, str):
            if len(value) > _BLOCK:
                return self._in_blocks(value)
            return self._text(value) if len(value) >= 6 else value
        if isinstance(value, (dict, list, tuple)):
            if id(value) not in self._done:  # the turns of a conversation share their messages
                self._done[id(value)] = value, self._compound(value)
            return self._done[id(value)][1]
        if type(value) in (int, float) and (value in self._readings or value in self._seconds):
            return "<time>" if value > 1000 or value % 1 else value
        return value

    def _in_blocks(self, text: str) -> str:
        """A text that grows has the same blocks again. No id or time spans the end of one."""
        cuts = [0]
        while end := _BLOCK_END.search(text, cuts[-1] + _BLOCK):
            cuts.append(end.end())
        neutral = "".join([self._text(text[a:b]) for a, b in pairwise([*cuts, len(text)])])
        return text if neutral == text else neutral

    def _compound(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items() if key not in _STAMPS}
        earlier, known = shared_start(value, self._lists)
        start = self._done[id(earlier)][1][:known] if id(earlier) in self._done else []
        return [*start, *map(self, value[len(start) :])]

    def _piece(self, match: re.Match[str]) -> str:
        if match["id"] or match["pid"] in self._pids or match[0][:6] in self._ids:
            return "<id>"
        if match["state"]:
            return match["state"]
        if match["moment"]:
            return "<time>" if self._is_reading(match[0]) else match[0]
        if match["milliseconds"]:  # as in the id of a Redis stream's entry
            return "<time>" if int(match["milliseconds"]) in self._milliseconds else match[0]
        whole = match["seconds"] or match[0]
        return "<time>" if whole.isdigit() and int(whole) in self._seconds else match[0]

    def _is_reading(self, text: str) -> bool:
        try:
            moment = datetime.fromisoformat(text).timestamp()
        except (ValueError, OverflowError):
            return False
        # Time zones differ by whole quarters of an hour.
        near = self._span is not None and self._span[0] <= moment <= self._span[1]
        return near and int(moment // 60) % 15 in self._minutes
