"""`overwrite`: one act's write replaces another's, which it had not seen."""

from collections.abc import Iterator
from itertools import chain, islice

from msgspec.structs import replace

from agtrace.audit.detectors.coordination.acts import NEARBY
from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.overwrite.explain import explain
from agtrace.audit.detectors.coordination.overwrite.external import lost_on_servers
from agtrace.audit.detectors.coordination.overwrite.inferred import judge_inferred, silent_updates
from agtrace.audit.detectors.coordination.overwrite.reducers import merged_away
from agtrace.audit.detectors.coordination.overwrite.removals import wrong_removals
from agtrace.audit.detectors.coordination.overwrite.replacements import Loss, replacements
from agtrace.audit.detectors.coordination.overwrite.watched import judge_watched
from agtrace.audit.detectors.coordination.values import is_number
from agtrace.audit.detectors.coordination.wording import any_index, one_per_key
from agtrace.audit.finding import Finding
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.events import Access, Write


def overwrites(history: History) -> list[Finding]:
    """Find the writes that were lost to another act's write: one finding for each key."""
    found = _replaced, merged_away, silent_updates, lost_on_servers, wrong_removals
    return one_per_key(
        ((loss.kept.state, any_index(loss.key)), explain(loss))
        for loss in chain.from_iterable(find(history) for find in found)
        if not is_progress_marker(history, loss.key)
    )


def _replaced(history: History) -> Iterator[Loss]:
    ledger = history.derived(Ledger)
    for write, replaced in replacements(history):
        if is_progress_marker(history, write.key):
            replaced = [lost for lost in replaced if lost.path != write.path]
        judge = judge_watched if ledger.is_watched(write.state) else judge_inferred
        losses = [loss for lost in replaced if (loss := judge(history, lost, write))]
        if losses:
            loss = min(losses, key=lambda loss: loss.severity)
            guarded = loss.shape == "race" and _is_guarded(ledger, loss.lost, write)
            yield replace(loss, severity="warning") if guarded else loss


def _is_guarded(ledger: Ledger, lost: Access, write: Write) -> bool:
    """Say whether the act first tested, or summed up, a key that both set along with this one.

    So it is with `if bid > state["best"]: state["best"], state["winner"] = bid, name`, and with
    `state["total"] = sum(state["items"])` after an append.
    """
    own, others = (write.state, write.act), (lost.state, lost.act)
    for test in islice(
        ledger.reads.after(own, (), lost if ledger.is_watched(lost.state) else None), NEARBY
    ):
        follows = next(ledger.writes.after(own, test.path, test), None) if test.path else None
        is_tested = follows and follows.location != test.location
        is_sum = is_number(write.value) and test.location == write.location
        is_summed = is_sum and ledger.writes.last(own, test.path, test)
        if test.path and (is_tested or is_summed) and ledger.writes.has(others, test.path):
            return True
    return False
