"""`deadlock`: agents wait on each other when the run ends or is killed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from agtrace.audit.detectors.coordination.acts import carried, lineage
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.finding import Exhibit, Finding, Severity
from agtrace.audit.history import History
from agtrace.events import PART, Agent, Blocked, Event, Handoff, Return

Waits = dict[int, Blocked]
"""The wait that each stuck act was in."""


def deadlocks(history: History) -> Iterator[Finding]:
    waits = {wait.act: wait for wait in history.recording.stuck if wait.act in history.by_seq}
    if not waits:
        return
    cycles = list(_cycles(_waits_for(history, waits)))
    for cycle in cycles:
        yield _explain(history, [waits[act] for act in cycle], "error")
    if (
        not cycles
        and history.info.status != "running"
        and (severity := _standstill(history, waits))
    ):
        yield _explain(history, list(waits.values()), severity)


def _waits_for(history: History, waits: Waits) -> dict[int, int]:
    """Return whom each stuck act needs: a lock's holder, or an act that owes it a reply."""
    held_up = {
        caller.seq: act for act in waits for caller in lineage(history, history.by_seq[act])
    } | {act: act for act in waits}
    by_agent = {wait.agent: act for act, wait in waits.items()}
    owed = history.derived(_unanswered)
    needs = {}
    for act, wait in waits.items():
        if wait.on == "lock":
            other = held_up.get(wait.holder or 0)
        else:
            other = next((by_agent[task.to] for task in owed[act] if task.to in by_agent), None)
        if other is not None and (other != act or wait.ended is None or _holds_up(history, wait)):
            needs[act] = other
    return needs


def _holds_up(history: History, wait: Blocked) -> bool:
    """Say whether the holder of a lock is a caller, which cannot go on before the wait is over."""
    holder = history.acts.get(wait.holder)
    return holder is not None and holder.seq != wait.act and holder.strand == wait.strand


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


def _standstill(history: History, waits: Waits) -> Severity | None:
    """Judge waits on queues and events, which do not say whom they are for.

    Idle workers look the same, except that other agents get on with the run meanwhile, that they
    have already been given work, or that they all wait for the same thing.
    """
    things = {(act // PART, (w.on != "lock" and w.thing) or act) for act, w in waits.items()}
    if len({wait.agent for wait in waits.values()}) < 2 or len(things) < 2:
        return None
    callers = {own.seq for act in waits for own in lineage(history, history.by_seq[act])}
    first = min(wait.follows for wait in waits.values())
    others = [act for act in history.of(Agent) if act.seq not in callers]
    if any(act.end is None for act in others):
        return None
    undisturbed = all(act.end and act.end <= first for act in others)
    last = max(wait.follows for wait in waits.values())
    never_woken = not any(wait.fed or wait.full for wait in waits.values()) and not any(
        _was_woken(event) for act in waits for event in history.events_of(_act(history, act))
    )
    quiet = not any(e.seq > last and e.agent and not isinstance(e, Return) for e in history.events)
    if undisturbed and never_woken and quiet:
        return "warning" if others and history.info.status == "ok" else "error"
    jammed = all(wait.full for wait in waits.values()) and not others
    return "warning" if quiet and (history.info.status != "ok" or jammed) else None


def _was_woken(event: Event) -> bool:
    return bool(event.after) and not isinstance(event, (Agent, Return))


def _act(history: History, seq: int) -> Agent:
    act = history.by_seq[seq]
    assert isinstance(act, Agent)
    return act


def _explain(history: History, waits: list[Blocked], severity: Severity) -> Finding:
    by_agent = {str(wait.agent): wait for wait in waits}
    exhibits = [_exhibit(history, wait) for wait in by_agent.values()]
    asked = [
        Exhibit("sent", task, f"{task.agent} asked {task.to}", carried(task))
        for wait in by_agent.values()
        for task in history.derived(_unanswered)[wait.act][-1:]
        if task.to in by_agent
    ]
    holders = [str(history.acts[w.holder].agent) for w in waits[:1] if _holds_up(history, w)]
    *first, last = (exhibit.label for exhibit in exhibits)
    story = f"{', '.join(first)}, and {last}" if first else last
    # One that gave up waiting and ended well may be meant to.
    recovered = any(_act(history, wait.act).outcome == "ok" and wait.ended for wait in waits)
    return Finding(
        kind="deadlock",
        severity="warning" if recovered else severity,
        agents=tuple(dict.fromkeys([*by_agent, *holders])),
        subject=" and ".join(sorted({wait.on for wait in waits})),
        message=f"{story}. {'They gave up in the end' if recovered else 'No wait ever ended'}.",
        witness=(*asked, *exhibits),
        location=waits[-1].location,
        why="Each waits for something that only another of them can give.",
        fix=_fix(waits),
    )


def _fix(waits: list[Blocked]) -> str:
    if all(wait.full for wait in waits):
        return "Empty one queue while the other is filled, or let one of them grow."
    if any(wait.on != "lock" for wait in waits):
        return "Let one of them send before it waits, and give each wait a time limit."
    if len(waits) == 1:
        return "Let go of the lock before a call that takes it again."
    return "Take the locks in the same order everywhere."


def _exhibit(history: History, wait: Blocked) -> Exhibit:
    holder = history.by_seq.get(wait.holder or 0)
    thing = {"lock": "a lock", "queue": f"a {'full ' * wait.full}queue", "event": "an event"}[
        wait.on
    ]
    another = holder and holder.agent == wait.agent and holder.seq != wait.act
    held = f" that {'another call of ' * bool(another)}{holder.agent} held" if holder else ""
    # A wait is no event, so it stands here as its act, at the line where it waited.
    event = Agent(seq=wait.act, agent=wait.agent, act=wait.act, location=wait.location)
    return Exhibit("waited", event, f"{wait.agent} waited on {thing}{held}")
