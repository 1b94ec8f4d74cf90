"""Leaves out the findings that only follow from another."""

from agtrace.audit.finding import Finding

_EXPLAINED_BY = {
    ("schema", "warning"): ("overwrite", "discarded-write"),
    ("stale-read", "warning"): ("overwrite",),
    ("incomplete-join", "warning"): ("stale-read",),
    ("dead-letter", "error"): ("deadlock",),
    ("dropped-context", "warning"): ("dead-letter", "discarded-write", "overwrite"),
    ("unresolved-conflict", "warning"): ("overwrite", "stale-read"),
}
"""For a kind and severity, the kinds that say the same of an event, and say it better."""


def root_causes(findings: list[Finding]) -> list[Finding]:
    proven = {(finding.kind, seq) for finding in findings for seq in finding.events}
    return [
        finding
        for finding in findings
        if not any(
            (kind, seq) in proven
            for kind in _EXPLAINED_BY.get((finding.kind, finding.severity), ())
            for seq in finding.events
        )
    ]
