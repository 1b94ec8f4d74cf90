"""Reads that the schedule decided: another act changed the key meanwhile, or was about to."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from agtrace.audit.detectors.coordination.acts import (
    NEARBY,
    actions,
    are_siblings,
    content,
    ending,
    is_within,
    later_events,
)
from agtrace.audit.detectors.coordination.ledger import (
    Ledger,
    changed_in_place,
    copies_through,
    deeper,
)
from agtrace.audit.detectors.coordination.stale_read.stale import Stale, change_to
from agtrace.audit.detectors.coordination.values import added, holds, is_empty, shows
from agtrace.audit.history import History
from agtrace.events import Agent, Discard, Event, Handoff, Http, Read, Tool, Write


def raced_reads(history: History) -> Iterator[Stale]:
    ledger, copies = history.derived(Ledger), history.derived(copies_through)
    discarded = {(d.act, d.state, d.path) for d in history.of(Discard) if d.reason == "replaced"}
    for read in ledger.all_reads:
        if not read.snapshot and ledger.writing_strands[read.state] == {read.strand}:
            continue  # every later write follows from it
        act = history.act_of(read)
        if act is None or read.seq in copies or read.external:
            continue
        # An agent that also writes the key is for `overwrite` to judge.
        if read.path and ledger.writes.has((read.state, read.agent), read.path):
            continue
        if (read.act, read.state, read.path) in discarded:  # which is the finding
            continue
        if any(load.store and load.path == read.path for load in act.loads):
            continue
        for write in _unseen_writes(history, read):
            judge = _judge_signalled if history.order.before(read, write) else _judge
            if stale := judge(history, act, read, write):
                is_checked = not _uses_old_value(stale) and _has_it_updated(history, act, read)
                if not (is_checked or _led_to_lost_update(history, act, read)):
                    yield _temper(history, stale, read)
                break


def _uses_old_value(stale: Stale) -> bool:
    return stale.acted is not None and shows(content(stale.acted), stale.change[0])


def _led_to_lost_update(history: History, act: Agent, read: Read) -> bool:
    """Say whether the act gave what it read to an agent whose write `overwrite` will judge."""
    writes = list(islice(history.derived(Ledger).writes.after(read.state, read.path, read), NEARBY))
    is_lost = read.live and any(write.unaware for write in writes)
    return is_lost and any(is_within(history, write, act.seq) for write in writes)


def _unseen_writes(history: History, read: Read) -> Iterator[Write]:
    """Yield the next few writes that a read missed, by acts that it did not itself lead to."""
    ledger = history.derived(Ledger)
    repeat = history.derived(_repeats).get(read.seq) if ledger.is_watched(read.state) else None
    since = history.by_seq.get(read.version or 0) if read.snapshot else read
    for write in islice(ledger.writes.after(read.state, read.path, since), NEARBY // 4):
        if history.order.before(read, history.act_of(write) or write):
            continue
        if repeat and ledger.is_earlier(repeat, write):
            return  # the later read is judged in its turn
        own = not read.path and ledger.writes.has((read.state, read.agent), write.path)
        if write.agent and write.act != read.act and not own:
            yield write


def _has_it_updated(history: History, act: Agent, read: Read) -> bool:
    """Say whether an act went on to call one that read the key afresh and wrote it."""
    ledger = history.derived(Ledger)
    return bool(read.path) and any(
        own.strand == read.strand
        and is_within(history, own, act.seq)
        and ledger.reads.last((own.state, own.act), own.path, own)
        for own in islice(ledger.writes.after(read.state, read.path, read), NEARBY // 4)
    )


def _judge(history: History, act: Agent, read: Read, write: Write) -> Stale | None:
    ledger = history.derived(Ledger)
    change = change_to(ledger, read, write)
    if change is None or act.outcome == "cancelled":
        return None
    hidden = ledger.is_earlier(write, read)
    again = _next_read(ledger, read, write)
    done = actions(history, act, read if hidden else write, again)
    if again or read.seq in history.derived(_polls):
        # An act that keeps looking is at fault only where it is seen to use the old value.
        acted = next((e for e in done if shows(content(e), change[0])), None)
        return Stale("changed", "error", read, write, change, acted) if acted else None
    if check := _version_check(history, act, write):
        done = [e for e in done if ledger.is_earlier(e, check) or shows(content(e), change[0])]
        if not done:
            return None
    if isinstance(change[0], bool) and _looks_again(history, read, write):
        # A flag that each call tests is polled: only what leaves the program cannot wait.
        wrote = next((event for event in done if isinstance(event, Write)), None)
        done = [event for event in done if isinstance(event, (Tool, Http, Handoff))]
        if wrote and not done and ledger.is_watched(read.state):
            return Stale("changed", "warning", read, write, change, wrote)
    if _may_have_seen(history, act, read, write, change, done):
        return None
    if hidden:
        return Stale("snapshot", "error", read, write, change, next(iter(done), None))
    if done and not read.snapshot:
        acted = next((e for e in done if shows(content(e), change[0])), done[0])
        return Stale("changed", "error", read, write, change, acted)
    if are_siblings(history, read, write) and not _looks_again(history, read, write):
        return Stale("sibling", "error", read, write, change)
    return None


def _judge_signalled(history: History, act: Agent, read: Read, write: Write) -> Stale | None:
    """Judge a change that signals put between a read and its use, which may be the design."""
    ledger = history.derived(Ledger)
    change = change_to(ledger, read, write)
    if change is None or not read.path or not ledger.is_watched(read.state) or read.live:
        return None
    done = actions(history, act, write, _next_read(ledger, read, write))
    late = (event for event in done if history.order.before(write, event))
    acted = next((event for event in late if shows(content(event), change[0])), None)
    return Stale("changed", "warning", read, write, change, acted) if acted else None


def _temper(history: History, stale: Stale, read: Read) -> Stale:
    """Lower a finding to a warning where there is a doubt, or the lag may be the design."""
    heard, pair = history.derived(_who_builds_on_whom), (read.agent, stale.current.agent)
    if pair in heard and pair[::-1] in heard and are_siblings(history, read, stale.current):
        stale = replace(stale, shape="rounds", severity="warning")
    if not history.derived(Ledger).is_watched(read.state):
        return replace(stale, severity="warning", inferred=True)
    doubtful = not read.path or stale.current.via == "guess"
    return replace(stale, severity="warning") if doubtful else stale


def _next_read(ledger: Ledger, read: Read, write: Write) -> Read | None:
    """Return the act's next look at the key that could show the change."""
    later = ledger.reads.after((read.state, read.act), deeper(read, write), read)
    return next((again for again in islice(later, NEARBY) if ledger.saw(again, write)), None)


