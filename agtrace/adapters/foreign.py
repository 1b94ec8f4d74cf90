"""Builds the records of a run that happened elsewhere."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec

from agtrace.events import FORMAT, Agent, Closed, Event, Join, Opened, Record, Status
from agtrace.values.encode import to_tree

E = TypeVar("E", bound=Event)

ForeignRun: TypeAlias = list[Record]
"""An `Opened`, the events and a `Closed`, ready for the scribe."""

LATEST_TIME = 2**33
"""In seconds since 1970: the year 2242. Anything later is damage, or in another unit."""

_ID_LENGTH = 12
_canonical = json.JSONEncoder(sort_keys=True, default=msgspec.structs.asdict).encode


class Draft:
    """Numbers events as they are added. Their values are plain data until the run is made."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._joins: list[Join] = []

    def add(self, event: E) -> E:
        self.events.append(event)
        event.seq = len(self.events)
        if isinstance(event, Agent):
            event.act = event.seq
        return event

    def join(self, causes: tuple[int, ...]) -> int:
        """Return one number that stands for many causes."""
        self._joins.append(Join(id=-1 - len(self._joins), after=causes))
        return self._joins[-1].id

    def run(
        self,
        source: Literal["transcript", "otel"],
        name: str,
        goal: Any,
        started: float,
        ended: float,
        status: Status = "ok",
        identity: Any = None,
    ) -> ForeignRun:
        """Return the run. Its id depends on what happened and `identity`, not on names or times."""
        timeless = (msgspec.structs.replace(event, time=0.0) for event in self.events)
        run = content_id([identity, goal, *timeless])
        opened = Opened(format=FORMAT, name=name, time=started, source=source, goal=goal)
        records: ForeignRun = [
            opened,
            *self._joins,
            *self.events,
            Closed(time=ended, status=status),
        ]
        messages: dict[int, tuple[Any, Any]] = {}
        for record in records:
            record.run = run
            _make_storable(record, messages)
        return records


def content_id(content: Iterable[Any]) -> str:
    """Return a run id that is equal for equal content, whatever the order of its keys."""
    digest = hashlib.sha256()
    for number, item in enumerate(content):
        digest.update(f"{', ' if number else '['}{_canonical(item)}".encode())
    digest.update(b"]")
    return digest.hexdigest()[:_ID_LENGTH]


def is_deeper(data: Any, levels: int) -> bool:
    """Say whether JSON data nests more objects and lists than this."""
    level: list[Any] = [[data]]
    for _ in range(levels + 1):
        children = (node.values() if isinstance(node, dict) else node for node in level)
        level = [item for items in children for item in items if isinstance(item, dict | list)]
        if not level:
            return False
    return True


def _make_storable(record: Record, messages: dict[int, tuple[Any, Any]]) -> None:
    """Encode a record's values, and mend names that hold half of a surrogate pair.

    A message that many requests share is encoded once, and kept in `messages` by its identity.
    """
    for field in record.__struct_fields__:
        value = getattr(record, field)
        if field == "messages" and value:
            messages |= {id(new): (new, to_tree(new)) for new in value if id(new) not in messages}
            setattr(record, field, [messages[id(message)][1] for message in value])
        elif field in record.VALUES:
            setattr(record, field, to_tree(value))
        elif isinstance(value, str) and not value.isascii():
            setattr(record, field, value.encode(errors="replace").decode())
