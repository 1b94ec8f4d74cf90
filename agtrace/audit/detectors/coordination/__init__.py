"""Faults in how agents share state and messages."""

from agtrace.audit.detectors.coordination.dead_letter import dead_letters
from agtrace.audit.detectors.coordination.deadlock import deadlocks
from agtrace.audit.detectors.coordination.discarded_write import discarded_writes
from agtrace.audit.detectors.coordination.duplicate import duplicates
from agtrace.audit.detectors.coordination.forbidden_access import forbidden_accesses
from agtrace.audit.detectors.coordination.incomplete_join import incomplete_joins
from agtrace.audit.detectors.coordination.leak import leaks
from agtrace.audit.detectors.coordination.overwrite import overwrites
from agtrace.audit.detectors.coordination.schema import schema_faults
from agtrace.audit.detectors.coordination.stale_read import stale_reads
from agtrace.audit.detectors.coordination.unsafe_resolution import unsafe_resolutions

DETECTORS = (
    overwrites,
    stale_reads,
    discarded_writes,
    forbidden_accesses,
    schema_faults,
    leaks,
    duplicates,
    dead_letters,
    incomplete_joins,
    deadlocks,
    unsafe_resolutions,
)
