"""Judges a replaced write where the reads were recorded."""

from collections.abc import Iterator
from itertools import islice, takewhile

from agtrace.audit.detectors.coordination.acts import (
    NEARBY,
    content,
    ending,
    is_within,
    later_events,
    lineage,
)
from agtrace.audit.detectors.coordination.ledger import (
    Ledger,
    changed_in_place,
    copies_through,
    deeper,
    value_at,
)
from agtrace.audit.detectors.coordination.overwrite.replacements import Clash, Loss, clash_of
from agtrace.audit.detectors.coordination.values import (
    holds,
    is_empty,
    is_number,
    is_telling,
    items_missing,
    keeps,
    shows,
    vanished,
)
from agtrace.audit.finding import Severity
from agtrace.audit.history import History
from agtrace.events import Path, Read, Receive, Write


def judge_watched(history: History, lost: Write, write: Write) -> Loss | None:
    ledger = history.derived(Ledger)
    read = _own_read(history, write, deeper(lost, write)) or _callers_read(history, write)
    if not read and lost.agent == write.agent and not history.order.concurrent(lost, write):
        return None  # an agent may replace its own earlier work
    if read and ledger.saw(read, lost) and read.seq not in history.derived(copies_through):
        return None
    clash = clash_of(ledger, lost, write)
    loss = clash and _judge(history, read, lost, write, clash)
    return loss if loss and not was_told(history, lost, write, loss.clash) else None


def _judge(
    history: History, read: Read | None, lost: Write, write: Write, clash: Clash
) -> Loss | None:
    ledger = history.derived(Ledger)
    if _through_alias(history, write, read):
        # It held the object itself, so it may have looked at any moment.
        racing = isinstance(clash.old, str) and history.order.concurrent(lost, write)
        replaced = racing and not keeps(clash.new, clash.old)
        return Loss("race", "warning", lost, write, clash) if replaced else None
    read = None if write.unaware == "blind" else read  # which only took the item
    if read and not ledger.saw(read, lost) and _rests_on(ledger, write, read, clash.path):
        if read.path or not write.path:
            return _lost_update(history, read, lost, write, clash)
        if history.order.concurrent(lost, write) and not keeps(clash.new, clash.own):
            return Loss("lost update", "error", lost, write, clash, read)
        if history.order.concurrent(lost, write) and is_number(clash.old):
            return Loss("lost update", "warning", lost, write, clash, read)
    return None if keeps(clash.new, clash.own) else _blind_write(history, lost, write, clash)


def _lost_update(
    history: History, read: Read, lost: Write, write: Write, clash: Clash
) -> Loss | None:
    """Judge a write whose act had read the key, but before the other write."""
    seen, old, new = value_at(read, clash.path), clash.old, clash.new
    if loses_nothing(seen, old, new):
        return None
    ordered = history.order.before(lost, write)
    if ordered and new == seen and _rolls_back(history, read, write):
        return None
    uses = _readers(history, lost, write)
    if is_empty(new) and any(history.order.before(use, write) for use in uses):
        return None  # cleared once it had been used
    severity: Severity = "error"
    # What an act assigns back may be the very list or dict that the other has changed.
    if changed_in_place(lost, read) and (not write.unaware or isinstance(old, list | dict)):
        if keeps(new, clash.own) or shows(new, clash.own):
            return None
        if ordered and (is_empty(new) or not keeps(new, seen)):
            severity = "warning"
    elif new == old and read.missing and isinstance(new, (str, dict)):
        severity = "warning"  # two acts filled one cache entry: work was wasted, but none lost
    if lost.via == "guess":
        severity = "warning"
    return Loss("lost update", severity, lost, write, clash, read)


def _rolls_back(history: History, read: Read, write: Write) -> bool:
    """Say whether each change since a read was part of a call that raised to the reader."""
    ledger = history.derived(Ledger)
    changes = ledger.writes.after(read.state, write.path, read)
    return all(
        any(call.parent == write.act and call.outcome == "error" for call in lineage(history, each))
        for each in islice(takewhile(lambda each: ledger.is_earlier(each, write), changes), NEARBY)
        if each.act != write.act
    )


def _blind_write(history: History, lost: Write, write: Write, clash: Clash) -> Loss | None:
    """Judge a write whose act had not looked at the key."""
    readers = list(_readers(history, lost, write, clash.path))
    certain = "guess" not in (lost.via, write.via)
    if history.order.concurrent(lost, write) and not _heard_from(history, lost, write):
        if any(history.order.before(read, write) for read in readers):
            return None
        sure = certain and not _is_a_refill(history, lost, write, clash)
        return Loss("race", "error" if sure else "warning", lost, write, clash)
    copies = history.derived(copies_through)
    if lost.agent == write.agent or any(read.seq not in copies for read in readers):
        return None
    if vanished(clash.own, clash.new):
        return Loss("unread", "error" if certain and not readers else "warning", lost, write, clash)
    return None if readers else Loss("unread", "warning", lost, write, clash)


