"""A store's runs and their audits, kept for a program that asks again and again."""

import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from agtrace.audit.audit import Audit, audit
from agtrace.audit.overview import Overview, overview
from agtrace.audit.settings import Settings
from agtrace.errors import AgtraceError
from agtrace.recording import Recording, RunInfo
from agtrace.store import Runs

QUICK_EVENTS = 3_000
"""So many events are audited while the caller waits. More are left to `work_on`."""
_RUNS_HELD = 4
_RUNS_AT_ONCE = 500


class Version(NamedTuple):
    """A run as far as it has got."""

    id: str
    status: str
    events: int

    @classmethod
    def of(cls, run: RunInfo) -> "Version":
        return cls(run.id, run.status, run.events)


class Catalogue:
    """Reads and audits each version of a run once, in the background where that takes long."""

    def __init__(self, store: Runs, settings: Settings | None = None) -> None:
        self.store = store
        self._settings = settings
        self._list = lru_cache(1)(lambda _stamp: store.runs())
        self._find = lru_cache(_RUNS_HELD)(lambda reference, _stamp: store.find(reference))
        self._read = lru_cache(_RUNS_HELD)(lambda version: store.recording(version.id))
        self._overviews: dict[str, tuple[Version, Overview]] = {}
        self._audits: dict[str, tuple[Version, Audit]] = {}
        self._backlog: dict[str, RunInfo] = {}
        self._allowed = threading.Event()
        self._working = threading.Lock()
        self._rounds = 0

    def runs(self) -> list[RunInfo]:
        """Return the runs, newest first. While nothing is being recorded, the log stays closed."""
        return self._list(self.store.stamp())

    def find(self, reference: str) -> RunInfo:
        return self._find(reference, self.store.stamp())

    def recording(self, run: RunInfo) -> Recording:
        return self._read(Version.of(run))

    def state(self, reference: str | None) -> object:
        """Return something that changes when there is more to say of one run, or of any."""
        try:
            runs = [self.find(reference)] if reference else self.runs()
        except AgtraceError as error:
            return [str(error)]
        return [self._rounds, *map(Version.of, runs)]

    def is_audited(self, run: RunInfo) -> bool:
        known = self._overviews.get(run.id)
        return known is not None and known[0] == (run.id, run.status, run.events)

    def overview(self, run: RunInfo) -> Overview | None:
        """Return the latest overview of a run, if it has one yet."""
        known = self._overviews.get(run.id)
        return known[1] if known else None

    def audit(self, run: RunInfo) -> Audit | None:
        """Return the latest audit of a run. A long run has none until `work_on` has reached it."""
        held, known = self._audits.get(run.id), self.overview(run)
        if run.events <= QUICK_EVENTS and not (held and held[0] == Version.of(run)):
            self._examine(run, self.recording(run), hold=True)
            held = self._audits.get(run.id)
        elif not held and known and not known.problem:
            self._overviews.pop(run.id, None)  # its audit was let go, so it is due again
        return held[1] if held else None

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
        self._backlog = {run.id: run for run in runs}
        self._allowed.set()
        if self._due() and self._working.acquire(blocking=False):
            threading.Thread(target=self._work, name="agtrace-audit", daemon=True).start()

    def pause(self) -> None:
        """Begin no more audits in the background until the next `work_on`."""
        self._allowed.clear()

    def _due(self) -> list[RunInfo]:
        due = (run for run in self._backlog.values() if not self.is_audited(run))
        return list(islice(due, _RUNS_AT_ONCE))

    def _work(self) -> None:
        try:
            while batch := self._due():
                self._survey(batch, background=True)
        finally:
            self._working.release()

    def _survey(self, runs: Sequence[RunInfo], background: bool = False) -> None:
        short = self.store.recordings(run for run in runs if run.events <= QUICK_EVENTS)
        for run in runs:
            if background and self._allowed.wait() and run.id not in self._backlog:
                return
            is_long = run.events > QUICK_EVENTS
            try:
                self._examine(run, self.recording(run) if is_long else next(short), hold=is_long)
            except AgtraceError as error:
                self._overviews[run.id] = Version.of(run), Overview(problem=str(error))
                return  # the error ended `short`, so the rest wait for the next round
            finally:
                self._rounds += background

    def _examine(self, run: RunInfo, recording: Recording, hold: bool) -> None:
        try:
            result = audit(recording, self._settings)
            summary = overview(result)
        except Exception as error:  # one run must not hide the others, or its own events
            summary = Overview(problem=f"The audit failed: {type(error).__name__}: {error}")
        else:
            if hold:
                others = [item for item in list(self._audits.items()) if item[0] != run.id]
                self._audits = dict([*others, (run.id, (Version.of(run), result))][-_RUNS_HELD:])
        self._overviews[run.id] = Version.of(run), summary
