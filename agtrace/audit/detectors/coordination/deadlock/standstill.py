"""Judges waits on queues, events and the like, which do not say whom they are for.

Idle workers look the same, except that others get on with the run meanwhile, that their work comes
from outside, or that they all wait for the same thing.
"""

import math
from collections import Counter

from agtrace.audit.detectors.coordination.acts import lineage
from agtrace.audit.detectors.coordination.deadlock.circles import (
    Need,
    end,
    holders,
    holding,
    last_waits,
    tied,
)
from agtrace.audit.finding import Severity
from agtrace.audit.history import History
from agtrace.events import PART, Agent, Blocked, Call, Event, Return, Tool
from agtrace.tracer.strands import SLEEP

_TICKS = 3
"""After this many sleeps with nothing else, an agent is a heartbeat and is not at work."""


def standstill(history: History) -> tuple[list[Blocked], Severity | None]:
    """Return the waits that went on together at the end, and how sure a deadlock they are."""
    stuck = history.derived(last_waits).values()
    by_act = {wait.act: wait for wait in stuck if wait.on != "join" and wait.ended != "woken"}
    latest = max((wait.since for wait in by_act.values()), default=0)
    together = [wait for wait in by_act.values() if end(wait) >= latest]
    waits = _for_each_other(history, together)
    if len({wait.agent for wait in waits}) < 2 or len(set(map(_wanted, waits))) < 2:
        return [], None
    if not _is_quiet(history, waits):
        return [], None
    callers = {own.seq for wait in waits for own in lineage(history, history.acts[wait.act])}
    others = [act for act in history.of(Agent) if act.seq not in callers]
    first = min(wait.follows for wait in waits)
    undisturbed = all(act.end and act.end <= first for act in others)
    never_woken = not any(wait.fed or wait.full for wait in together) and not any(
        _was_woken(event) for w in waits for event in history.events_of(history.acts[w.act])
    )
    strands = {history.acts[wait.act].strand for wait in waits}
    joins = [join for join in history.recording.stuck if not strands.isdisjoint(join.awaits)]
    is_missed = history.info.status != "ok" or bool(joins)  # as no idle worker is
    if all(wait.full for wait in together) and not others:
        sure = bool(joins)
    elif undisturbed and never_woken:
        sure = is_missed or not (others or all(wait.serving for wait in waits))
    else:
        return waits, "warning" if is_missed else None
    in_doubt = _awaits_other_code(history, waits) or all(_is_a_tools(history, w) for w in waits)
    return waits, "error" if sure and not in_doubt else "warning"


def _for_each_other(history: History, waits: list[Blocked]) -> list[Blocked]:
    """Leave out who waits for the outside world, who waits for those, and their fellow workers."""
    needs = {str(wait.agent): Need([], False) for wait in waits}
    supplied = [(wait, _supplier(history, wait)) for wait in waits]
    for wait, supplier in supplied:
        needs[str(wait.agent)].strands.append(supplier)
    left = tied(needs)
    idle = [wait for wait, supplier in supplied if supplier not in left]
    lines, things = {wait.location for wait in idle}, set(map(_wanted, idle))
    return [
        wait
        for wait, supplier in supplied
        if supplier in left
        and (wait.fed or not (wait.location in lines or _wanted(wait) in things))
    ]


def _supplier(history: History, wait: Blocked) -> str:
    """Return the agent that a wait is likely for: empty for none, its own if there is no sign."""
    if (wait.on == "lock" or wait.sharers) and not _is_kept(history, wait):
        return ""
    return str(wait.agent) if wait.partner is None else wait.partner


def _is_kept(history: History, wait: Blocked) -> bool:
    """Say whether all who hold what a wait is for are stuck on something else, or gone."""
    holder = history.acts.get(wait.holder)
    if holder and holder.end and holder.end <= wait.follows:
        return True
    theirs = [history.derived(last_waits).get(strand) for strand in holding(history, wait)]
    return bool(theirs) and all(
        other and (other.on, other.thing) != (wait.on, wait.thing) for other in theirs
    )


def _wanted(wait: Blocked) -> object:
    """Return what tells a wait from those of the agent's fellow workers."""
    if holders(wait) or not wait.thing:
        return wait.act
    return wait.act // PART, wait.thing, wait.location if wait.on == "condition" else None


def _is_quiet(history: History, waits: list[Blocked]) -> bool:
    """Say whether nothing went on after the last wait began that might have ended it."""
    last = max(wait.follows for wait in waits)
    cut = min(map(end, waits))  # what follows the first give-up is the program's way out
    began = max(wait.since for wait in waits)
    stuck = [wait for wait in history.derived(last_waits).values() if end(wait) >= began]
    callers = [own for wait in stuck for own in lineage(history, history.acts[wait.act])]
    around = {seq for act in callers for seq in (act.seq, act.call)}
    waiting = {wait.strand for wait in stuck}
    turns = history.recording.turns
    sleeps = Counter(turn.strand for turn in turns if turn.what == SLEEP and turn.follows >= last)

    def is_at_work(call: Call) -> bool:
        if (call.end or math.inf) <= last or call.seq in around or call.strand in waiting:
            return False
        if not isinstance(call, Agent):
            return True
        ended = history.by_seq.get(call.end or 0)
        was_cut_off = not ended or ended.time >= cut or call.outcome == "cancelled"
        return was_cut_off and sleeps[call.strand] < _TICKS

    return not any(
        (event.seq > last and event.agent and not isinstance(event, Return))
        or (isinstance(event, Call) and is_at_work(event))
        for event in history.events
        if event.time < cut
    )


def _was_woken(event: Event) -> bool:
    return bool(event.after) and not isinstance(event, (Agent, Return))


def _awaits_other_code(history: History, waits: list[Blocked]) -> bool:
    """Say whether a task of no agent was cut off beside them, which might have fed them."""
    known = {wait.strand for wait in history.recording.stuck}
    known |= {act.strand for act in history.of(Agent)}
    own = {strand for wait in waits for strand in (wait.strand, history.acts[wait.act].strand)}
    joins = (join.awaits for join in history.recording.stuck if join.ended == "cancelled")
    return any(not own.isdisjoint(awaits) and not known.issuperset(awaits) for awaits in joins)


def _is_a_tools(history: History, wait: Blocked) -> bool:
    """Say whether a tool failed as its time was up, as one does that asks a person."""
    return any(
        isinstance(call, Tool)
        and call.outcome == "error"
        and call.seq <= wait.follows < (call.end or 0)
        for call in history.events_of(history.acts[wait.act])
    )
