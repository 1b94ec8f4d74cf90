"""Masks the line of one record, looking no further around each suspect position than it must."""

import re
from operator import itemgetter
from typing import Any

import orjson
from stringzilla import count, find

from agtrace.events import Record
from agtrace.tracer import secrets
from agtrace.tracer.known import clue_to
from agtrace.tracer.masking import ANYWHERE, Masker, Suspect
from agtrace.values.tags import TAG

_STRUCTURE = frozenset({
    "kind", "run", "time", "strand", "location", "id", "message", "via", "outcome", "status",
    "source", "process", "launch", "parent", "cwd", "entry", "entry_file", "trace", "origin",
})  # fmt: skip
_LEFT_ALONE = _STRUCTURE | {TAG, "class"}
"""Fields that are not masked where they are agtrace's own, which only the whole record shows."""
_NAMING = ("", "key", "subject", "value", TAG)
"""Where a text may name another value, or a number have another name: in a list, or these."""

_LITERAL = re.compile(rb"[\w.+-]*")
_QUOTE, _COLON = b'":'
_SHORT, _REMEMBERED = 512, 256
_position = itemgetter(0)


class Redactor:
    """Masks the lines in which a masker suspects something."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._lessons = masker.lessons
        self._fields: dict[bytes, bytes] = {}
        """What short fields have become, since a program sends the same key with every call."""

    def redact(self, record: Record, line: bytes, suspects: list[Suspect]) -> bytes:
        masker = self._masker
        if self._lessons != masker.lessons or len(self._fields) > _REMEMBERED:
            self._lessons, self._fields = masker.lessons, {}
        masked = self._mask_fields(line, sorted(map(_position, suspects)))
        # A secret may also stand earlier in the line than the field that gave it away.
        learnt = masker.lessons - self._lessons
        if masked and (not learnt or (learnt == 1 and find(masked, clue_to(masker.latest)) < 0)):
            return masked
        return orjson.dumps(self.mask_record(record, orjson.loads(line)))

    def mask_record(self, record: Record, fields: dict[str, Any]) -> dict[str, Any]:
        """Mask all the fields of a record, each in the light of those that hold it."""
        # A state key or a claim's subject is the name of the value beside it.
        label = fields.get("key") or fields.get("subject") or ""
        for name in (*record.VALUES, *(fields.keys() - _STRUCTURE - set(record.VALUES))):
            if name in fields:
                fields[name] = self._masker.mask(fields[name], label if name == "value" else "")
        return fields

    def _mask_fields(self, line: bytes, positions: list[int]) -> bytes | None:
        """Mask the field or item at each position. Return None if it takes more to judge one."""
        if positions[0] == ANYWHERE:
            return None
        bare = line  # in which every quote begins or ends a text
        if find(line, b'\\"') >= 0:
            if find(line, b'\\\\"') >= 0:
                bare = line.replace(b"\\\\", b"__")
            bare = bare.replace(b'\\"', b"__")
        parts: list[bytes] = []
        done = 0
        for at in positions:
            if at < done:
                continue
            start, middle, end = _field_at(bare, at, count(bare, b'"', done, at) % 2)
            field = line[start:end]
            if not (masked := self._fields.get(field)):
                if not (masked := self._mask_field(line[start:middle], line[middle:end])):
                    return None
                if len(field) < _SHORT:
                    self._fields[field] = masked
            parts += line[done:start], masked
            done = end
        parts.append(line[done:])
        return b"".join(parts)

    def _mask_field(self, key: bytes, literal: bytes) -> bytes | None:
        """Mask a text, number or constant under its key, which has its colon or is empty."""
        name = orjson.loads(key[:-1]) if key else ""
        if not literal or self._masker.find(name):
            return None
        value = orjson.loads(literal)
        if name in _NAMING and (type(value) is not str or secrets.may_name_secret(value)):
            return None
        masked = self._masker.mask_field(name, value)
        if masked == value:
            return key + literal
        return None if name in _LEFT_ALONE else key + orjson.dumps(masked)


def _field_at(bare: bytes, at: int, is_text: int) -> tuple[int, int, int]:
    """Return where the key at or before a position starts, and where its value starts and ends.

    An item has an empty key. A list, an object and an item that is no text count as empty values.
    """
    start = bare.rfind(_QUOTE, 0, at) if is_text else at
    if is_text and bare[(after := bare.find(_QUOTE, at) + 1)] == _COLON:
        middle = after + 1
    elif bare[start - 1] == _COLON:
        start, middle = bare.rfind(_QUOTE, 0, start - 2), start
    else:
        middle = start
    if bare[middle] == _QUOTE:
        return start, middle, bare.find(_QUOTE, middle + 1) + 1
    literal = _LITERAL.match(bare, middle) if start < middle else None
    return start, middle, literal.end() if literal else middle
