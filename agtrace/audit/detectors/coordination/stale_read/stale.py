"""A use of a value that had changed, and the test for whether it had."""

from collections.abc import Hashable
from typing import Any, Literal

from msgspec import Struct

from agtrace.audit.detectors.coordination.ledger import Ledger, deeper, value_at
from agtrace.audit.detectors.coordination.values import is_empty, only_grew
from agtrace.audit.detectors.coordination.wording import any_index
from agtrace.audit.finding import Severity
from agtrace.audit.trees import ABSENT
from agtrace.events import Event, Handoff, Read, Write

Shape = Literal["changed", "sibling", "snapshot", "rounds", "copy", "prompt", "unordered"]


class Stale(Struct, frozen=True):
    """The value that was used, the write that replaced it, and what was done with the old one."""

    shape: Shape
    severity: Severity
    used: Read | Write
    current: Write
    change: tuple[Any, Any]
    acted: Event | None = None
    message: Handoff | None = None
    inferred: bool = False

    @property
    def key(self) -> str:
        return self.used.key if self.used.path else self.current.key

    @property
    def cause(self) -> Hashable:
        if self.shape == "rounds" or not self.used.path:
            return self.used.state, self.shape == "rounds"
        return self.used.state, any_index(self.key)


def change_to(ledger: Ledger, used: Read | Write, write: Write) -> tuple[Any, Any] | None:
    """Return the value that was used and what a write made of it, if that leaves it out of date."""
    path = deeper(used, write)
    whole = not used.path and used.value is None
    old = ledger.value_before(write) if whole else value_at(used, path)
    new = value_at(write, path)
    if old == new or (is_empty(old) and is_empty(new)) or only_grew(old, new):
        return None
    adds_an_entry = old is ABSENT and len(path) > max(len(used.path), 1)
    return None if adds_an_entry and (whole or not is_empty(used.value)) else (old, new)
