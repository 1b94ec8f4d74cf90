"""Reads the JSON in a file from elsewhere, within limits on its size and depth."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agtrace.adapters.foreign import is_deeper
from agtrace.errors import AgtraceError

LARGEST_FILE = 256 << 20
MOST_ITEMS = 5_000_000
DEEPEST = 150

TOO_DEEP = f"it is nested more than {DEEPEST} levels deep."
_SPACE = re.compile(r"\s*")
_BEGINNING = 1 << 16
_OWN = re.compile(rb'"kind": ?"(piece|opened)"|"scope": ?{"name": ?"agtrace"}')
"""How a file of `agtrace export` begins. It may be of any size, since it may be the only copy."""


@contextmanager
def naming(file: Path, action: str) -> Iterator[None]:
    """Turn what is wrong with a file into one message that names it."""
    try:
        yield
    except OSError as error:
        raise AgtraceError(f"Cannot read {file}: {error.strerror}.") from None
    except MemoryError:
        raise AgtraceError(f"Cannot {action} {file}: it does not fit in memory.") from None
    except AgtraceError as error:
        raise AgtraceError(f"Cannot {action} {file}: {error}") from None


def read_documents(file: Path) -> Iterator[Any]:
    """Yield the JSON values in a file: one, or one a line."""
    text = _read_text(file)
    if not text or text.isspace():
        raise AgtraceError("it is empty.")
    try:
        yield from _parse(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise AgtraceError(f"it is not JSON at {place} ({error.msg}).") from None
    except ValueError:
        raise AgtraceError("it holds a number with thousands of digits.") from None
    except RecursionError:
        raise AgtraceError(TOO_DEEP) from None


def _read_text(file: Path) -> str:
    with file.open("rb") as stream:
        data = stream.read(_BEGINNING)
        if _OWN.search(data):
            data += stream.read()
        else:
            data += stream.read(LARGEST_FILE)  # a pipe has no size to ask for
            _require_modest(data)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise AgtraceError(f"byte {error.start} is not UTF-8. Save the file as UTF-8.") from None


def _require_modest(data: bytes) -> None:
    if len(data) > LARGEST_FILE:
        raise AgtraceError(f"it is larger than {LARGEST_FILE >> 20} MB.")
    # Parsed, an item takes many times its two bytes, so the size alone does not bound memory.
    if sum(map(data.count, b",[{\n")) > MOST_ITEMS:
        raise AgtraceError(f"it holds more than {MOST_ITEMS:,} values.")


def _parse(text: str) -> Iterator[Any]:
    decode, end = json.JSONDecoder().raw_decode, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        document, end = decode(text, start)
        brackets = text.count("{", start, end) + text.count("[", start, end)
        if brackets > DEEPEST and is_deeper(document, DEEPEST):
            raise AgtraceError(TOO_DEEP)
        yield document
