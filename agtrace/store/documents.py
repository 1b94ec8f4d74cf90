"""Reads the JSON in a stranger's file, within limits on its size and depth."""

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
_TOO_LARGE = f"it is larger than {LARGEST_FILE >> 20} MB."
_SPACE = re.compile(r"\s*")


@contextmanager
def naming(file: Path, action: str) -> Iterator[None]:
    """Turn what is wrong with a file into one message that names it."""
    try:
        yield
    except OSError as error:
        raise AgtraceError(f"Cannot read {file}: {error.strerror}.") from None
    except AgtraceError as error:
        raise AgtraceError(f"Cannot {action} {file}: {error}") from None


def read_documents(file: Path) -> list[Any]:
    """Return the JSON values in a file: one, or one a line."""
    text = _read_text(file)
    if reason := why_too_large(text):
        raise AgtraceError(reason)
    try:
        documents = list(_parse(text))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise AgtraceError(f"it is not JSON at {place} ({error.msg}).") from None
    except ValueError:
        raise AgtraceError("it holds a number with thousands of digits.") from None
    except RecursionError:
        raise AgtraceError(TOO_DEEP) from None
    if not documents:
        raise AgtraceError("it is empty.")
    if is_deeper(documents, DEEPEST + 1):
        raise AgtraceError(TOO_DEEP)
    return documents


def why_too_large(text: str) -> str | None:
    """Return the limit that keeps a file with this text from being read, if there is one."""
    if (len(text) if text.isascii() else len(text.encode())) > LARGEST_FILE:
        return _TOO_LARGE
    # Parsed, an item takes many times its two bytes, so the size alone does not bound memory.
    crowded = sum(map(text.count, ",[{\n")) > MOST_ITEMS
    return f"it holds more than {MOST_ITEMS:,} values." if crowded else None


def _read_text(file: Path) -> str:
    if file.stat().st_size > LARGEST_FILE:
        raise AgtraceError(_TOO_LARGE)
    with file.open("rb") as stream:
        data = stream.read(LARGEST_FILE + 1)  # a pipe has no size to ask for
    if len(data) > LARGEST_FILE:
        raise AgtraceError(_TOO_LARGE)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise AgtraceError(f"byte {error.start} is not UTF-8. Save the file as UTF-8.") from None


def _parse(text: str) -> Iterator[Any]:
    decode, end = json.JSONDecoder().raw_decode, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = decode(text, space.end())
        yield document
