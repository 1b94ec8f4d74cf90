"""Judges the replaced writes of state that a server keeps."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from agtrace.audit.detectors.coordination.acts import NEARBY
from agtrace.audit.detectors.coordination.ledger import Ledger, deeper, value_at
from agtrace.audit.detectors.coordination.overwrite.replacements import Clash, Loss, clash_of
from agtrace.audit.detectors.coordination.overwrite.watched import loses_nothing, was_told
from agtrace.audit.detectors.coordination.servers import Servers, is_moment, is_partial
from agtrace.audit.detectors.coordination.values import (
    is_number,
    is_telling,
    keeps,
    vanished,
)
from agtrace.audit.detectors.coordination.versions import UNKNOWN, versions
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
    """Return the write before this one, and a few that started from the same value."""
    ledger = history.derived(Ledger)
    found = list(filter(None, [ledger.writes.last(write.state, write.path, write)]))
    if read and found:
        since = ledger.writes.after(write.state, write.path, history.by_seq.get(read.version or 0))
        alike = history.derived(versions)(write.state, write.path).starting_like(read)
        found += (other for other in alike if other.via != "set" and other is not write)
        found += (o for o in (*alike, *islice(since, 2)) if ledger.is_earlier(o, write))
    return found


def _lost_update(history: History, read: Read, lost: Write, write: Write) -> Loss | None:
    servers, path = history.derived(Servers), deeper(lost, write)
    seen, old, new = (value_at(access, path) for access in (read, lost, write))
    if loses_nothing(seen, old, new) or is_moment(new):
        return None
    is_sure = _surely_between(history, read, lost, write)
    if not is_sure and not _seems_between(history, read, lost, write):
        return None
    clash = clash_of(history.derived(Ledger), lost, write)
    if not clash or was_told(history, lost, write, clash):
        return None
    severity: Severity | None = "error"
    if not is_sure or write.deleted or lost.via == "opaque":
        severity = None if servers.is_passing(write) else "warning"
    elif seen is ABSENT:
        severity = _filled_twice(old, new, servers.is_passing(write))
    return Loss("lost update", severity, lost, write, clash, read) if severity else None


def _surely_between(history: History, read: Read, lost: Write, write: Write) -> bool:
    servers = history.derived(Servers)
    known = history.derived(versions)(write.state, deeper(lost, write))
    if known.share_a_version(read, lost):
        return True
    # Were a blind write the later of the two, it would have lost the other instead.
    is_blind = _is_plain(lost) and known.start_of(lost) is UNKNOWN
    races = is_blind and not servers.is_passing(lost) and _seems_between(history, read, lost, write)
    return known.missed(read, lost) and (races or servers.precedes(lost, write))


def _seems_between(history: History, read: Read, lost: Write, write: Write) -> bool:
    """Say whether the timeline has a write between a read and another, and no cause objects."""
    ledger = history.derived(Ledger)
    if history.order.before(lost, read) or _share_a_lock(lost, write):
        return False
    has_seen = read.version is not None and ledger.saw(read, lost)
    return not has_seen and ledger.is_earlier(lost, write)


def _filled_twice(old: Any, new: Any, is_passing: bool) -> Severity | None:
    """Judge two writes that each found the key missing, as two fillers of a cache do."""
    counted = is_number(old) and is_number(new) and not (old == new and is_telling(old))
    if counted or vanished(old, new):
        return "warning" if is_passing else "error"
    return None if is_passing else "warning"


def _blind_write(history: History, lost: Write, write: Write) -> Loss | None:
    servers = history.derived(Servers)
    if not (lost.agent and write.agent and _is_plain(lost) and _is_plain(write)):
        return None
    clash = clash_of(history.derived(Ledger), lost, write)
    if not clash or keeps(clash.new, clash.own):
        return None
    if servers.is_passing(write):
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