def _version_check(history: History, act: Agent, write: Write) -> Read | None:
    """Return an act's second look at a counter, which told it that a writer had been at work."""
    ledger = history.derived(Ledger)
    for check in islice(later_events(history, act, write), NEARBY):
        if isinstance(check, Read) and check.path:
            version = history.by_seq.get(check.version or 0)
            if isinstance(version, Write) and version.act == write.act:
                first = ledger.reads.last((check.state, act.seq), check.path, version)
                is_counter = first and first.path == check.path and type(first.value) is int
                if first and is_counter and check.value == first.value + 1:
                    return check
    return None


def _looks_again(history: History, read: Read, write: Write) -> bool:
    """Say whether the agent is called again and again on its strand, and later saw the change."""
    last = history.derived(_last_looks)[read.agent, read.strand, read.state, read.path]
    return history.derived(Ledger).saw(last, write)


def _may_have_seen(
    history: History,
    act: Agent,
    read: Read,
    write: Write,
    change: tuple[object, object],
    done: list[Event],
) -> bool:
    """Say whether an act could look at a change unrecorded, and there is a sign that it did."""
    inferred = not history.derived(Ledger).is_watched(read.state)
    if inferred and not read.path:
        return True  # it only hands the object to other code
    if not done or not (inferred or changed_in_place(write, read)):
        return False
    end = ending(history, act)
    waited = end is None or history.order.before(write, end)
    news, sent = added(*change), [content(event) for event in done]
    if inferred and not is_empty(news) and holds(sent, news) and not holds(sent, change[0]):
        return True  # however plain the new value is, no read speaks against it
    return waited or isinstance(news, bool) or shows(sent, news)


def _polls(history: History) -> set[int]:
    """Return the reads that repeat one on the same line, after other work or while waiting."""
    previous: dict[object, Read] = {}
    polls = set()
    for read in history.of(Read):
        site = read.act, read.key, read.location
        last, previous[site] = previous.get(site), read
        if last and not read.snapshot and (not read.value or _is_apart(history, last, read)):
            polls.add(read.seq)
    return polls


def _is_apart(history: History, first: Read, second: Read) -> bool:
    """Say whether more than the other look-ups of one expression lies between two reads."""
    start, end = history.order.position[first.seq], history.order.position[second.seq]
    between = history.events[start : min(end, start + NEARBY)]
    return any(not isinstance(event, Read) or event.act != first.act for event in between)


def _repeats(history: History) -> dict[int, Read]:
    """Return for each read its act's next read of that very key."""
    following: dict[object, Read] = {}
    repeats = {}
    for read in reversed(history.derived(Ledger).all_reads):
        if later := following.get((read.act, read.state, read.path)):
            repeats[read.seq] = later
        following[read.act, read.state, read.path] = read
    return repeats


def _last_looks(history: History) -> dict[object, Read]:
    reads = history.derived(Ledger).all_reads
    return {(read.agent, read.strand, read.state, read.path): read for read in reads}


def _who_builds_on_whom(history: History) -> set[tuple[str | None, str | None]]:
    """Return each reader with the agents whose output of an earlier round it read."""
    ledger, pairs = history.derived(Ledger), set()
    first_ends = {act.agent: ending(history, act) for act in reversed(history.of(Agent))}
    for read in ledger.all_reads:
        write = ledger.writes.last(read.state, read.path, read)
        end = write and first_ends.get(write.agent)
        if write and end and history.order.before(end, read):
            pairs.add((read.agent, write.agent))
    return pairs
