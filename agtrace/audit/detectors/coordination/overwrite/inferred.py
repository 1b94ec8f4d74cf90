"""Judges a replaced write to a plain object, whose reads can only be inferred from the code."""

from collections.abc import Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from agtrace.audit.detectors.coordination.acts import NEARBY, ending, given_to
from agtrace.audit.detectors.coordination.ledger import Ledger, inferred_read, line_in
from agtrace.audit.detectors.coordination.overwrite.replacements import Clash, Loss, clash_of
from agtrace.audit.detectors.coordination.values import added, is_empty, is_number, keeps, vanished
from agtrace.audit.history import History
from agtrace.events import Agent, Path, Read, Write


def judge_inferred(history: History, lost: Write, write: Write) -> Loss | None:
    ledger = history.derived(Ledger)
    clash = clash_of(ledger, lost, write)
    if clash is None or keeps(clash.new, clash.own):
        return None
    loads = _loads(ledger, write, clash.path)
    named = next((load for load in loads if load.path or not write.path), None)
    racing = history.order.concurrent(lost, write)
    if named:
        stale = not ledger.saw(named, lost) and _ignores(history, named, lost, write, clash)
        return Loss("lost update", "warning", lost, write, clash, named, True) if stale else None
    if racing and not loads and _is_given(history, write):
        sure = "guess" not in (lost.via, write.via) and not _loads(ledger, lost, clash.path)
        return Loss("race", "error" if sure else "warning", lost, write, clash, inferred=not sure)
    if lost.agent == write.agent and not racing:
        return None
    between = takewhile(
        lambda load: ledger.is_earlier(load, write),
        ledger.reads.after(lost.state, clash.path, lost),
    )
    readers = list(islice(between, NEARBY))
    if any(load.path for load in readers):
        return None
    hidden = readers or loads or not _is_given(history, write)
    if hidden and (not vanished(clash.own, clash.new) or _only_takes(clash)):
        return None
    return Loss("race" if racing else "unread", "warning", lost, write, clash, inferred=True)


def silent_updates(history: History) -> Iterator[Loss]:
    """Yield the lost updates that left no trace, because the second act wrote an equal number."""
    ledger = history.derived(Ledger)
    for act in history.of(Agent):
        end = ending(history, act) if act.outcome == "ok" else None
        for load in act.loads if end else ():
            state = act.states.get(load.argument, "")
            if not load.store or ledger.is_watched(state):
                continue
            read = inferred_read(act, load, state)
            lost = next(ledger.writes.after(state, load.path, act), None)
            if not (lost and end and lost.path == load.path and ledger.is_earlier(lost, end)):
                continue
            wrote = ledger.writes.has((state, act.seq), load.path)
            if is_number(lost.value) and not wrote and history.order.concurrent(lost, end):
                kept = replace(
                    lost,
                    seq=end.seq,
                    strand=end.strand,
                    agent=act.agent,
                    location=line_in(act, load.store),
                )
                clash = Clash(load.path, lost.value, lost.value, lost.value)
                yield Loss("lost update", "warning", lost, kept, clash, read, inferred=True)


def _loads(ledger: Ledger, write: Write, path: Path) -> list[Read]:
    return list(ledger.reads.after((write.state, write.act), path))


def _is_given(history: History, write: Write) -> bool:
    """Say whether the object was an argument of the act, so that its code shows the look-ups."""
    act = history.act_of(write)
    return act is not None and write.state in act.states.values()


def _only_takes(clash: Clash) -> bool:
    """Say whether a collection only lost items, as a queue does when it is worked off."""
    return type(clash.new) is type(clash.old) and is_empty(added(clash.old, clash.new))


def _ignores(history: History, load: Read, lost: Write, write: Write, clash: Clash) -> bool:
    """Say whether a write looks built on the value that its act began with."""
    if isinstance(clash.old, (list, dict)) and not _only_takes(clash):
        return bool(vanished(clash.own, clash.new)) and keeps(clash.new, load.value)
    if isinstance(clash.old, (list, dict)) or is_empty(clash.new):
        return False
    act = history.act_of(write)
    if is_number(clash.old) and is_number(clash.new):
        given = given_to(act) if act else []
        if abs(clash.new - clash.old) in (1, *filter(is_number, given)):
            return False  # one step on from the latest value
    # What one line loads and stores, as with `+=`, is fresh unless the line waits in between.
    awaits = act is not None and any(own.awaits and own.path == load.path for own in act.loads)
    return (awaits or load.location != write.location) and history.order.concurrent(lost, write)
