"""`deadlock`: agents wait on each other when the run ends or is killed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from agtrace.audit.detectors.coordination.acts import carried, lineage
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.finding import Exhibit, Finding, Severity
from agtrace.audit.history import History
from agtrace.events import PART, Agent, Blocked, Call, Event, Handoff, Return

Waits = dict[int, Blocked]
"""The wait that each stuck act was in."""

_THINGS = {"event": "an event", "join": "the end of a task or thread"}


def deadlocks(history: History) -> Iterator[Finding]:
    stuck = [wait for wait in history.recording.stuck if wait.act in history.acts]
    # An act that joins a task of its own waits for whatever that task waits for.
    own = {(wait.act, wait.strand) for wait in stuck}
    stuck = [wait for wait in stuck if not any((wait.act, name) in own for name in wait.awaits)]
    waits = {wait.act: wait for wait in sorted(stuck, key=lambda wait: wait.since)}
    if not waits:
        return
    circles = [[waits[act] for act in cycle] for cycle in _cycles(_waits_for(history, waits))]
    judged = [(circle, _judge_circle(history, circle)) for circle in circles]
    if not any(severity for _, severity in judged) and history.info.status != "running":
        left = [wait for wait in waits.values() if wait.on != "join" and wait.ended != "woken"]
        latest = max((wait.since for wait in left), default=0)
        left = [wait for wait in left if _end(wait) >= latest]
        judged = [(left, _standstill(history, left))]
    yield from (_explain(history, group, severity) for group, severity in judged if severity)


def _waits_for(history: History, waits: Waits) -> dict[int, int]:
    """Return whom each stuck act needs: a holder, what it joins, or an act that owes it a reply."""
    held_up: dict[int | None, int] = {
        caller.seq: act for act in waits for caller in lineage(history, history.acts[act])
    }
    held_up |= {act: act for act in waits}
    by_strand = {wait.strand: act for act, wait in waits.items()}
    by_strand |= {history.acts[act].strand: act for act in waits}
    by_agent = {wait.agent: act for act, wait in waits.items() if wait.on != "join"}
    needs = {}
    for act, wait in waits.items():
        others: Iterable[int | None]
        if wait.on == "join":
            others = (by_strand.get(name) for name in wait.awaits)
        elif holders := _holders(wait):  # one that can go on will let go
            others = [held_up[each] for each in holders] if held_up.keys() >= {*holders} else ()
        else:
            others = (by_agent.get(task.to) for task in history.derived(_unanswered)[act])
        alone = (wait.on == "lock" and wait.ended is None) or _callers_holding(history, wait)
        if other := next((each for each in others if each and (each != act or alone)), None):
            needs[act] = other
    return needs


def _holders(wait: Blocked) -> tuple[int, ...]:
    return (wait.holder,) if wait.holder else wait.sharers


def _callers_holding(history: History, wait: Blocked) -> list[Agent]:
    """Return the holders that are callers, which cannot go on before the wait is over."""
    _, *callers = lineage(history, history.acts[wait.act])
    strand = history.acts[wait.act].strand
    return [act for act in callers if act.seq in _holders(wait) and act.strand == strand]


def _unanswered(history: History) -> dict[int | None, list[Handoff]]:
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


def _cycles(needs: dict[int, int]) -> Iterator[list[int]]:
    seen: set[int] = set()
    for start in needs:
        trail, act = [], start
        while act in needs and act not in seen:
            seen.add(act)
            trail.append(act)
            act = needs[act]
        if act in trail:
            yield trail[trail.index(act) :]


def _judge_circle(history: History, waits: list[Blocked]) -> Severity | None:
    first = min(waits, key=_end)
    if first.ended == "woken" or any(wait.since > _end(first) for wait in waits):
        return None
    if not all(_holders(wait) or wait.awaits for wait in waits):  # a task may need no answer
        mail, asked = history.derived(Mail), _asked(history, waits)
        idle = not any(map(_holders, waits)) and all(map(mail.deliveries, asked))
        idle = idle and all(wait.fed for wait in waits)
        return None if idle else _allowing_for_limits(history, waits, "error")
    if first.ended is None:
        return "warning" if any(wait.again for wait in waits) else "error"
    return "warning" if _worked_on(history, first) else "error"


def _worked_on(history: History, wait: Blocked) -> bool:
    """Say whether an act gave up a wait, did its work without, and ended well."""
    act = history.acts[wait.act]
    later = (event for event in history.events_of(act) if event.seq > wait.follows)
    return act.outcome == "ok" and any(isinstance(event, (Call, Handoff)) for event in later)


def _asked(history: History, waits: list[Blocked]) -> list[Handoff]:
    """Return the last open task that each of these agents sent to another of them."""
    owed, agents = history.derived(_unanswered), {wait.agent for wait in waits}
    return [task for wait in waits for task in owed[wait.act][-1:] if task.to in agents]


def _end(wait: Blocked) -> float:
    return wait.until or math.inf


def _standstill(history: History, waits: list[Blocked]) -> Severity | None:
    """Judge waits on queues, events and the like, which do not say whom they are for.

    Idle workers look the same, except that other agents get on with the run meanwhile, that they
    have already been given work, or that they all wait for the same thing.
    """
    things = set(map(_wanted, waits))
    if len({wait.agent for wait in waits}) < 2 or len(things) < 2:
        return None
    callers = {own.seq for w in waits for own in lineage(history, history.acts[w.act])}
    first, last = min(w.follows for w in waits), max(w.follows for w in waits)
    others = [act for act in history.of(Agent) if act.seq not in callers]
    if any(act.end is None for act in others):
        return None
    undisturbed = all(act.end and act.end <= first for act in others)
    never_woken = not any(wait.fed or wait.full for wait in waits) and not any(
        _was_woken(event) for w in waits for event in history.events_of(history.acts[w.act])
    )
    # What follows the first wait that was given up is the program's way out.
    cut = min(map(_end, waits))
    quiet = not any(_is_progress(event, last) and event.time < cut for event in history.events)
    if not quiet:
        return None
    is_missed = history.info.status != "ok" or _is_awaited(history, waits)
    jammed = all(wait.full for wait in waits) and not others
    if (undisturbed and never_woken) or jammed:
        sure = _is_awaited(history, waits) if jammed else is_missed or not others
        return _allowing_for_limits(history, waits, "error" if sure else "warning")
    return _allowing_for_limits(history, waits, "warning") if is_missed else None


def _is_awaited(history: History, waits: list[Blocked]) -> bool:
    """Say whether the program waited in vain for one of these to end, as for no idle worker."""
    awaited = {strand for join in history.recording.stuck for strand in join.awaits}
    return any(history.acts[wait.act].strand in awaited for wait in waits)


def _wanted(wait: Blocked) -> object:
    """Return what tells a wait from those of the agent's fellow workers."""
    if _holders(wait) or not wait.thing:
        return wait.act
    return wait.act // PART, wait.thing, wait.location if wait.on == "condition" else None


