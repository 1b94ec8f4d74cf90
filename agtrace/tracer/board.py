"""What the processes of one run tell each other, in files that only grow.

Appending is atomic, so they need no lock, and no clock decides what came first.
"""

import os
from contextlib import suppress
from pathlib import Path

import orjson

from agtrace.events import Event, Write
from agtrace.tracer import launch
from agtrace.tracer.folder import Folder
from agtrace.tracer.run import Run, lock
from agtrace.tracer.strands import Frontier, Strand

_FAR = 1_000_000


class Board:
    """One process's view of one run's board."""

    def __init__(self, folder: Folder, run: str) -> None:
        self._numbers, self._causes, self._ticks = folder.boards_of(run)
        self._read = 0
        self._summary = 0
        """The `Join` of all that has been read."""

    def take_number(self) -> int:
        """Return a number that no other process of the run has."""
        try:
            return _append(self._numbers, b".")
        except OSError:  # nothing can be stored either, which the first write reports
            return spare_number()

    def tick(self, event: Event) -> int:
        """Return an event's place among the writes that the run's processes made on a server."""
        try:
            if type(event) is Write and event.external and event.via == "set":
                return _append(self._ticks, b".") + 1
            return os.stat(self._ticks).st_size + 1
        except OSError:
            return 0

    def post(self, causes: Frontier) -> None:
        if causes:
            with suppress(OSError):
                _append(self._causes, orjson.dumps(causes) + b"\n")

    def catch_up(self, run: Run, strand: Strand) -> None:
        """Put a strand after all that has been posted.

        That may be more than it waited for, which can hide a race but cannot invent one.
        """
        with lock, suppress(OSError):
            if causes := {seq for post in self._new_posts() for seq in orjson.loads(post).values()}:
                self._summary = run.join(tuple(sorted(causes | {self._summary} - {0})))
            if self._summary:
                strand.follow({str(self._summary): self._summary})

    def _new_posts(self) -> list[bytes]:
        if os.stat(self._causes).st_size == self._read:
            return []
        with open(self._causes, "rb", buffering=0) as file:
            file.seek(self._read)
            *posts, torn = file.read().split(b"\n")
            self._read = file.tell() - len(torn)
        return posts


def spare_number() -> int:
    """Return a process number that needs no board, and that none gives."""
    return _FAR + os.getpid()


def _append(file: Path, data: bytes) -> int:
    try:
        return launch.append(file, data)
    except FileNotFoundError:
        file.parent.mkdir(mode=0o700, exist_ok=True)
        return launch.append(file, data)
