"""Faults in what agents know and say."""

from agtrace.audit.detectors.context.claims import conflicting_claims
from agtrace.audit.detectors.context.dropped import dropped_context

DETECTORS = (dropped_context, conflicting_claims)
