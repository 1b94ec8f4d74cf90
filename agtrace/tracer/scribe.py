"""Turns records into lines: the one point at which secrets are masked and large values split."""

from collections.abc import Callable
from typing import Any

import msgspec

from agtrace.events import Piece, Record, Turn
from agtrace.tracer.journal import sealed
from agtrace.tracer.large import LargeRecords, written_if_small
from agtrace.tracer.secrets.masking import Masker
from agtrace.tracer.secrets.redaction import Redactor
from agtrace.values.encode import encode
from agtrace.values.pieces import LARGE
from agtrace.values.splitting import Splitter
from agtrace.values.survey import Refer

_to_json = msgspec.json.Encoder(enc_hook=written_if_small).encode


def snapshot(value: Any, refer: Refer | None = None) -> msgspec.Raw | None:
    """Return a value as it is at this moment, ready to be a field of a record."""
    return None if value is None else msgspec.Raw(encode(value, refer))


class Scribe:
    """Writes the records of one run."""

    def __init__(self, run: str, masker: Masker, write: Callable[[bytes], object]) -> None:
        self._run = run
        self._write = write
        self._masker, self._redactor = masker, Redactor(masker)
        self._large = LargeRecords(masker, self._line, Splitter(self._write_piece))

    def write(self, record: Record) -> None:
        line = _to_json(record)
        if len(line) > LARGE:
            line = self._large.line(record)
        elif type(record) is not Turn and (suspects := self._masker.suspects(line)):
            line = self._redactor.redact(record, line, suspects)
        self._write(sealed(line))

    def _line(self, record: Record) -> bytes:
        line = _to_json(record)
        suspects = self._masker.suspects(line)
        return self._redactor.redact(record, line, suspects) if suspects else line

    def _write_piece(self, identity: str, value: Any, base: str | None) -> None:
        self._write(sealed(_to_json(Piece(run=self._run, id=identity, value=value, base=base))))
