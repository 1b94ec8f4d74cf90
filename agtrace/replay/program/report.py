"""Keeps the verdict on disk, and ends the process when the replay cannot go on."""

import sys
from contextlib import suppress
from os import _exit
from pathlib import Path
from time import monotonic
from typing import NoReturn

from agtrace.replay import roll
from agtrace.replay.protocol import Divergence, Verdict
from agtrace.tracer import launch
from agtrace.tracer.secrets.masking import Masker

_LISTED = 100


class Report:
    """The verdict on one process, or on one job of a pool."""

    def __init__(self, scratch: Path, masker: Masker) -> None:
        self.scratch = scratch
        self.verdict = Verdict()
        self._masker = masker
        self._name = launch.new_id()

    def reserve(self, number: int) -> bool:
        """Become the one that plays a recorded process, unless another has."""
        if self.verdict.process is None and launch.take_ticket(f"process-{number}"):
            self.verdict.process = number
        return self.verdict.process == number

    def begin(self, number: int) -> None:
        if not self.reserve(number):
            self.stop(Divergence("A second process began to record, which none did before."))
        launch.mark(launch.FIRST_TICKET)
        self.verdict.began = True
        self.save()

    def save(self) -> None:
        with suppress(OSError):  # the command line has gone
            self.verdict.save(self.scratch, self._name)

    def note(self, notes: list[str], text: str) -> None:
        text = self._masker.mask_text(text.encode(errors="backslashreplace").decode())
        if text not in notes and len(notes) < _LISTED:
            notes.append(text)
            self.save()

    def diverge(self, divergence: Divergence) -> None:
        if self.verdict.divergence is None:
            divergence.stand_ins = list(self._masker.stand_ins)
            self.verdict.divergence, self.verdict.diverged_at = divergence, monotonic()
            self.save()

    def stop(self, divergence: Divergence | None) -> NoReturn:
        """End the program at once. An exception could be caught, and cleanup could hang or act."""
        if divergence:
            self.verdict.divergence = None
            self.diverge(divergence)
        self.verdict.stopped = True
        self.save()
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        roll.end_others(self.scratch)
        _exit(1)
