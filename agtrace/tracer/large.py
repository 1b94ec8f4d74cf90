"""Writes large records. Of a collection that was written before, only what is new is looked at.

A conversation is sent whole at every turn. Masking and splitting all of it each time would make
every turn dearer than the last.
"""

import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.json import encode as to_json
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest, xxh3_128

from agtrace.events import Record
from agtrace.tracer.secrets.masking import Masker
from agtrace.values.pieces import LARGE
from agtrace.values.splitting import Chain, Items, Splitter, is_collection, reference
from agtrace.values.stretch import Stretch, Tape, fields_of, items_of

_WORTH_FOLLOWING = LARGE // 2
_FOLLOWED = 256
_ENDING = 48
_LONGEST_LABEL = 200
_FILLER = Raw(b" " * LARGE)

Names = tuple[str, ...]
"""The keys that lead to a value. They decide whether it is a secret."""


class _Written(NamedTuple):
    """A list or dict that is stored, known by its text before masking, less the closing bracket."""

    family: int
    """Equal for those that have the same names and begin alike."""
    end: int
    ending: bytes
    digest: xxh3_128
    tape: "weakref.ref[Tape] | None"
    chain: Chain
    last: bytes
    """Its last item, if that may name the next as a secret."""


class _Found(NamedTuple):
    """A large list or dict in the record that is being written."""

    family: int
    positions: tuple[int, ...]
    text: Tape | memoryview
    end: int
    start: _Written | None


def written_if_small(stretch: Stretch) -> Raw:
    """Return a long list, or only what shows that its line is large."""
    return Raw(bytes(stretch)) if stretch.end < LARGE else _FILLER


class LargeRecords:
    """Turns the large records of one run into pieces, and short lines that refer to them."""

    def __init__(
        self, masker: Masker, masked: Callable[[Record], bytes], splitter: Splitter
    ) -> None:
        self._masker, self._masked, self._splitter = masker, masked, splitter
        self._written: deque[_Written] = deque(maxlen=_FOLLOWED)
        self._lessons = masker.lessons

    def line(self, record: Record) -> bytes:
        """Store a record's pieces, and return its line."""
        label = getattr(record, "key", None) or getattr(record, "subject", None)
        found: dict[str, list[_Found]] = {}
        abridged = {}
        for name in record.VALUES:
            if (value := getattr(record, name)) is not None:
                names = (label if label and name == "value" else name,)
                abridged[name] = self._abridge(value, names, (), found.setdefault(name, []))
        fields: dict[str, Any] = fields_of(self._masked(replace(record, **abridged)))
        if self._masker.lessons != self._lessons:  # what was passed over may hold the new secret
            self._lessons = self._masker.lessons
            self._written.clear()
            if any(each.start for collections in found.values() for each in collections):
                return self.line(record)
        for name, collections in found.items():
            for each in collections:
                holder, key = _locate(fields, name, each.positions)
                holder[key] = reference(self._store(each, holder[key]).id)
            if name in fields:
                rest = Raw(to_json(fields[name])) if collections else fields[name]
                fields[name] = self._splitter.split(rest)
        return to_json(fields)

    def _abridge(
        self, value: Any, names: Names, positions: tuple[int, ...], found: list[_Found]
    ) -> Any:
        """Return a value in which whatever continues a stored collection has only what is new."""
        fields = value
        if type(value) in (Raw, Stretch) and len(value) > _WORTH_FOLLOWING:
            text, end = value.tape if type(value) is Stretch else memoryview(value), len(value) - 1
            if text[0] == ord('"'):
                return value
            family = xxh3_64_intdigest(to_json(names) + text[: _WORTH_FOLLOWING - 1])
            if start := self._start_of(family, text, end):
                found.append(_Found(family, positions, text, end, start))
                return Raw(_beyond(start, text, end))
            if text[0] == ord("[") or is_collection(fields := fields_of(value)):
                found.append(_Found(family, positions, text, end, None))
                return Raw(bytes(value)) if type(value) is Stretch else value
        if type(fields) is not dict:
            return value
        return {
            key: self._abridge(item, (*names, key), (*positions, position), found)
            for position, (key, item) in enumerate(fields.items())
        }

    def _start_of(self, family: int, text: Tape | memoryview, end: int) -> _Written | None:
        for written in self._written:
            if written.family != family or (at := written.end) > end:
                continue
            if (written.tape and written.tape() is text) or (
                (at == end or text[at] == ord(","))
                and bytes(text[at - _ENDING : at]) == written.ending
                and xxh3_128(text[:at]).digest() == written.digest.digest()
            ):
                return written
        return None

    def _store(self, found: _Found, masked: Raw) -> Chain:
        family, _, text, end, start = found
        tape = weakref.ref(text) if isinstance(text, Tape) else None
        if start and start.end == end:
            if tape is not start.tape:
                self._written.appendleft(start._replace(tape=tape))
            return start.chain
        added: Items
        if text[0] == ord("["):
            added = items_of(masked)[2 if start else 0 :]
            last = _as_label(added[-1])
        else:
            added, last = fields_of(masked), b""
        chain = self._splitter.extend(start.chain if start else None, added)
        digest = start.digest.copy() if start else xxh3_128()
        digest.update(text[start.end if start else 0 : end])
        ending = bytes(text[end - _ENDING : end])
        self._written.appendleft(_Written(family, end, ending, digest, tape, chain, last))
        return chain


def _locate(holder: Any, key: str, positions: tuple[int, ...]) -> tuple[Any, str]:
    """Open the dicts that lead to a value. Keys are no guide, since they may have been masked."""
    for position in positions:
        if type(holder[key]) is Raw:
            holder[key] = fields_of(holder[key])
        holder, key = holder[key], list(holder[key])[position]
    return holder, key


def _as_label(item: Raw) -> bytes:
    is_short_text = len(item) < _LONGEST_LABEL and memoryview(item)[0] == ord('"')
    return bytes(item) if is_short_text else b"null"


def _beyond(start: _Written, text: Tape | memoryview, end: int) -> bytes:
    """Return what a collection has beyond its start. A list keeps two items before that."""
    if text[0] == ord("{"):
        return b"".join((b"{", text[start.end + 1 : end], b"}"))
    # The masker takes a list of two for a name and its value, so new items never stand alone.
    return b"".join((b"[null,", start.last, text[start.end : end], b"]"))
