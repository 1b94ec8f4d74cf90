"""Long work says how far it has got, on one line of a terminal's standard error."""

import os
import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 1.0
"""Work that ends within so many seconds shows nothing."""
_BRIEF = 0.2
"""A count that ends sooner leaves the line to the longer work around it."""
_REDRAW = 0.1
_LOG_EVERY = 5.0
_ERASE = "\r\x1b[K"


class _Line:
    """Shows the innermost count that is under way, and leaves nothing behind."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self._due = monotonic() + _PATIENCE
        self._is_drawn = False

    def follow(self, items: Iterable[T], label: str, total: int | None) -> Iterator[T]:
        lasting, has_drawn = monotonic() + _BRIEF, False
        try:
            for done, item in enumerate(items):
                if (now := monotonic()) >= self._due and now >= lasting:
                    self._due = now + _REDRAW
                    self._is_drawn = has_drawn = True
                    _write(_count(label, done, total))
                yield item
        finally:
            if has_drawn:
                self.erase()

    def erase(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            _write("")


_line: ContextVar[_Line | None] = ContextVar("line", default=None)
_has_log: ContextVar[bool] = ContextVar("has_log", default=False)


def tracked(
    items: Iterable[T], label: str, total: int | None = None, *, logged: bool = False
) -> Iterable[T]:
    """Return the items. Within `shown`, going through them shows "label: 3 of 20".

    Work that can take hours is `logged`: without a terminal, it prints a line now and then.
    """
    line = _line.get()
    if line is None and logged and _has_log.get():
        return _logging(items, label, total)
    if line is None or line.process != os.getpid():  # a forked worker leaves it to its parent
        return items
    return line.follow(items, label, len(items) if isinstance(items, Sized) else total)


@contextmanager
def shown() -> Iterator[None]:
    """Show the progress of the work in this block, if standard error is a terminal."""
    is_terminal = sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    line = _Line() if is_terminal else None
    token, log_token = _line.set(line), _has_log.set(True)
    try:
        yield
    finally:
        _line.reset(token)
        _has_log.reset(log_token)
        if line:
            line.erase()


def _logging(items: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    due = 0.0
    for done, item in enumerate(items, 1):
        if monotonic() >= due or done == total:
            due = monotonic() + _LOG_EVERY
            print(_count(label, done, total), file=sys.stderr, flush=True)
        yield item


def _count(label: str, done: int, total: int | None) -> str:
    return f"{label}: {done:,}" + (f" of {total:,}" if total else "")


def _write(text: str) -> None:
    print(_ERASE + text, end="", file=sys.stderr, flush=True)
