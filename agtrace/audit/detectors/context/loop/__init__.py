"""`loop`: agents go round without getting anywhere."""

from collections.abc import Iterator

from agtrace.audit.detectors.context.loop.flips import flipping_keys
from agtrace.audit.detectors.context.loop.repeats import repeated_messages
from agtrace.audit.detectors.context.loop.rounds import long_cycles
from agtrace.audit.finding import Finding
from agtrace.audit.history import History


def loops(history: History) -> Iterator[Finding]:
    """Find each loop once, by its plainest sign: one that is stuck shows several."""
    involved: set[str] = set()
    for rule in (flipping_keys, repeated_messages, long_cycles):
        for finding in rule(history):
            if involved.isdisjoint(finding.agents):
                yield finding
            involved.update(finding.agents)
