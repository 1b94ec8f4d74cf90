"""Turns records into lines: the one point at which secrets are masked and large values split."""

from collections.abc import Callable
from typing import Any

import msgspec
import orjson
from xxhash import xxh3_64_intdigest

from agtrace.events import Piece, Record
from agtrace.tracer.masking import Masker
from agtrace.values.encode import encode
from agtrace.values.pieces import LARGE, Splitter

_to_json = msgspec.json.Encoder().encode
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
        self._splitter = Splitter(self._write_piece)

    def write(self, record: Record) -> None:
        line = _to_json(record)
        if self._masker.suspects(line):
            line = orjson.dumps(self._mask(record, orjson.loads(line)))
        if len(line) > LARGE:
            fields = orjson.loads(line)
            for name in fields.keys() & record.VALUES:
                fields[name] = self._splitter.split(fields[name])
            line = orjson.dumps(fields)
        self._write(_sealed(line))

    def _mask(self, record: Record, fields: dict[str, Any]) -> dict[str, Any]:
        # A state key or a claim's subject is the name of the value beside it.
        label = fields.get("key") or fields.get("subject") or ""
        for name in (*record.VALUES, *(fields.keys() - _STRUCTURE - set(record.VALUES))):
            if name in fields:
                fields[name] = self._masker.mask(fields[name], label if name == "value" else "")
        return fields

    def _write_piece(self, identity: str, value: Any, base: str | None) -> None:
        self._write(_sealed(_to_json(Piece(run=self._run, id=identity, value=value, base=base))))
