"""Keeps the verdict on disk, and ends the process when the replay cannot go on."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from agtrace.replay.protocol import Divergence, Verdict
from agtrace.tracer import launch
from agtrace.tracer.masking import Masker

_LISTED = 100


class Report:
    """Only the process that plays the run writes the verdict, unless another must overrule it."""

    def __init__(self, scratch: Path, masker: Masker) -> None:
        self.scratch = scratch
        self.verdict = Verdict()
        self._masker = masker
        self._owner = False

    def claim(self) -> None:
        """Become the process that plays the run."""
        if not self._owner and not launch.claim_first_part():
            self.stop(Divergence("A second process began to record, which none did before."))
        self._owner = self.verdict.began = True
        self.save()

    def disown(self) -> None:
        self._owner = False

    def save(self) -> None:
        if self._owner or (self.scratch / launch.FIRST_TICKET).exists():
            self._write()

    def note(self, notes: list[str], text: str) -> None:
        text = self._masker.mask_text(text.encode(errors="backslashreplace").decode())
        if text not in notes and len(notes) < _LISTED:
            notes.append(text)
            self.save()

    def diverge(self, divergence: Divergence) -> None:
        if self.verdict.divergence is None:
            divergence.stand_ins = list(self._masker.stand_ins)
            self.verdict.divergence = divergence
            self.save()

    def stop(self, divergence: Divergence | None) -> NoReturn:
        """End the program at once. An exception could be caught, and cleanup could hang or act."""
        if divergence:
            self.verdict.divergence = None
            self.diverge(divergence)
        self.verdict.stopped = True
        self._write()
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        if multiprocessing := sys.modules.get("multiprocessing"):
            for child in multiprocessing.active_children():
                child.kill()
        os._exit(1)

    def _write(self) -> None:
        with suppress(OSError):  # the command line has gone
            if self.verdict.stopped or not Verdict.load(self.scratch).stopped:
                self.verdict.save(self.scratch)
