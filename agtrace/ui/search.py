"""Finds the events that hold a text."""

from collections.abc import Sequence
from typing import Any

from agtrace.events import Event
from agtrace.values.growth import shared_start

_NAMES = ("agent", "kind", "key", "name", "to", "subject", "url", "location", "reason", "error")


class Search:
    """Looks through names and values, ignoring case. Of a list that grows it reads what is new."""

    def __init__(self, text: str) -> None:
        self._text = text.casefold()
        self._lists: dict[int, Any] = {}
        self._first_hits: dict[int, int] = {}
        """By the identity of a list. The events keep their lists alive."""

    def finds(self, event: Event) -> bool:
        names = "\n".join([str(getattr(event, name, None) or "") for name in _NAMES])
        values = (getattr(event, name, None) for name in (*event.VALUES, "result"))
        return self._is_in(names) or any(map(self._is_in, values))

    def _is_in(self, value: Any) -> bool:
        if isinstance(value, dict):
            return any(map(self._is_in, value)) or any(map(self._is_in, value.values()))
        if isinstance(value, (list, tuple)):
            return self._is_among(value)
        return value is not None and self._text in str(value).casefold()

    def _is_among(self, items: Sequence[Any]) -> bool:
        earlier, shared = shared_start(items, self._lists)
        start = min(shared, self._first_hits.get(id(earlier), shared))
        for at in range(start, len(items)):
            if self._is_in(items[at]):
                self._first_hits[id(items)] = at
                return True
        return False
