"""`incomplete-join`: an agent merges results while one of its tasks is open or has failed."""

from itertools import chain

from agtrace.audit.detectors.coordination.incomplete_join.calls import open_calls
from agtrace.audit.detectors.coordination.incomplete_join.graphs import early_joins, idle_joins
from agtrace.audit.detectors.coordination.incomplete_join.tasks import open_tasks
from agtrace.audit.detectors.coordination.wording import one_per_cause
from agtrace.audit.finding import Finding
from agtrace.audit.history import History


def incomplete_joins(history: History) -> list[Finding]:
    """Find the merges that went ahead without a part: one finding for each agent that merged."""
    others = (find(history) for find in (open_calls, early_joins, idle_joins))
    found = chain(history.derived(open_tasks), *others)
    return one_per_cause((finding.agents[0], finding) for finding in found)
