"""Faults in what agents know and say."""

from agtrace.audit.detectors.context.bloat import bloat
from agtrace.audit.detectors.context.claims import conflicting_claims
from agtrace.audit.detectors.context.dropped import dropped_context
from agtrace.audit.detectors.context.inferred import inferred_conflicts
from agtrace.audit.detectors.context.loop import loops

DETECTORS = (dropped_context, conflicting_claims, inferred_conflicts, loops, bloat)
