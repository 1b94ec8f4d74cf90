"""Masks the line of one record, looking no further around each suspect position than it must."""

import re
from bisect import bisect_left
from operator import itemgetter
from typing import Any

import orjson
from stringzilla import count, find

from agtrace.events import Record
from agtrace.tracer.secrets.commands import password_at
from agtrace.tracer.secrets.known import clue_to
from agtrace.tracer.secrets.labels import labelled_at
from agtrace.tracer.secrets.masking import ANYWHERE, NAMING_A_VALUE, Masker, Suspect
from agtrace.tracer.secrets.names import may_name_secret
from agtrace.tracer.secrets.shapes import key_at
from agtrace.values.tags import TAG

_STRUCTURE = frozenset({
    "kind", "run", "time", "strand", "location", "id", "message", "via", "outcome", "status",
    "source", "process", "launch", "parent", "cwd", "entry", "entry_file", "trace", "origin",
})  # fmt: skip
_LEFT_ALONE = _STRUCTURE | {TAG, "class"}
"""Fields that are not masked where they are agtrace's own, which only the whole record shows."""
_NAMING = ("", "subject", "value", TAG, *NAMING_A_VALUE)
"""Where a text may name another value, or a number have another name: in a list, or these."""

_LITERAL = re.compile(rb"[\w.+-]*")
_QUOTE, _COLON = b'":'
_SHORT, _REMEMBERED = 512, 256
_MORE_THAN_A_KEY = 100
_position = itemgetter(0)


class Redactor:
    """Masks the lines in which a masker suspects something."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._lessons = masker.lessons
        self._known_as: dict[bytes, bytes] = {}
        """What short fields and words have become. A program sends one key with every call."""

    def redact(self, record: Record, line: bytes, suspects: list[Suspect]) -> bytes:
        masker = self._masker
        if self._lessons != masker.lessons or len(self._known_as) > _REMEMBERED:
            self._lessons, self._known_as = masker.lessons, {}
        masked = self._mask_fields(line, suspects)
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

    def _mask_fields(self, line: bytes, suspects: list[Suspect]) -> bytes | None:
        """Mask the field or item of each suspect. Return None if it takes more to judge one."""
        suspects.sort(key=_position)
        if suspects[0][0] == ANYWHERE:
            return None
        bare = line  # in which every quote begins or ends a text
        if find(line, b'\\"') >= 0:
            if find(line, b'\\\\"') >= 0:
                bare = line.replace(b"\\\\", b"__")
            bare = bare.replace(b'\\"', b"__")
        parts: list[bytes] = []
        done = 0
        for first, (at, _) in enumerate(suspects):
            if at < done:
                continue
            start, middle, end = _field_at(bare, at, count(bare, b'"', done, at) % 2)
            field = line[start:end]
            if not (masked := self._known_as.get(field)):
                within = suspects[first : bisect_left(suspects, end, first, key=_position)]
                if not (masked := self._mask_field(line, start, middle, end, within)):
                    return None
                if len(field) < _SHORT:
                    self._known_as[field] = masked
            parts += line[done:start], masked
            done = end
        parts.append(line[done:])
        return b"".join(parts)

    def _mask_field(
        self, line: bytes, start: int, middle: int, end: int, suspects: list[Suspect]
    ) -> bytes | None:
        """Mask a text, number or constant under its key, which has its colon or is empty."""
        key, literal = line[start:middle], line[middle:end]
        name = orjson.loads(key[:-1]) if key else ""
        only_keys = True
        for at, rule in suspects:
            only_keys &= rule is key_at
            if rule is password_at and not key:  # it may be a later item
                return None
            is_label = rule is labelled_at and name.isidentifier()
            if at < middle and not is_label and self._masker.find(name):
                return None
        if not literal:
            return None
        if only_keys and len(literal) > _MORE_THAN_A_KEY and name not in _LEFT_ALONE:
            return key + self._mask_words(literal, [at - middle for at, _ in suspects])
        value = orjson.loads(literal)
        if name in _NAMING and (type(value) is not str or may_name_secret(value)):
            return None
        masked = self._masker.mask_field(name, value)
        if masked == value:
            return key + literal
        return None if name in _LEFT_ALONE else key + orjson.dumps(masked)

    def _mask_words(self, text: bytes, positions: list[int]) -> bytes:
        """Mask the words at some positions of a quoted text. No key has a space in it."""
        parts: list[bytes] = []
        done = 0
        for at in positions:
            if at >= done:
                start = text.rfind(b" ", 0, at) + 1 or 1
                end = text.find(b" ", at) % len(text)  # or else the closing quote
                word = text[start:end]
                if not (masked := self._known_as.get(word)):
                    masked = orjson.dumps(self._masker.mask_text(orjson.loads(b'"%b"' % word)))
                    if len(word) < _SHORT:
                        self._known_as[word] = masked
                parts += text[done:start], masked[1:-1]
                done = end
        return b"".join([*parts, text[done:]])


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