def _is_progress(event: Event, last: int) -> bool:
    """Say whether something went on after the last wait began, which might have ended it."""
    if isinstance(event, Call) and not isinstance(event, Agent) and event.agent is None:
        return event.seq > last or (event.end or math.inf) > last
    return event.seq > last and bool(event.agent) and not isinstance(event, Return)


def _was_woken(event: Event) -> bool:
    return bool(event.after) and not isinstance(event, (Agent, Return))


def _allowing_for_limits(
    history: History, waits: list[Blocked], severity: Severity
) -> Severity | None:
    """Lower a verdict where agents had time limits, and may have been meant to run into them."""
    if any(wait.ended and history.acts[wait.act].outcome == "error" for wait in waits):
        return severity
    if any(wait.again or _worked_on(history, wait) for wait in waits):  # it polls, or slept
        return None
    if any(wait.ended and history.acts[wait.act].outcome == "ok" for wait in waits):
        return "warning"
    if any(wait.timed for wait in waits):  # their time was not yet up
        return None if history.info.status == "ok" else "warning"
    return severity


def _explain(history: History, waits: list[Blocked], severity: Severity) -> Finding:
    by_agent = {str(wait.agent): wait for wait in waits}
    exhibits = [_exhibit(history, wait) for wait in by_agent.values()]
    asked = [
        Exhibit("sent", task, f"{task.agent} asked {task.to}", carried(task))
        for task in _asked(history, list(by_agent.values()))
    ]
    holders = [str(act.agent) for act in _callers_holding(history, waits[0])]
    *first, last = (exhibit.label for exhibit in exhibits)
    story = f"{', '.join(first)}, and {last}" if first else last
    gave_up = any(w.ended and history.acts[w.act].outcome in ("ok", "error") for w in waits)
    return Finding(
        kind="deadlock",
        severity=severity,
        agents=tuple(dict.fromkeys([*by_agent, *holders])),
        subject=" and ".join(sorted({wait.on for wait in waits})),
        message=f"{story}. {'Only giving up ended it' if gave_up else 'No wait ever ended'}.",
        witness=(*asked, *exhibits),
        location=waits[-1].location,
        why="Each waits for something that only another of them can give.",
        fix=_fix(waits),
    )


def _fix(waits: list[Blocked]) -> str:
    if all(wait.full for wait in waits):
        return "Empty one queue while the other is filled, or let one of them grow."
    if not all(_holders(wait) or wait.awaits for wait in waits):
        return "Let one of them send before it waits."
    if not any(map(_holders, waits)):
        return "Let only one of them wait for the other's result."
    if len(waits) == 1 or any(wait.awaits for wait in waits):
        return "Let go of it before you call or wait for an agent that takes it again."
    return "Take the locks in the same order everywhere."


def _exhibit(history: History, wait: Blocked) -> Exhibit:
    thing = _THINGS.get(wait.on) or f"a {'full ' * wait.full}{wait.on}"
    names = {
        f"{'another call of ' * (act.agent == wait.agent and act.seq != wait.act)}{act.agent}"
        for act in map(history.acts.get, _holders(wait))
        if act
    }
    held = f" that {' and '.join(sorted(names))} held" if names else ""
    # A wait is no event, so it stands here as its act, at the line where it waited.
    event = Agent(seq=wait.act, agent=wait.agent, act=wait.act, location=wait.location)
    return Exhibit("waited", event, f"{wait.agent} waited on {thing}{held}")
