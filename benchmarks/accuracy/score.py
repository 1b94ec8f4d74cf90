"""Runs the cases, and compares what the audit finds with what was planted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agtrace.audit.audit import audit
from agtrace.audit.finding import Finding
from agtrace.store import Store

from .case import Case, Planted
from .patterns import PATTERNS

FIRST_SEEDS = {"development": 0, "held_out": 1_000_000}
_HEALTHY_FOR_EACH_SEED = 4


@dataclass(frozen=True)
class Outcome:
    """One case, and everything that the audit found in its run."""

    case: Case
    planted: Planted | None
    findings: list[Finding]

    @property
    def found(self) -> list[Finding]:
        return [f for f in self.findings if self.planted and f.kind == self.planted.kind]

    @property
    def placed(self) -> list[Finding]:
        return [f for f in self.found if self.planted and self.planted.fits(f.agents)]

    @property
    def graded(self) -> list[Finding]:
        return [f for f in self.placed if self.planted and f.severity == self.planted.severity]

    @property
    def is_exact(self) -> bool:
        return self.findings == self.graded and len(self.graded) == bool(self.planted)


def cases(wording: str, seeds: int, patterns: Iterable[str]) -> Iterator[tuple[str, Case]]:
    """Yield, for each seed and pattern, every fault once and a few healthy teams."""
    for pattern in patterns:
        for fault in (None, *PATTERNS[pattern].FAULTS):
            for number in range(seeds if fault else seeds * _HEALTHY_FOR_EACH_SEED):
                yield pattern, Case(wording, FIRST_SEEDS[wording] + number, pattern, fault)


def evaluate(chosen: Iterable[tuple[str, Case]]) -> list[Outcome]:
    """Run the teams, and audit each as it comes back from the store."""
    played = {}
    for pattern, case in chosen:
        planted = PATTERNS[pattern].play(case)
        assert bool(planted) == bool(case.fault), case.name
        played[case.run] = case, planted
    store = Store()
    runs = [run for run in reversed(store.runs()) if run.id in played]
    assert len(runs) == len(played)
    return [Outcome(*played[run.info.id], audit(run).findings) for run in store.recordings(runs)]


def figures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    faulty = [outcome for outcome in outcomes if outcome.planted]
    by_kind = defaultdict(list)
    for outcome in faulty:
        by_kind[outcome.planted.kind].append(outcome)
    healthy = [{f.severity for f in o.findings} for o in outcomes if not o.planted]
    return {
        "healthy": {
            "runs": len(healthy),
            "with an error": sum("error" in severities for severities in healthy),
            "with a warning": sum("warning" in severities for severities in healthy),
        },
        "planted": {kind: _row(by_kind[kind]) for kind in sorted(by_kind)} | {"all": _row(faulty)},
    }


def _row(outcomes: Sequence[Outcome]) -> dict[str, float]:
    found = [outcome for outcome in outcomes if outcome.found]
    return {
        "runs": len(outcomes),
        "found": len(found),
        "on the right agents": sum(bool(outcome.placed) for outcome in outcomes),
        "and at the right severity": sum(bool(outcome.graded) for outcome in outcomes),
        "findings per cause": round(sum(len(o.findings) for o in found) / max(len(found), 1), 3),
    }
