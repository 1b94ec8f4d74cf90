"""Stores the lines of a fork."""

from collections.abc import Callable

from agtrace.events import Event, Joined, Opened, Record
from agtrace.tracer.scribe import Scribe
from agtrace.tracer.secrets.masking import Masker


class Keeper:
    """Several processes of a command begin to play. Only one that has events is stored."""

    def __init__(self, opened: Opened, masker: Masker, append: Callable[[bytes], None]) -> None:
        self._opened, self._masker, self._append = opened, masker, append
        self._prelude: list[bytes] | None = [] if opened.implicit else None

    def add(self, record: Record, line: bytes) -> None:
        if isinstance(record, Joined):  # a fork is a run of its own
            return
        if self._prelude is None:
            self._append(line)
        elif not isinstance(record, Event):
            self._prelude.append(line)
        else:
            prelude, self._prelude = self._prelude, None
            Scribe(self._opened.run, self._masker, self._append).write(self._opened)
            self._append(b"".join([*prelude, line]))
