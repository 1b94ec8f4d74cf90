"""The runs of this process, read from a copy of its lines.

Opening the store would cost each test more than its audit does, and make xdist's workers queue.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from agtrace.recording import Recording, read_recording
from agtrace.store import Store
from agtrace.tracer import process
from agtrace.tracer.run import lock


class _Line(Struct):
    kind: str
    run: str
    implicit: bool = False


_glance = msgspec.json.Decoder(_Line).decode


@dataclass
class _OpenRun:
    lines: list[str] = field(default_factory=list)
    forked: bool = False
    ended: bool = False


class Ledger:
    """Keeps each run that begins from now on, until it has ended and been read."""

    def __init__(self) -> None:
        self._process = process.start()
        self._process.copy = []
        self._runs: dict[str, _OpenRun] = {}
        self._forked = False
        os.register_at_fork(after_in_parent=self._note_fork, after_in_child=self.close)

    def close(self) -> None:
        self._process.copy = None

    def changed(self) -> Iterator[Recording]:
        """Yield each run that has grown since the last call, whole."""
        for identity, run in self._take_lines().items():
            if run.ended:
                del self._runs[identity]
            if run.forked:  # only the store has the children's events
                yield Store(self._process.folder.path).recording(identity)
            else:
                yield read_recording(run.lines, status="running")

    def _take_lines(self) -> dict[str, _OpenRun]:
        with lock:
            written, self._process.copy = self._process.copy or [], []
            forked, self._forked = self._forked, False
        changed = {}
        for line in b"".join(written).splitlines():
            record = _glance(line)
            if record.kind == "opened" and not record.implicit:
                self._runs[record.run] = _OpenRun()
            if run := self._runs.get(record.run):
                run.lines.append(line.decode())
                run.ended |= record.kind == "closed"
                changed[record.run] = run
        for run in self._runs.values():
            run.forked |= forked
        return changed

    def _note_fork(self) -> None:
        self._forked = True
