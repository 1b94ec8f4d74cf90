"""Writes large records. Of a collection that was written before, only what is new is looked at.

A conversation is sent whole at every turn. Masking and splitting all of it each time would make
every turn dearer than the last.
"""

import weakref
from collections import deque
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

import orjson
from msgspec import Raw
from xxhash import xxh3_128

from agtrace.events import Record
from agtrace.tracer.secrets.masking import Masker
from agtrace.values.pieces import LARGE, MANY_KEYS, Chain, Splitter
from agtrace.values.stretch import Stretch, Tape, fields_of
from agtrace.values.tags import TAG, tagged

_WORTH_FOLLOWING = LARGE // 2
_FOLLOWED = 256
_ENDING = 48
_LONGEST_LABEL = 200

Names = tuple[str, ...]
"""The keys that lead to a value. They decide whether it is a secret."""


class _Written(NamedTuple):
    """A list or dict that is stored, known by its text before masking, less the closing bracket."""

    names: Names
    end: int
    ending: bytes
    digest: xxh3_128
    tape: "weakref.ref[Tape] | None"
    chain: Chain
    last: str | None
    """Its last item, if that may name the next as a secret."""


class _Found(NamedTuple):
    """A large list or dict in the record that is being written."""

    names: Names
    positions: tuple[int, ...]
    text: Tape | memoryview
    end: int
    start: _Written | None


def start_of(stretch: Stretch) -> Raw:
    """Return enough of a long list to show whether its line is large."""
    return Raw(bytes(stretch) if len(stretch) <= LARGE else bytes(stretch.tape[:LARGE]))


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
        found: list[tuple[str, _Found]] = []
        abridged = copy(record)
        for name in record.VALUES:
            lists: list[_Found] = []
            names = (label if label and name == "value" else name,)
            setattr(abridged, name, self._abridge(getattr(record, name), names, (), lists))
            found += [(name, each) for each in lists]
        fields = orjson.loads(self._masked(abridged))
        if self._masker.lessons != self._lessons:  # what was passed over may hold the new secret
            self._lessons = self._masker.lessons
            self._written.clear()
            if any(each.start for _, each in found):
                return self.line(record)
        for key, each in found:
            holder = fields
            for position in each.positions:  # not by key, which may have been masked
                holder, key = holder[key], list(holder[key])[position]
            holder[key] = tagged("piece", self._store(each, holder[key]).id)
        for name in fields.keys() & record.VALUES:
            fields[name] = self._splitter.split(fields[name])
        return orjson.dumps(fields)

    def _abridge(
        self, value: Any, names: Names, positions: tuple[int, ...], found: list[_Found]
    ) -> Any:
        """Return a value in which whatever continues a stored collection has only what is new."""
        fields = value
        if type(value) in (Raw, Stretch) and len(value) > _WORTH_FOLLOWING:
            text, end = value.tape if type(value) is Stretch else memoryview(value), len(value) - 1
            if start := next(self._starts(names, text, end), None):
                found.append(_Found(names, positions, text, end, start))
                return Raw(_beyond(start, text, end))
            fields = fields_of(value) if text[0] == ord("{") else None
            if text[0] == ord("[") or (fields and len(fields) > MANY_KEYS and TAG not in fields):
                found.append(_Found(names, positions, text, end, None))
                return Raw(bytes(value)) if type(value) is Stretch else value
        if type(fields) is not dict:
            return value
        return {
            key: self._abridge(item, (*names, key), (*positions, position), found)
            for position, (key, item) in enumerate(fields.items())
        }

    def _starts(self, names: Names, text: Tape | memoryview, end: int) -> Iterator[_Written]:
        for written in self._written:
            at = written.end
            if written.names != names or at > end:
                continue
            if (written.tape and written.tape() is text) or (
                (at == end or text[at] == ord(","))
                and bytes(text[at - _ENDING : at]) == written.ending
                and xxh3_128(text[:at]).digest() == written.digest.digest()
            ):
                yield written

    def _store(self, found: _Found, items: Any) -> Chain:
        names, _, text, end, start = found
        tape = weakref.ref(text) if isinstance(text, Tape) else None
        if start and start.end == end:
            if tape is not start.tape:
                self._written.appendleft(start._replace(tape=tape))
            return start.chain
        last = items[-1] if type(items) is list else None
        last = last if type(last) is str and len(last) < _LONGEST_LABEL else None
        added = items[2:] if start and type(items) is list else items
        chain = self._splitter.extend(start.chain if start else None, added)
        digest = start.digest.copy() if start else xxh3_128()
        digest.update(text[start.end if start else 0 : end])
        ending = bytes(text[end - _ENDING : end])
        self._written.appendleft(_Written(names, end, ending, digest, tape, chain, last))
        return chain


def _beyond(start: _Written, text: Tape | memoryview, end: int) -> bytes:
    """Return what a collection has beyond its start. A list keeps two items before that."""
    if text[0] == ord("{"):
        return b"".join((b"{", text[start.end + 1 : end], b"}"))
    # The masker takes a list of two for a name and its value, so new items never stand alone.
    return b"".join((b"[null,", orjson.dumps(start.last), text[start.end : end], b"]"))
