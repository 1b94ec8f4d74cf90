"""Judges the replaced writes of state that a server keeps."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from agtrace.audit.detectors.coordination.acts import NEARBY
from agtrace.audit.detectors.coordination.ledger import Ledger, deeper, value_at
from agtrace.audit.detectors.coordination.overwrite.replacements import Clash, Loss, clash_of
from agtrace.audit.detectors.coordination.overwrite.watched import loses_nothing, was_told
from agtrace.audit.detectors.coordination.servers import UNKNOWN, Servers, is_partial
from agtrace.audit.detectors.coordination.values import (
    is_number,
    is_telling,
    keeps,
    vanished,
)
from agtrace.audit.finding import Severity
from agtrace.audit.history import History
from agtrace.audit.trees import ABSENT
from agtrace.events import Read, Write


def lost_on_servers(history: History) -> Iterator[Loss]:
    """Only a plain write can be at fault: the server makes an atomic one on the current value."""
    servers = history.derived(Servers)
    for write in servers.writes:
        read = servers.basis(write) if write.via == "set" else None
        if write.via != "set" or (read and is_partial(read)):
            continue
        losses = [
            _lost_update(history, read, lost, write) if read else _blind_write(history, lost, write)
            for lost in _replaced(history, read, write)
            if lost.strand != write.strand or (not read and lost.agent != write.agent)
        ]
        if loss := min(filter(None, losses), key=lambda loss: loss.severity, default=None):
            yield loss


def _replaced(history: History, read: Read | None, write: Write) -> list[Write]:
    """Return the write before this one, and the first few since the version that it rests on."""
    ledger = history.derived(Ledger)
    last = ledger.writes.last(write.state, write.path, write)
    if last is None or read is None:
        return [last] if last else []
    version = history.by_seq.get(read.version or 0)
    if version and not ledger.is_earlier(version, last):
        return []
    since = islice(ledger.writes.after(write.state, write.path, version), NEARBY // 8)
    return [*takewhile(lambda other: ledger.is_earlier(other, last), since), last]


def _lost_update(history: History, read: Read, lost: Write, write: Write) -> Loss | None:
    servers, path = history.derived(Servers), deeper(lost, write)
    seen, old, new = (value_at(access, path) for access in (read, lost, write))
    if loses_nothing(seen, old, new) or servers.is_passing(write):
        return None
    clash = clash_of(history.derived(Ledger), lost, write)
    before = servers.value_before(lost, path)
    missed = servers.missed(read, lost, path)
    # A lock that ran out is taken for a cause, but two writes from one version disprove that.
    if not clash or (servers.precedes(lost, read) and not (missed and before == seen)):
        return None
    if was_told(history, lost, write, clash):
        return None
    if before is UNKNOWN:  # were a blind write the later one, it would be at fault itself
        is_earlier = (
            _is_plain(lost) and not servers.expires(lost) and not _share_a_lock(lost, write)
        )
    else:
        is_earlier = before == seen or before != new
    is_sure = missed and (is_earlier or servers.precedes(lost, write))
    severity: Severity | None = "error"
    if seen is ABSENT:
        severity = _filled_twice(old, new, servers.expires(write))
    if not is_sure or write.deleted or lost.via == "opaque":
        # In doubt, a value that is there only for a time may as well have run out.
        severity = None if servers.expires(write) or _share_a_lock(lost, write) else "warning"
    return Loss("lost update", severity, lost, write, clash, read) if severity else None


def _filled_twice(old: Any, new: Any, expires: bool) -> Severity | None:
    """Judge two writes that each found the key missing, as two fillers of a cache do."""
    counted = is_number(old) and is_number(new) and not (old == new and is_telling(old))
    if counted or vanished(old, new):
        return "warning" if expires else "error"
    return None if expires else "warning"


def _blind_write(history: History, lost: Write, write: Write) -> Loss | None:
    servers = history.derived(Servers)
    if not (lost.agent and write.agent and _is_plain(lost) and _is_plain(write)):
        return None
    clash = clash_of(history.derived(Ledger), lost, write)
    if not clash or keeps(clash.new, clash.own):
        return None
    if servers.expires(write) or servers.is_passing(write):
        return None
    if history.order.before(lost, write):
        return _unread(history, lost, write, clash)
    if _share_a_lock(lost, write) or servers.informs(lost, write):
        return None
    return Loss(
        "race", "warning" if servers.share_a_script(lost, write) else "error", lost, write, clash
    )


def _unread(history: History, lost: Write, write: Write, clash: Clash) -> Loss | None:
    if lost.agent == write.agent or not vanished(clash.own, clash.new):
        return None
    servers, ledger = history.derived(Servers), history.derived(Ledger)
    reads = list(islice(ledger.reads.after(lost.state, lost.path, lost), NEARBY))
    if was_told(history, lost, write, clash) or any(
        is_partial(read) or value_at(read, clash.path) == clash.old for read in reads
    ):
        return None
    # A key that the team never reads is for someone else, who may well have read it.
    is_sure = bool(reads) and not servers.share_a_script(lost, write)
    return Loss("unread", "error" if is_sure else "warning", lost, write, clash)


def _is_plain(write: Write) -> bool:
    return write.via == "set" and not write.deleted


def _share_a_lock(one: Write, other: Write) -> bool:
    held = (set(write.external.locks if write.external else ()) for write in (one, other))
    return bool(set.intersection(*held))
