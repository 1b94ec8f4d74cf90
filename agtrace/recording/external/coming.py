"""What is still to be placed, by the value that it brings."""

from collections import defaultdict, deque
from collections.abc import Hashable
from typing import Any

import msgspec

from agtrace.events import PART, Event


def identity(value: Any) -> Any:
    """Return something hashable that is equal for equal values."""
    return msgspec.json.encode(value) if isinstance(value, list | dict) else value


class Coming:
    """For each thing that an event may need, the commands of each process that will provide it."""

    def __init__(self, provided: list[tuple[Hashable, int]]) -> None:
        self._commands: dict[Hashable, dict[int, deque[int]]] = defaultdict(dict)
        for thing, command in sorted(provided, key=lambda pair: pair[1]):
            self._commands[thing].setdefault(command // PART, deque()).append(command)

    def arrive(self, thing: Hashable, command: int) -> None:
        processes = self._commands[thing]
        processes[command // PART].remove(command)
        if not processes[command // PART]:
            del processes[command // PART]

    def can_reach(self, thing: Hashable, event: Event) -> bool:
        """Say whether one may yet come before an event, unlike the later ones of its process."""
        return any(
            process != event.seq // PART or commands[0] < event.seq
            for process, commands in self._commands.get(thing, {}).items()
        )
