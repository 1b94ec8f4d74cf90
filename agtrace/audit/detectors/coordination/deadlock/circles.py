"""Finds the waits that name each other: by a holder, a join or an unanswered task."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from agtrace.audit.detectors.coordination.acts import lineage
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.history import History
from agtrace.events import Blocked, Call, Handoff


class Need(NamedTuple):
    """The strands that one waits for."""

    strands: list[str]
    any_will_do: bool


def last_waits(history: History) -> dict[str, Blocked]:
    """Return the wait that each strand of an agent was stuck in, the oldest first."""
    stuck = (wait for wait in history.recording.stuck if wait.act in history.acts)
    last = {wait.strand: wait for wait in sorted(stuck, key=lambda wait: wait.since)}
    return dict(sorted(last.items(), key=lambda item: item[1].since))


def end(wait: Blocked) -> float:
    return wait.until or math.inf


def holders(wait: Blocked) -> tuple[int, ...]:
    return (wait.holder,) if wait.holder else wait.sharers


def holding(history: History, wait: Blocked) -> tuple[str, ...]:
    """Return the strands that hold what a wait is for. Older recordings name only their acts."""
    acts = map(history.acts.get, holders(wait))
    return wait.holding or tuple(act.strand if act else "" for act in acts)


def circles(history: History) -> Iterator[list[Blocked]]:
    """Yield each circle of waits. It is one of strands: an act's other tasks may be at work."""
    waits = history.derived(last_waits)
    needs = {strand: _need(history, wait) for strand, wait in waits.items()}
    stuck = tied(needs)
    seen: set[str] = set()
    for strand in needs:
        trail = []
        while strand in stuck and strand not in seen:
            seen.add(strand)
            trail.append(strand)
            strand = min(
                (each for each in needs[strand].strands if each in stuck), key=strand.__eq__
            )
        if strand in trail:
            yield [waits[each] for each in trail[trail.index(strand) :]]


def tied(needs: dict[str, Need]) -> set[str]:
    """Return those that are left once all who can go on have, and have freed whom they can."""
    lacking = {name: set(need.strands) for name, need in needs.items()}
    waiters = defaultdict(list)
    for name, wanted in lacking.items():
        for other in wanted:
            waiters[other].append(name)
    free = [name for name in {*needs, *waiters} if not lacking.get(name)]
    left = needs.keys() - free
    while free:
        for name in waiters[other := free.pop()]:
            lacking[name].discard(other)
            if name in left and (needs[name].any_will_do or not lacking[name]):
                left.remove(name)
                free.append(name)
    return left


def _need(history: History, wait: Blocked) -> Need:
    if held_by := holding(history, wait):
        if wait.on == "semaphore" and _may_be_handed_on(history, wait, held_by):
            return Need([], True)
        callees = history.derived(_stuck_callees)
        strands = [callees.get(strand, strand) for strand in held_by]
        is_own_callee = wait.strand in strands and wait.strand not in held_by
        return Need([] if is_own_callee and wait.ended else strands, True)
    if wait.on == "join":
        return Need(list(wait.awaits), False)
    by_agent = history.derived(_receiving)
    asked = (by_agent.get(task.to) for task in history.derived(unanswered)[wait.act])
    return Need([other.strand for other in asked if other and other.act != wait.act], False)


def _may_be_handed_on(history: History, wait: Blocked, held_by: tuple[str, ...]) -> bool:
    """Say whether permits were taken for other code to give back, as a token bucket's are."""
    takers = [history.acts[act] for act in wait.sharers if act in history.acts]
    return (
        ({*held_by} == {wait.strand} and {*wait.sharers} == {wait.act})
        or any(act.end and act.end <= wait.follows for act in takers)
        or not history.derived(_starters_of_open_work).isdisjoint(held_by)
    )


def _starters_of_open_work(history: History) -> set[str]:
    waiting = history.derived(last_waits)
    started = {
        call.strand
        for call in history.events
        if isinstance(call, Call) and call.outcome in (None, "cancelled")
    }
    return {strand.rpartition(".")[0] for strand in started - waiting.keys()}


def _stuck_callees(history: History) -> dict[str, str]:
    """Return a stuck callee for each strand that may be waiting for it unseen, in a library."""
    waits = history.derived(last_waits)
    return {
        caller.strand: strand
        for strand, wait in waits.items()
        for caller in lineage(history, history.acts[wait.act])
        if caller.strand not in waits and caller.seq != wait.act
    }


def _receiving(history: History) -> dict[str | None, Blocked]:
    waits = history.derived(last_waits).values()
    return {wait.agent: wait for wait in waits if wait.on != "join"}


def unanswered(history: History) -> dict[int | None, list[Handoff]]:
    """Return the tasks that each act sent, and whose receivers it has not heard from since."""
    mail = history.derived(Mail)
    waiting: dict[tuple[str | None, str | None], list[Handoff]] = defaultdict(list)
    for sent in mail.messages if history.info.status != "running" else ():
        if sent.type == "task":
            waiting[sent.agent, sent.to].append(sent)
        if mail.deliveries(sent):
            waiting.pop((sent.to, sent.agent), None)
    by_act: dict[int | None, list[Handoff]] = defaultdict(list)
    for task in chain.from_iterable(waiting.values()):
        by_act[task.act].append(task)
    return by_act
