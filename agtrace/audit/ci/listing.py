"""`check --json`, which has an entry for every run, and so is gathered on disk."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import Any

from agtrace.audit.verdict import Outcome
from agtrace.store.parcels import Unreadable

_KEYS = ("findings", "coverage", "suppressed", "runs", "unreadable")
_BLOCK = 1 << 18


class Listing(ExitStack):
    """The lists of one JSON object. Nothing is printed early, since a check can still fail."""

    def __init__(self) -> None:
        super().__init__()
        self._lists = {key: self.enter_context(SpooledTemporaryFile(_BLOCK)) for key in _KEYS}  # noqa: SIM115

    def add(self, outcome: Outcome) -> None:
        if isinstance(outcome, Unreadable):
            for key in ("coverage", "unreadable"):
                self._extend(key, [{"run": outcome.run, "message": outcome.message}])
            return
        run = outcome.run.id
        self._extend("findings", (finding.to_json() for finding in outcome.findings))
        self._extend("coverage", ({"run": run, "message": note} for note in outcome.coverage))
        self._extend("suppressed", (finding.to_json() for finding in outcome.suppressed))
        self._extend("runs", [run])

    def text(self, accepted: int) -> Iterator[bytes]:
        """Yield the object, a block at a time."""
        yield b"{"
        for key, file in self._lists.items():
            yield f'"{key}": ['.encode()
            file.seek(0)
            while block := file.read(_BLOCK):
                yield block
            yield b"], "
        yield f'"accepted": {accepted}}}\n'.encode()

    def _extend(self, key: str, items: Iterable[Any]) -> None:
        file = self._lists[key]
        for item in items:
            file.write((", " * bool(file.tell()) + json.dumps(item, default=str)).encode())
