"""Prompts that were built from a key, and sent after the key had changed."""

from collections.abc import Iterator
from itertools import islice

from agtrace.audit.detectors.coordination.acts import actions, content
from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.stale_read.stale import Stale, change_to
from agtrace.audit.detectors.coordination.values import holds, is_empty, is_telling
from agtrace.audit.history import History
from agtrace.events import Model, Tool


def stale_prompts(history: History) -> Iterator[Stale]:
    """Yield the calls that hold an old value and not the new, though the change came first."""
    ledger = history.derived(Ledger)
    callers = {call.act for call in (*history.of(Model), *history.of(Tool))}
    for read in ledger.all_reads:
        if read.act not in callers or isinstance(read.value, (list, dict)):
            continue
        act = history.act_of(read)
        if not act or not is_telling(read.value) or not ledger.is_watched(read.state):
            continue
        write = next(ledger.writes.after(read.state, read.path, read), None)
        if not write or not ledger.is_earlier(write, history.events_of(act)[-1]):
            continue
        change = change_to(ledger, read, write)
        if change is None or is_empty(change[1]):
            continue
        # To pass a tool the value that one has just moved on from is ordinary: `fetch(cursor)`.
        kinds = Model if write.act == read.act else (Model, Tool)
        for call in islice((e for e in actions(history, act, write) if isinstance(e, kinds)), 1):
            sent = content(call)
            ordered = history.order.before(write, call)
            if ordered and holds(sent, change[0]) and not holds(sent, change[1]):
                yield Stale("prompt", "warning", read, write, change, call)
