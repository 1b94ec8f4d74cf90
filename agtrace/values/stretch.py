"""Encoded values. That of a long list shares its bytes with that of the list before it grew."""

from typing import NamedTuple
from weakref import ref

from msgspec import Raw
from msgspec.json import Decoder

fields_of = Decoder(dict[str, Raw]).decode
"""Opens an encoded dict by one level."""
items_of = Decoder(list[Raw]).decode


class Edit(NamedTuple):
    """How a tape came from another: some items, from the index `first` on, were replaced."""

    source: "ref[Tape]"
    first: int
    before: bytes
    after: bytes


class Tape(bytearray):
    """An opening bracket and encoded items. It is only ever added to."""

    edit: Edit | None = None


class Stretch:
    """Stands for the first `end` bytes of a tape and a closing bracket."""

    __slots__ = ("end", "tape")  # msgspec would write a dataclass field by field

    def __init__(self, tape: Tape, end: int) -> None:
        self.tape, self.end = tape, end

    def __len__(self) -> int:
        return self.end + 1

    def __bytes__(self) -> bytes:
        return b"".join((self.tape[: self.end], b"]"))

    def __eq__(self, other: object) -> bool:
        if type(other) is Stretch and other.tape is self.tape:
            return other.end == self.end
        comparable = isinstance(other, bytes | Stretch) and len(other) == len(self)
        return comparable and bytes(self) == bytes(other)  # type: ignore[call-overload]


Text = bytes | Stretch
"""An encoded value."""


def as_field(text: Text | None) -> Raw | Stretch | None:
    """Return an encoded value, ready to be a field of a record."""
    return Raw(text) if isinstance(text, bytes) else text
