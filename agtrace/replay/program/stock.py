"""The recorded effects and draws that have not been served yet."""

from collections import OrderedDict, defaultdict
from itertools import chain
from typing import Any

from agtrace.events import Command, Draw, Event, Http, Model, Tool
from agtrace.replay.compare import Comparer, content
from agtrace.replay.program.script import Script

Request = Tool | Model | Http | Command

_WHO_ASKED = ("agent", "act", "call")


class Stock:
    """Each is served once, and those that are alike in their recorded order."""

    def __init__(self, script: Script, comparer: Comparer) -> None:
        self._comparer = comparer
        # A plain dict would search ever longer for its first item, as items go from the front.
        self._left: dict[tuple[str, str], dict[str, OrderedDict[int, Any]]] = defaultdict(
            lambda: defaultdict(OrderedDict)
        )
        for event in script.recording.events:
            if isinstance(event, Request | Draw) and not script.is_hidden(event):
                self._left[event.kind, event.name][event.strand][event.seq] = event

    def next_draw(self, name: str, strand: str) -> Draw | None:
        return next(iter(self._left["draw", name][strand].values()), None)

    def same_as(self, call: Request) -> Request | None:
        """Return a recorded call that asked the same, if possible on the same strand."""
        strands, wanted = self._left[call.kind, call.name], _request(call)
        own = strands[call.strand]
        others = chain.from_iterable(left.values() for left in strands.values() if left is not own)
        differs = self._comparer.first_difference
        return next(
            (e for e in chain(own.values(), others) if not differs(_request(e), wanted)), None
        )

    def use(self, event: Request | Draw) -> None:
        self._left[event.kind, event.name][event.strand].pop(event.seq, None)


def _request(call: Event) -> dict[str, Any]:
    return {name: value for name, value in content(call).items() if name not in _WHO_ASKED}
