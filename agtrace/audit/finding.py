"""A fault, with its proof."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

from agtrace.events import Event
from agtrace.summary import short_location

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Exhibit:
    """One event of a finding's witness, and the value that matters in it."""

    role: str
    """What it is to the finding. By kind: `read`, `lost`, `kept` (overwrite); `used`, `current`,
    `acted` (stale-read); `knew`, `got`, `needed` (dropped-context); `claim` (conflict)."""
    event: Event
    label: str
    """What happened, in a few words that the value can follow: "legal wrote"."""
    value: Any = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """What a detector yields."""

    kind: str
    severity: Severity
    agents: tuple[str, ...]
    subject: str
    message: str
    """One or two sentences that name both agents and both values."""
    witness: tuple[Exhibit, ...]
    location: str | None = None
    why: str = ""
    fix: str = ""
    missing: tuple[str, ...] = ()
    """For dropped context: each piece of text that did not arrive, as the sender had it."""
    stable_subject: str | None = None
    """What stays the same from run to run, where the subject is a value that does not."""
    times: int = 1
    """How often this one cause showed in the run."""
    run: str = ""

    @property
    def id(self) -> str:
        """The same from run to run, and when lines move."""
        subject = self.subject if self.stable_subject is None else self.stable_subject
        identity = repr((self.kind, sorted(set(self.agents)), subject))
        return hashlib.sha256(identity.encode()).hexdigest()[:10]

    @property
    def events(self) -> list[int]:
        return sorted({exhibit.event.seq for exhibit in self.witness})

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "kind": self.kind,
            "severity": self.severity,
            "run": self.run,
            "agents": list(self.agents),
            "subject": self.subject,
            "message": self.message,
            "location": short_location(self.location),
            "events": self.events,
            "times": self.times,
            "why": self.why,
            "fix": self.fix,
        }
