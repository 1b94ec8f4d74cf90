"""Makes a long run smaller in memory: what recurs from event to event is held once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

from agtrace.events import Agent, Event
from agtrace.values.pieces import MANY_KEYS

_SHORT_LIST = 7
_RECURRING = frozenset(
    {"run", "agent", "strand", "location", "state", "key", "path", "name", "url", "api", "loads"}
    | {"to", "sender", "id", "message", "task_id", "type", "after", "optional"}
    | {"act", "call", "of", "parent", "version", "replaces"}
)


def share_what_recurs(events: Sequence[Event]) -> None:
    """Replace the names, numbers and texts of these events with one copy of each."""
    share: Callable[[Any, Any], Any] = {event.seq: event.seq for event in events}.setdefault
    by_type: dict[type[Event], list[Event]] = defaultdict(list)
    for event in events:
        by_type[type(event)].append(event)
    values: list[Any] = []
    for kind, own in by_type.items():
        for name in _RECURRING.intersection(kind.__struct_fields__):
            if any(column := list(map(attrgetter(name), own))):
                _set_each(own, name, list(map(share, column, column)))
        for name in kind.VALUES:
            if any(column := list(map(attrgetter(name), own))):
                _set_each(own, name, [share(v, v) if type(v) is str else v for v in column])
                values += [value for value in column if type(value) in (dict, list)]
    for act in by_type.get(Agent, ()):
        assert isinstance(act, Agent)
        act.states = share((Agent, *act.states.items()), act.states)
    _share_texts(values, share)


def _set_each(events: list[Event], name: str, column: list[Any]) -> None:
    any(map(setattr, events, repeat(name), column))


def _share_texts(containers: list[Any], share: Callable[[Any, Any], Any]) -> None:
    """Containers stay apart, and long lists as they are: their identity tells what is new."""
    entered: set[int] = set()  # pieces recur
    for container in containers:
        if (identity := id(container)) in entered:
            continue
        entered.add(identity)
        parts: Iterable[tuple[Any, Any]]
        if type(container) is dict:
            parts = container.items() if len(container) <= MANY_KEYS else ()
        else:
            parts = enumerate(container) if len(container) <= _SHORT_LIST else ()
        for key, part in parts:
            if (kind := type(part)) is str:
                container[key] = share(part, part)
            elif kind is dict or kind is list:
                containers.append(part)
