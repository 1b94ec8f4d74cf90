"""`load`: a stored run, for Python."""

from dataclasses import dataclass
from functools import cached_property

from agtrace.audit.audit import audit
from agtrace.audit.configuration import load_settings
from agtrace.audit.finding import Finding
from agtrace.events import Event
from agtrace.recording import Recording
from agtrace.store import Store
from agtrace.store.references import open_run


@dataclass(frozen=True)
class StoredRun:
    """A run as it was recorded."""

    recording: Recording

    @property
    def id(self) -> str:
        return self.recording.info.id

    @property
    def events(self) -> list[Event]:
        return self.recording.events

    @cached_property
    def findings(self) -> list[Finding]:
        return audit(self.recording, load_settings()).findings


def load(run: object = "last") -> StoredRun:
    """Return the run that an id, a unique prefix, `last`, a file or a `trace` handle names."""
    return StoredRun(open_run(Store(), str(getattr(run, "id", run))))
