"""The secrets that a process has met, which are sought in every later text."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from stringzilla import find

from agtrace.tracer.secrets.shapes import Span, key_at
from agtrace.tracer.secrets.signs import Finder, finder

_BATCH = 64
_BATCHES = 8
_CLUE = 16
_FEW = 4
_SEARCHES_WORTH_A_BUILD = 32
_ESCAPED = re.compile(r'["\\\x00-\x1f]')


def clue_to(secret: str) -> bytes:
    """Return a stretch of a secret that is the same in JSON. Its end says more than its start."""
    stretch = max(_ESCAPED.split(secret), key=len) if _ESCAPED.search(secret) else secret
    return stretch.encode(errors="replace")[-_CLUE:]


class Known:
    """Those of the environment, and the latest 512 or more of the others.

    Learning one costs next to nothing, since a program may meet a new one in every call. The newest
    are sought one by one until no more come, and each full batch by an automaton that stays.
    """

    def __init__(self) -> None:
        self._of_environment: list[str] = []
        self._newest: list[str] = []
        self._batches: deque[tuple[Finder, list[str]]] = deque(maxlen=_BATCHES)
        self._keys: deque[str] = deque(maxlen=_BATCH * _BATCHES)
        self._clues: list[tuple[bytes, str]] = []
        self._searches = 0
        """Since the clues last changed."""
        self._finders: list[tuple[Finder, list[str]]] = []
        self.has_clues = False

    def __iter__(self) -> Iterator[str]:
        batches = (batch for _, batch in self._batches)
        return chain(self._of_environment, self._newest, self._keys, *batches)

    def set_environment(self, values: Iterable[str]) -> None:
        self._of_environment = list(values)
        self._list_clues()

    def add(self, secret: str) -> None:
        if _has_shape(secret):
            self._keys.append(secret)
        elif secret not in self._of_environment and (clue := clue_to(secret)):
            self._newest.append(secret)
            self._clues.append((clue, secret))
            self._searches, self.has_clues = 0, True
            if len(self._newest) == _BATCH:
                self._batches.append(_seeking(self._newest))
                self._newest = []
                self._list_clues()

    def key_at(self, text: str, at: int) -> Span | None:
        """Find a key that was met before, and now has no gap before it."""
        sizes = [
            len(key) for key in (*self._keys, *self._of_environment) if text.startswith(key, at)
        ]
        return (at, at + max(sizes)) if sizes else None

    def traces_in(self, data: bytes) -> list[tuple[int, list[str]]]:
        """Return each position that may be within a secret, with the secrets that it may be in."""
        self._searches += 1
        if self._searches == _SEARCHES_WORTH_A_BUILD and len(self._clues) > _FEW:
            self._settle()
        found = []
        for clue, secret in self._clues:
            at = find(data, clue)
            while at >= 0:
                found.append((at, [secret]))
                at = find(data, clue, at + 1)
        for find_clues, batch in self._finders:
            for _, at, _ in find_clues(data):
                found.append((at, batch))
        return found

    def spans_in(self, text: str) -> Iterator[Span]:
        traces = self.traces_in(text.encode(errors="replace"))
        for secret in {secret for _, candidates in traces for secret in candidates}:
            at = text.find(secret)
            while at >= 0:
                yield at, at + len(secret)
                at = text.find(secret, at + len(secret))

    def _list_clues(self) -> None:
        sought = [secret for secret in self._of_environment if not _has_shape(secret)]
        clues = [(clue_to(secret), secret) for secret in (*sought, *self._newest)]
        self._finders, self._clues = list(self._batches), [pair for pair in clues if pair[0]]
        self._searches, self.has_clues = 0, bool(self._clues or self._batches)

    def _settle(self) -> None:
        """Seek the newest with an automaton too, until their batch is full."""
        loose = [secret for _, secret in self._clues]
        self._finders.append(_seeking(loose))
        self._clues = self._clues[len(loose) :]


def _seeking(batch: list[str]) -> tuple[Finder, list[str]]:
    return finder([clue_to(secret)[-8:] for secret in batch]), batch


def _has_shape(secret: str) -> bool:
    """Say whether a secret is a well-known key, which its own sign gives away."""
    return secret.isascii() and key_at(secret, 0) == (0, len(secret))
