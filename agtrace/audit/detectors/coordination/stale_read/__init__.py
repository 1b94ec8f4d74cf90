"""`stale-read`: an agent acts on a value that is out of date."""

from itertools import chain

from agtrace.audit.detectors.coordination.stale_read.copies import stale_copies
from agtrace.audit.detectors.coordination.stale_read.explain import explain
from agtrace.audit.detectors.coordination.stale_read.external import proven, stale_on_servers
from agtrace.audit.detectors.coordination.stale_read.prompts import stale_prompts
from agtrace.audit.detectors.coordination.stale_read.races import raced_reads
from agtrace.audit.detectors.coordination.wording import one_per_key
from agtrace.audit.finding import Finding
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker


def stale_reads(history: History) -> list[Finding]:
    """Find the values that were used after they had changed: one finding for each key."""
    late = (
        proven(history, stale) for stale in chain(stale_copies(history), stale_prompts(history))
    )
    return one_per_key(
        (stale.cause, explain(stale))
        for stale in chain(raced_reads(history), stale_on_servers(history), filter(None, late))
        if not is_progress_marker(history, stale.key)
        and not is_progress_marker(history, stale.current.key)
    )
