"""A store's runs and their audits, kept for a program that asks again and again."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from agtrace.audit.audit import Audit, audit
from agtrace.audit.overview import Overview, overview
from agtrace.audit.settings import Settings
from agtrace.errors import AgtraceError
from agtrace.recording import Recording, RunInfo
from agtrace.store import Store
from agtrace.store.changes import stamp

QUICK_EVENTS = 3_000
"""So many events are audited while the caller waits. More are left to `work_on`."""
_RUNS_HELD = 4
_RUNS_AT_ONCE = 200

Version: TypeAlias = tuple[str, str, int]


@dataclass(frozen=True)
class _Known:
    version: Version
    overview: Overview


class Catalogue:
    """Reads and audits each version of a run once, in the background where that takes long."""

    def __init__(self, store: Store, settings: Settings | None = None) -> None:
        self.store = store
        self._settings = settings
        self._listing: tuple[object, dict[str, RunInfo]] = (None, {})
        self._known: dict[str, _Known] = {}
        self._audits: deque[tuple[Version, Audit]] = deque(maxlen=_RUNS_HELD)
        self._read = lru_cache(_RUNS_HELD)(lambda version: store.recording(version[0]))
        self._backlog: Sequence[RunInfo] = ()
        self._working = threading.Lock()

    def runs(self) -> list[RunInfo]:
        """Return the runs, newest first. While nothing is recorded, the log stays closed."""
        now = stamp(self.store)
        if now != self._listing[0]:
            self._listing = now, {run.id: run for run in self.store.runs()}
        return list(self._listing[1].values())

    def find(self, reference: str) -> RunInfo:
        seen, runs = self._listing
        if seen == stamp(self.store) and reference in runs:
            return runs[reference]
        return self._find(reference, stamp(self.store))

    @lru_cache(_RUNS_HELD)  # noqa: B019 (a catalogue lives as long as its program)
    def _find(self, reference: str, _stamp: object) -> RunInfo:
        return self.store.find(reference)

    def recording(self, run: RunInfo) -> Recording:
        return self._read(_version(run))

    def state(self, reference: str | None) -> object:
        """Return something that changes when there is more to say of one run, or of any."""
        if reference is None:
            return [(_version(run), self.is_audited(run)) for run in self.runs()]
        run = self.find(reference)
        return _version(run), self.is_audited(run), self._latest_audit(run) is None

    def is_audited(self, run: RunInfo) -> bool:
        known = self._known.get(run.id)
        return known is not None and known.version == _version(run)

    def overview(self, run: RunInfo) -> Overview | None:
        """Return the latest overview of a run, if it has one yet."""
        known = self._known.get(run.id)
        return known.overview if known else None

    def audit(self, run: RunInfo) -> Audit | None:
        """Return the latest audit of a run. A long run has none until `work_on` has reached it."""
        latest = self._latest_audit(run)
        if latest is None or latest[0] != _version(run):
            if run.events <= QUICK_EVENTS:
                self._examine(run, self.recording(run), hold=True)
            elif (known := self._known.get(run.id)) and not known.overview.problem:
                self._known[run.id] = _Known((run.id, "", 0), known.overview)
        latest = self._latest_audit(run)
        return latest[1] if latest else None

    def audit_some(self, runs: Iterable[RunInfo]) -> None:
        """Audit as many of these as can be done while the caller waits."""
        chosen, room = [], QUICK_EVENTS
        for run in runs:
            if run.events <= room and not self.is_audited(run):
                chosen.append(run)
                room -= run.events
        self._survey(chosen)

    def work_on(self, runs: Sequence[RunInfo]) -> None:
        """Audit these runs in the background, in place of any asked for before."""
        self._backlog = [run for run in runs if not self.is_audited(run)]
        if self._backlog and self._working.acquire(blocking=False):
            threading.Thread(target=self._work, name="agtrace-audit", daemon=True).start()

    def _work(self) -> None:
        try:
            while batch := [r for r in self._backlog if not self.is_audited(r)][:_RUNS_AT_ONCE]:
                self._survey(batch, background=True)
        finally:
            self._working.release()

    def _survey(self, runs: Sequence[RunInfo], background: bool = False) -> None:
        recordings = self.store.recordings(run for run in runs if run.events <= QUICK_EVENTS)
        for run in runs:
            if background and not self._backlog:
                return
            long = run.events > QUICK_EVENTS
            try:
                self._examine(run, self.recording(run) if long else next(recordings), hold=long)
            except AgtraceError as error:
                self._known[run.id] = _Known(_version(run), Overview(problem=str(error)))
                return

    def _examine(self, run: RunInfo, recording: Recording, hold: bool) -> None:
        try:
            result = audit(recording, self._settings)
            summary = overview(result)
        except Exception as error:  # one run must not take the others, or its own events, with it
            summary = Overview(problem=f"The audit failed: {error!r}")
        else:
            if hold:
                self._audits.append((_version(run), result))
        self._known[run.id] = _Known(_version(run), summary)

    def _latest_audit(self, run: RunInfo) -> tuple[Version, Audit] | None:
        return next((held for held in list(self._audits)[::-1] if held[0][0] == run.id), None)


def _version(run: RunInfo) -> Version:
    return run.id, run.status, run.events
