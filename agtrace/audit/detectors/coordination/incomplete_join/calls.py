"""Joins over agents that one act called side by side."""

from collections import defaultdict
from collections.abc import Iterator

from agtrace.audit.detectors.coordination.acts import ending
from agtrace.audit.detectors.coordination.incomplete_join.merge import (
    admits_gap,
    failure,
    merged_without,
)
from agtrace.audit.detectors.coordination.values import fingerprint
from agtrace.audit.finding import Finding, Severity
from agtrace.audit.history import History
from agtrace.events import Agent, Event, Handoff


def open_calls(history: History) -> Iterator[Finding]:
    fans: dict[int, list[tuple[Handoff, Agent]]] = defaultdict(list)
    for act in history.of(Agent):
        call = history.by_seq.get(act.handoffs[0]) if act.handoffs else None
        if isinstance(call, Handoff) and call.via == "call" and act.parent and not act.within:
            fans[act.parent].append((call, act))
    for seq, fan in fans.items():
        caller = history.by_seq.get(seq)
        if (
            isinstance(caller, Agent)
            and caller.outcome == "ok"
            and (end := ending(history, caller))
        ):
            yield from _judge(history, caller, end, fan)


def _judge(
    history: History, caller: Agent, merge: Event, fan: list[tuple[Handoff, Agent]]
) -> Iterator[Finding]:
    ends = {act.seq: ending(history, act) for _, act in fan}
    joined = [
        act
        for _, act in fan
        if act.outcome == "ok" and (end := ends[act.seq]) and history.order.before(end, merge)
    ]
    taken = [act for act in joined if act.result is not None and act.strand != caller.strand]
    done = {act.seq for act in joined}
    left = [(call, act) for call, act in fan if act.seq not in done and act.strand != caller.strand]
    if not taken or not left:
        return
    retried = {fingerprint(act.arguments) for act in joined if act.strand == caller.strand}
    retried |= {fingerprint([act.agent, act.arguments]) for act in joined}
    for call, act in left:
        end = ends[act.seq]
        tries = {fingerprint(act.arguments), fingerprint([act.agent, act.arguments])}
        if tries & retried or admits_gap(history, caller, taken[0], act):
            continue
        if end and act.outcome == "error":
            # The caller may have logged it, which cannot be seen.
            yield merged_without(merge, call, "had failed", "warning", failure(act, end))
        elif act.result is not None or (act.error and act.outcome == "cancelled"):
            # With one result taken it may be a race for the first answer, and an act that never
            # ends may be a service.
            sure = len(taken) > 1 and (act.result is not None or act.agent == taken[0].agent)
            severity: Severity = "error" if sure else "warning"
            yield merged_without(merge, call, "was still unanswered", severity)