def _is_a_refill(history: History, lost: Write, write: Write, clash: Clash) -> bool:
    """Say whether an agent keeps setting a counter to one level, while another counts it off."""
    ledger = history.derived(Ledger)
    read = ledger.reads.last((lost.state, lost.act), lost.path, lost)
    if not (read and is_number(clash.new)):
        return False
    own = islice(ledger.writes.after((write.state, write.agent), write.path, None), NEARBY)
    return any(other is not write and other.value == write.value for other in own)


def _own_read(history: History, write: Write, path: Path) -> Read | None:
    """Return the last read of a key that led to a write. One act can have several strands."""
    ledger, owner = history.derived(Ledger), (write.state, write.act)
    latest = read = ledger.reads.last(owner, path, write)
    for _ in range(NEARBY):
        if read is None or history.order.before(read, write):
            return read
        read = ledger.reads.last(owner, path, read)
    return latest


def _callers_read(history: History, write: Write) -> Read | None:
    """Return the read that took the item which an act was given, and then updated unaware."""
    act, reads = history.act_of(write), history.derived(Ledger).reads
    read = reads.last((write.state, act.parent), write.path, act) if act and write.unaware else None
    return read if read and read.live else None


def _rests_on(ledger: Ledger, write: Write, read: Read, path: Path) -> bool:
    """Say whether this is the act's first write of the key since it read it."""
    previous = ledger.writes.last((write.state, write.act), path, write)
    return not previous or previous.strand != write.strand or ledger.is_earlier(previous, read)


def loses_nothing(seen: object, old: object, new: object) -> bool:
    """Say whether a write that started from `seen` is right although `old` came between."""
    return seen == old or (new != old and keeps(new, old) and not _brings_back(seen, old, new))


def _brings_back(seen: object, old: object, new: object) -> bool:
    """Say whether a write restored what the other act had taken out."""
    if isinstance(seen, list) and isinstance(old, list) and isinstance(new, list):
        removed = items_missing(seen, old)
        return len(items_missing(removed, new)) < len(removed)
    return False


def _through_alias(history: History, write: Write, read: Read | None) -> bool:
    """Say whether a write was made through a name of the program's own, not through the state."""
    if write.via not in ("diff", "guess") or (write.unaware and write.via == "diff"):
        return False
    act = history.act_of(write)
    own = history.derived(Ledger).writes.last((write.state, write.act), write.path, write)
    return bool(read or own) or write.location in (None, act and act.location)


def _readers(
    history: History, lost: Write, write: Write, path: Path | None = None
) -> Iterator[Read]:
    """Yield reads that had the value of one write before the next replaced it."""
    ledger, path = history.derived(Ledger), lost.path if path is None else path
    between = takewhile(
        lambda read: ledger.is_earlier(read, write), ledger.reads.after(lost.state, path, lost)
    )
    for read in islice(between, NEARBY):
        if ledger.saw(read, lost) and (read.agent or read.path):  # else the program only logs it
            yield read
    held = ledger.reads.last(lost.state, path, lost)
    if held and held.act not in (lost.act, write.act) and changed_in_place(lost, held):
        holder = history.act_of(held)
        end = holder and ending(history, holder)
        if end is None or ledger.is_earlier(lost, end):
            yield held


def _heard_from(history: History, lost: Write, write: Write) -> bool:
    """Say whether an act read something that the other wrote later, as when it polls a flag."""
    act = history.act_of(write)
    ledger = history.derived(Ledger)
    for event in islice(later_events(history, act, lost), NEARBY) if act else ():
        if isinstance(event, Read) and event.path and ledger.is_earlier(event, write):
            source = history.by_seq.get(event.version or 0)
            if source and source.act == lost.act and history.order.before(lost, source):
                return True
    return False


def was_told(history: History, lost: Write, write: Write, clash: Clash) -> bool:
    """Say whether the lost value had reached the act as an argument, a message or a result."""
    act, other = history.act_of(write), history.act_of(lost)
    if act is None or not history.order.before(lost, write):
        return False
    returned = other.result if other and is_within(history, lost, act.seq) else None
    if returned is not None and returned == clash.old:
        return True
    inputs = [returned] + [
        content(event)
        for event in islice(later_events(history, act, lost), NEARBY)
        if isinstance(event, Receive) or event is act
    ]
    return is_telling(clash.old) and holds(inputs, clash.old)
