"""Turns records into lines: the one point at which secrets are masked and large values split."""

from collections.abc import Callable
from typing import Any

import msgspec
import orjson
from xxhash import xxh3_64_intdigest

from agtrace.events import Piece, Record
from agtrace.tracer.large import LargeRecords, start_of
from agtrace.tracer.masking import Masker
from agtrace.values.encode import encode
from agtrace.values.pieces import LARGE, Splitter

_to_json = msgspec.json.Encoder(enc_hook=start_of).encode
_STRUCTURE = frozenset({
    "kind", "run", "time", "strand", "location", "id", "message", "via", "outcome", "status",
    "source", "process", "launch", "parent", "cwd", "entry", "entry_file",
})  # fmt: skip


def snapshot(value: Any) -> msgspec.Raw | None:
    """Return a value as it is at this moment, ready to be a field of a record."""
    return None if value is None else msgspec.Raw(encode(value))


def is_intact(line: bytes) -> bool:
    """Say whether a line, without its newline, still has the checksum that it was written with."""
    return _sealed(line.rpartition(b',"sum":')[0] + b"}")[:-1] == line


def _sealed(line: bytes) -> bytes:
    return b'%b,"sum":%d}\n' % (line[:-1], xxh3_64_intdigest(line) >> 32)


class Scribe:
    """Writes the records of one run."""

    def __init__(self, run: str, masker: Masker, write: Callable[[bytes], object]) -> None:
        self._run = run
        self._write = write
        self._masker = masker
        self._large = LargeRecords(masker, self._line, Splitter(self._write_piece))

    def write(self, record: Record) -> None:
        line = _to_json(record)
        line = self._large.line(record) if len(line) > LARGE else self._masked(record, line)
        self._write(_sealed(line))

    def _line(self, record: Record) -> bytes:
        return self._masked(record, _to_json(record))

    def _masked(self, record: Record, line: bytes) -> bytes:
        if self._masker.suspects(line):
            return orjson.dumps(self._mask(record, orjson.loads(line)))
        return line

    def _mask(self, record: Record, fields: dict[str, Any]) -> dict[str, Any]:
        # A state key or a claim's subject is the name of the value beside it.
        label = fields.get("key") or fields.get("subject") or ""
        for name in (*record.VALUES, *(fields.keys() - _STRUCTURE - set(record.VALUES))):
            if name in fields:
                fields[name] = self._masker.mask(fields[name], label if name == "value" else "")
        return fields

    def _write_piece(self, identity: str, value: Any, base: str | None) -> None:
        self._write(_sealed(_to_json(Piece(run=self._run, id=identity, value=value, base=base))))
