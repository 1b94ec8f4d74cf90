"""A command as Redis reads it, and the data that its words and replies stand for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

# A longer number stays text, in which the masker looks for card numbers.
_JSON = re.compile(r'\s*[\[{"]|-?(?:0|[1-9]\d{0,12})(?:\.\d+)?$')


def text(word: Any) -> str:
    """Return a key, a field or an option as text."""
    if isinstance(word, bytes | bytearray | memoryview):
        return bytes(word).decode(errors="backslashreplace")
    return str.__str__(word) if isinstance(word, str) else repr(word)


def data(value: Any) -> Any:
    """Return what a value says, the same for its writer and its reader, with JSON parsed."""
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            value = bytes(value).decode()
        except UnicodeDecodeError:
            return bytes(value)
    if isinstance(value, str) and _JSON.match(value := text(value)):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            return value
    if isinstance(value, dict):
        return {text(name): data(part) for name, part in value.items()}
    if isinstance(value, list | tuple | set):
        return list(map(data, value))
    return data(repr(value)) if type(value) in (int, float) else value


def pairs(words: Sequence[Any]) -> dict[str, Any]:
    """Return the fields in `name value name value`."""
    return {text(name): data(value) for name, value in zip(words[::2], words[1::2], strict=False)}


@dataclass(frozen=True, slots=True)
class Sent:
    """One command."""

    name: str
    words: tuple[Any, ...]

    @classmethod
    def of(cls, arguments: Sequence[Any]) -> "Sent":
        # redis-py splits the first argument at its spaces, as in "XGROUP CREATE".
        name, *more = text(arguments[0]).split()
        return cls(name.upper(), (*more, *arguments[1:]))

    @property
    def key(self) -> str:
        return text(self.words[0]) if self.words else ""

    def texts(self, start: int = 0, end: int | None = None) -> list[str]:
        return list(map(text, self.words[start:end]))

    def options(self, start: int) -> list[str]:
        return [word.upper() for word in self.texts(start)]

    def counted(self, at: int) -> list[str]:
        """Return the keys that follow the word which says how many they are."""
        return self.texts(at + 1, at + 1 + int(text(self.words[at])))
