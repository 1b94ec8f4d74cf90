"""Audits many runs, and says whether they pass."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agtrace.audit.audit import audit
from agtrace.audit.finding import Finding
from agtrace.audit.settings import Settings
from agtrace.recording import Recording, RunInfo
from agtrace.store import Store
from agtrace.store.export import is_file, open_run


@dataclass(frozen=True)
class Policy:
    """Which findings fail a check. Errors always do."""

    fail_on: Collection[str] = ()
    strict: bool = False

    def fails(self, finding: Finding) -> bool:
        return self.strict or finding.severity == "error" or finding.kind in self.fail_on


@dataclass(frozen=True)
class Checked:
    """The findings and blind spots of some runs, without their events."""

    runs: dict[str, RunInfo] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    """One for each run that has it."""
    coverage: dict[str, list[str]] = field(default_factory=dict)
    """By run."""
    suppressed: list[Finding] = field(default_factory=list)

    def grouped(self) -> list[list[Finding]]:
        """Return each finding with its like in other runs: errors first, and newest first."""
        groups: dict[str, list[Finding]] = defaultdict(list)
        for finding in sorted(self.findings, key=self._rank):
            groups[finding.id].append(finding)
        return list(groups.values())

    def blind_spots(self) -> dict[str, list[RunInfo]]:
        """Return each thing that could not be seen, with the runs that it applies to."""
        spots: dict[str, list[RunInfo]] = defaultdict(list)
        for run, notes in self.coverage.items():
            for note in notes:
                spots[note].append(self.runs[run])
        return spots

    def failed(self, policy: Policy) -> bool:
        return any(map(policy.fails, self.findings))

    def only_older_runs_fail(self, policy: Policy) -> bool:
        newest = {run.id for run in latest_of(self.runs.values())}
        failing = {finding.run for finding in self.findings if policy.fails(finding)}
        return bool(failing) and failing.isdisjoint(newest)

    def to_json(self) -> dict[str, Any]:
        return {
            "findings": [finding.to_json() for finding in self.findings],
            "coverage": [
                {"run": run, "message": note}
                for run, notes in self.coverage.items()
                for note in notes
            ],
            "suppressed": [finding.to_json() for finding in self.suppressed],
            "runs": list(self.runs),
        }

    def _rank(self, finding: Finding) -> tuple[str, float]:
        return finding.severity, -self.runs[finding.run].opened.time


def check(recordings: Iterable[Recording], settings: Settings | None = None) -> Checked:
    """Audit runs one at a time. A run that is given twice counts once."""
    checked = Checked()
    for recording in recordings:
        if (run := recording.info.id) not in checked.runs:
            found = audit(recording, settings)
            checked.runs[run], checked.coverage[run] = recording.info, found.coverage
            checked.findings.extend(found.findings)
            checked.suppressed.extend(found.suppressed)
    return checked


def select(store: Store, references: Sequence[str], latest: bool = False) -> Iterator[Recording]:
    """Yield the runs named, else all. With `latest`, only the newest of each name among them."""
    if not references:
        store.require_runs()
    files = [open_run(store, reference) for reference in references if is_file(reference)]
    stored = [store.find(reference) for reference in references if not is_file(reference)]
    stored = stored if references else store.runs()
    runs = [*stored, *(file.info for file in files)]
    wanted = {run.id for run in (latest_of(runs) if latest else runs)}
    yield from (file for file in files if file.info.id in wanted)
    yield from store.recordings(run for run in stored if run.id in wanted)


def latest_of(runs: Iterable[RunInfo]) -> list[RunInfo]:
    oldest_first = sorted(runs, key=lambda run: run.opened.time)
    return list({run.name: run for run in oldest_first}.values())
