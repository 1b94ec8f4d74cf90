"""`deadlock`: agents wait on each other when the run ends or is killed."""

from collections.abc import Iterator

from agtrace.audit.detectors.coordination.acts import carried, lineage
from agtrace.audit.detectors.coordination.deadlock.circles import (
    circles,
    end,
    holders,
    holding,
    last_waits,
    unanswered,
)
from agtrace.audit.detectors.coordination.deadlock.standstill import standstill
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.finding import Exhibit, Finding, Severity
from agtrace.audit.history import History
from agtrace.events import Agent, Blocked, Call, Handoff

_THINGS = {"event": "an event", "join": "the end of a task or thread"}


def deadlocks(history: History) -> Iterator[Finding]:
    if not history.derived(last_waits):
        return
    judged = [(_told(circle), _judge_circle(history, circle)) for circle in circles(history)]
    if not any(severity for _, severity in judged) and history.info.status != "running":
        waits, severity = standstill(history)
        judged = [(waits, severity and _allowing_for_limits(history, waits, severity))]
    yield from (_explain(history, group, severity) for group, severity in judged if severity)


def _steps(circle: list[Blocked]) -> Iterator[tuple[Blocked, Blocked]]:
    return zip(circle, circle[1:] + circle[:1], strict=True)


def _told(circle: list[Blocked]) -> list[Blocked]:
    """Leave out an act's join of its own task: it waits for whatever that task waits for."""
    told = [w for w, then in _steps(circle) if then.strand not in w.awaits or then.act != w.act]
    return told or circle


def _judge_circle(history: History, circle: list[Blocked]) -> Severity | None:
    waits = _told(circle)
    first = min(circle, key=end)
    if first.ended == "woken" or any(wait.since > end(first) for wait in circle):
        return None
    is_assumed = any(
        holders(wait) and then.strand not in holding(history, wait) for wait, then in _steps(circle)
    )
    severity: Severity = "warning" if is_assumed else "error"
    if not all(holders(wait) or wait.awaits for wait in waits):  # a task may need no answer
        mail, asked = history.derived(Mail), _asked(history, waits)
        idle = not any(map(holders, waits)) and all(map(mail.deliveries, asked))
        idle = idle and all(wait.fed for wait in waits)
        return None if idle else _allowing_for_limits(history, waits, severity)
    if first.ended is None:
        return "warning" if any(wait.again for wait in waits) else severity
    return "warning" if _worked_on(history, first) else severity


def _worked_on(history: History, wait: Blocked) -> bool:
    """Say whether an act gave up a wait, did its work without, and ended well."""
    act = history.acts[wait.act]
    later = (event for event in history.events_of(act) if event.seq > wait.follows)
    return act.outcome == "ok" and any(isinstance(event, (Call, Handoff)) for event in later)


def _asked(history: History, waits: list[Blocked]) -> list[Handoff]:
    """Return the last open task that each of these agents sent to another of them."""
    owed, agents = history.derived(unanswered), {wait.agent for wait in waits}
    return [task for wait in waits for task in owed[wait.act][-1:] if task.to in agents]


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
    callers = [str(act.agent) for act in _callers_holding(history, waits[0])]
    *first, last = (exhibit.label for exhibit in exhibits)
    story = f"{', '.join(first)}, and {last}" if first else last
    gave_up = any(w.ended and history.acts[w.act].outcome in ("ok", "error") for w in waits)
    return Finding(
        kind="deadlock",
        severity=severity,
        agents=tuple(dict.fromkeys([*by_agent, *callers])),
        subject=" and ".join(sorted({wait.on for wait in waits})),
        message=f"{story}. {'Only giving up ended it' if gave_up else 'No wait ever ended'}.",
        witness=(*asked, *exhibits),
        location=waits[-1].location,
        why="Each waits for something that only another of them can give.",
        fix=_fix(waits),
    )


def _callers_holding(history: History, wait: Blocked) -> list[Agent]:
    """Return the holders that are callers, which cannot go on before the wait is over."""
    _, *callers = lineage(history, history.acts[wait.act])
    strand = history.acts[wait.act].strand
    return [act for act in callers if act.seq in holders(wait) and act.strand == strand]


def _fix(waits: list[Blocked]) -> str:
    if all(wait.full for wait in waits):
        return "Empty one queue while the other is filled, or let one of them grow."
    if any(wait.awaits and wait.holding for wait in waits):
        return "Give the jobs that others wait for a pool of their own."
    if not all(holders(wait) or wait.awaits for wait in waits):
        return "Let one of them send before it waits."
    if not any(map(holders, waits)):
        return "Let only one of them wait for the other's result."
    if len(waits) == 1 or any(wait.awaits for wait in waits):
        return "Let go of it before you call or wait for an agent that takes it again."
    return "Take the locks in the same order everywhere."


def _exhibit(history: History, wait: Blocked) -> Exhibit:
    thing = _THINGS.get(wait.on) or f"a {'full ' * wait.full}{wait.on}"
    if wait.awaits and wait.holding:
        thing = "a job for which its pool had no worker left"
    names = {
        f"{'another call of ' * (act.agent == wait.agent and act.seq != wait.act)}{act.agent}"
        for act in map(history.acts.get, holders(wait))
        if act
    }
    held = f" that {' and '.join(sorted(names))} held" if names else ""
    # A wait is no event, so it stands here as its act, at the line where it waited.
    event = Agent(seq=wait.act, agent=wait.agent, act=wait.act, location=wait.location)
    return Exhibit("waited", event, f"{wait.agent} waited on {thing}{held}")
