"""Sums up the verdicts on any number of runs, and says whether they pass."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agtrace.audit.finding import Finding, Severity
from agtrace.audit.verdict import Outcome
from agtrace.recording import RunInfo
from agtrace.store.parcels import Unreadable

_UNREADABLE_NAMED = 20


@dataclass(frozen=True)
class Policy:
    """Which findings fail a check. Errors always do."""

    fail_on: Collection[str] = ()
    strict: bool = False

    def fails(self, finding: Finding) -> bool:
        return self.strict or finding.severity == "error" or finding.kind in self.fail_on


class Group(NamedTuple):
    """One finding for all the runs that have it: at its gravest, and then at its newest."""

    finding: Finding
    run: RunInfo
    runs: int

    @property
    def rank(self) -> tuple[str, float]:
        return self.finding.severity, -self.run.opened.time


class BlindSpot(NamedTuple):
    """The newest of the runs in which the same thing could not be seen, and their number."""

    run: RunInfo
    runs: int


@dataclass
class Tally:
    """Whether a check passes. It keeps no finding, but for one of each kind and the accepted."""

    accepts: Callable[[Finding], bool] = lambda finding: False
    """Says which findings a baseline holds."""
    runs: int = 0
    accepted: dict[str, Finding] = field(default_factory=dict)
    unreadable: int = 0
    _samples: dict[tuple[str, Severity], Finding] = field(default_factory=dict)
    _problems: list[str] = field(default_factory=list)

    def add(self, outcome: Outcome) -> Outcome:
        """Count one more run or file, and return it without the findings that are accepted."""
        if isinstance(outcome, Unreadable):
            self.unreadable += 1
            if self.unreadable <= _UNREADABLE_NAMED:
                self._problems.append(outcome.message)
            return outcome
        self.runs += 1
        news = []
        for finding in outcome.findings:
            if not self.accepts(finding):
                news.append(finding)
                self._samples[finding.kind, finding.severity] = finding
            elif finding.severity == "error" or finding.id not in self.accepted:
                self.accepted[finding.id] = finding
        return replace(outcome, findings=news)

    def problems(self) -> list[str]:
        """Return a sentence for each of the first runs and files that could not be checked."""
        more = self.unreadable - len(self._problems)
        rest = [f"{more:,} more could not be checked. --json lists them."] if more else []
        return [*self._problems, *rest]

    def failed(self, policy: Policy) -> bool:
        return any(map(policy.fails, self._samples.values()))

    def status(self, policy: Policy) -> int:
        """Return the exit status. A check that left something out is neither a pass nor a fail."""
        return 2 if self.unreadable else int(self.failed(policy))


@dataclass
class Checked(Tally):
    """What a report needs that names each distinct finding, blind spot and name of a run once."""

    blind_spots: dict[str, BlindSpot] = field(default_factory=dict)
    suppressed: set[str] = field(default_factory=set)
    faulty_names: set[str] = field(default_factory=set)
    _groups: dict[str, Group] = field(default_factory=dict)
    _newest: dict[str, tuple[float, list[Finding]]] = field(default_factory=dict)

    def add(self, outcome: Outcome) -> Outcome:
        if isinstance(verdict := super().add(outcome), Unreadable):
            return verdict
        run = verdict.run
        self.suppressed.update(finding.id for finding in verdict.suppressed)
        for finding in verdict.findings:
            self._add_finding(finding, run)
        for note in verdict.coverage:
            newest, runs = self.blind_spots.get(note, (run, 0))
            newest = run if run.opened.time > newest.opened.time else newest
            self.blind_spots[note] = BlindSpot(newest, runs + 1)
        if run.name not in self._newest or run.opened.time > self._newest[run.name][0]:
            self._newest[run.name] = run.opened.time, verdict.findings
        return verdict

    def grouped(self) -> list[Group]:
        """Return each finding once: errors first, and newest first."""
        return sorted(self._groups.values(), key=lambda group: group.rank)

    def names(self) -> Collection[str]:
        return self._newest.keys()

    def only_older_runs_fail(self, policy: Policy) -> bool:
        of_newest = (finding for _, findings in self._newest.values() for finding in findings)
        return self.failed(policy) and not any(map(policy.fails, of_newest))

    def _add_finding(self, finding: Finding, run: RunInfo) -> None:
        self.faulty_names.add(run.name)
        identity, new = finding.id, Group(finding, run, 0)
        known = self._groups.get(identity, new)
        if new.rank < known.rank:
            del self._groups[identity]  # so that those of one run stay in their order
            known = new._replace(runs=known.runs)
        self._groups[identity] = known._replace(runs=known.runs + 1)
