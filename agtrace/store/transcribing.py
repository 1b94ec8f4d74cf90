"""Turns the records of a run from elsewhere into lines, as its own process would have."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import msgspec

from agtrace.events import Record
from agtrace.progress import tracked
from agtrace.tracer.scribe import Scribe
from agtrace.tracer.secrets.masking import Masker
from agtrace.values.growth import shared_start
from agtrace.values.stretch import Stretch, Tape

_FEW_FIELDS = 16


def transcribe(records: Sequence[Record], masker: Masker) -> list[bytes]:
    """Return a run's lines, masked and split, without their newlines."""
    lines: list[bytes] = []
    scribe, tapes = Scribe(records[0].run, masker, lambda line: lines.append(line[:-1])), _Tapes()
    for record in map(copy, tracked(records, "Storing records")):
        for name in record.VALUES:
            setattr(record, name, tapes.shorten(getattr(record, name)))
        scribe.write(record)
    return lines


class _Tapes:
    """Encodes a growing list as the tracer does, so that the scribe reads only what is new."""

    def __init__(self) -> None:
        self._lists: dict[int, Any] = {}
        self._tapes: dict[int, tuple[Tape, list[int]]] = {}
        """By the first item of a list: its text, and where in it each item ends."""

    def shorten(self, value: Any) -> Any:
        if type(value) is dict and len(value) <= _FEW_FIELDS:
            return {key: self.shorten(item) for key, item in value.items()}
        if type(value) is not list or not (known := shared_start(value, self._lists)[1]):
            return value
        tape, ends = self._tapes.get(id(value[0])) or (Tape(b"["), [])
        if known < len(ends):  # it leaves the last list before that one's end
            tape, ends = Tape(tape[: ends[known - 1]]), ends[:known]
        for item in value[len(ends) :]:
            tape += b"," * bool(ends) + msgspec.json.encode(item)
            ends.append(len(tape))
        self._tapes[id(value[0])] = tape, ends
        return Stretch(tape, len(tape))
