"""Joins over agents that one act called side by side."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from agtrace.audit.detectors.coordination.acts import NEARBY, actions, content, ending, given_to
from agtrace.audit.detectors.coordination.incomplete_join.merge import (
    admits_gap,
    failure,
    merged_without,
)
from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.values import fingerprint, is_number, parts
from agtrace.audit.finding import Finding, Severity
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.events import Agent, Event, Handoff, Tool, Write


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
    done = {act.seq for act in joined}
    left = [(call, act) for call, act in fan if act.seq not in done and act.strand != caller.strand]
    beside = [act for act in joined if act.strand != caller.strand] if left else []
    taken = [act for act in beside if act.result is not None or _answer(history, act, caller)]
    if not taken:
        return
    ledger = history.derived(Ledger)
    agents, traits = {act.agent for act in taken}, set().union(*map(_traits, taken))
    marks = [_marks([act.agent, act.arguments]) for act in taken[:NEARBY]]
    retried = {_input(act) for act in joined if act.strand == caller.strand}
    retried |= {fingerprint([act.agent, act.arguments]) for act in joined}
    for call, act in left:
        end = ends[act.seq]
        tries = {_input(act), fingerprint([act.agent, act.arguments])}
        if tries & retried or admits_gap(history, caller, taken[0], act):
            continue
        if end and act.outcome == "error":
            if not _is_singled_out(history, caller, act, end, marks):
                # The caller may have logged it, which cannot be seen.
                yield merged_without(merge, call, "had failed", "warning", failure(act, end))
            continue
        # With one result taken it may be a race for the first answer. An act that is unlike the
        # others may be work in the background, and one that never ends may be a service.
        if act.result is not None:
            is_due = act.agent in agents or not traits.isdisjoint(_traits(act))
        elif act.error and act.outcome == "cancelled":
            is_due = act.agent in agents
        elif (write := _answer(history, act, caller)) and ledger.is_earlier(merge, write):
            is_due = act.agent in agents or ("code", act.location) in traits
        else:
            continue
        severity: Severity = "error" if len(taken) > 1 and is_due else "warning"
        yield merged_without(merge, call, "was still unanswered", severity)


def _answer(history: History, act: Agent, caller: Agent) -> Write | None:
    """Return the first write of an act to a key that its caller read once the act had begun."""
    reads = history.derived(Ledger).reads
    for write in islice(history.events_of(act), 4 * NEARBY):
        if not isinstance(write, Write) or is_progress_marker(history, write.key):
            continue
        if next(reads.after((write.state, caller.seq), write.path, act), None):
            return write
    return None


def _is_singled_out(
    history: History, caller: Agent, failed: Agent, end: Event, others: list[set[object]]
) -> bool:
    """Say whether a caller went on to list a failed task, or hand it on, apart from the others."""
    given, theirs = _marks([failed.agent, failed.arguments]), set().union(*others)
    own, foreign = given - theirs, theirs - given
    for deed in actions(history, caller, end):
        if isinstance(deed, (Handoff, Tool)):
            groups = [content(deed)]
        else:
            groups = [part for path, part in parts(content(deed)) if path and type(part) is list]
        if any(marks & own and not marks & foreign for marks in map(_marks, groups)):
            return True
    return False


def _marks(value: object) -> set[object]:
    return {part for _, part in parts(value) if isinstance(part, str) or is_number(part)}


def _traits(act: Agent) -> set[object]:
    """Return what an act can have in common with the others of a fan-out."""
    code = {("code", act.location)} if act.location else set()
    return {*code, _input(act), *map(fingerprint, given_to(act)[:1])}


def _input(act: Agent) -> str:
    return fingerprint(act.arguments)
