"""Runs every detector over a run."""

from dataclasses import dataclass, field, replace

from agtrace.audit import policy
from agtrace.audit.causes import root_causes
from agtrace.audit.coverage import blind_spots
from agtrace.audit.detectors import context, coordination
from agtrace.audit.finding import Finding
from agtrace.audit.history import History
from agtrace.audit.remembered import forget_most
from agtrace.audit.settings import Settings
from agtrace.progress import tracked
from agtrace.recording import Recording
from agtrace.uncollected import uncollected


@dataclass(frozen=True)
class Audit:
    """What was found in one run, errors first, and what could not be seen."""

    history: History
    findings: list[Finding]
    coverage: list[str]
    suppressed: list[Finding] = field(default_factory=list)


@uncollected()
def audit(recording: Recording, settings: Settings | None = None) -> Audit:
    history = History(recording, settings)
    found: dict[str, Finding] = {}
    for group in (coordination.DETECTORS, (*context.DETECTORS, policy.own_findings)):
        history.forget_derived()  # the groups have none in common
        for detector in tracked(group, "Running detectors"):
            for finding in detector(history):
                if finding.id not in found or finding.severity < found[finding.id].severity:
                    found[finding.id] = _placed(history, finding)
    findings, suppressed = policy.apply(root_causes(list(found.values())), history.settings)
    findings.sort(key=lambda finding: (finding.severity, finding.events))
    coverage = blind_spots(history)
    history.forget_derived()
    forget_most()
    return Audit(history, findings, coverage, suppressed)


def _placed(history: History, finding: Finding) -> Finding:
    """Give a finding its run and, where no line is known, the definition of an agent in it."""
    acts = filter(None, (history.act_of(exhibit.event) for exhibit in finding.witness))
    location = finding.location or next((act.location for act in acts), None)
    return replace(finding, run=history.info.id, location=location)
