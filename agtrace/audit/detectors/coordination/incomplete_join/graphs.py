"""Joins in a framework's graph, where a node runs as soon as any edge reaches it."""

from collections.abc import Iterator
from itertools import islice

from agtrace.audit.detectors.coordination.acts import NEARBY
from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.wording import both, reading, who, writing
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.events import Agent, Handoff, Read, Write


def early_joins(history: History) -> Iterator[Finding]:
    """Yield the nodes that ran for a short branch, and again when a longer one came in."""
    previous: dict[str | None, Agent] = {}
    for act in history.of(Agent):
        first, previous[act.agent] = previous.get(act.agent), act
        if first is None or not act.step or not first.step or first.step == act.step:
            continue
        early = {sender.agent for sender in _senders(history, first)}
        for late in _senders(history, act):
            if early and late.agent not in early and _was_under_way(history, late, first):
                yield from islice(_missed(history, first, late), 1)


def _senders(history: History, act: Agent) -> list[Agent]:
    edges = (history.by_seq.get(seq) for seq in act.handoffs)
    return [sender for edge in edges if edge and (sender := history.act_of(edge)) and sender.step]


def _was_under_way(history: History, branch: Agent, join: Agent) -> bool:
    """Say whether a branch leads back to the join's own step, and not to the join itself."""
    acts = [branch]
    for act in islice(acts, NEARBY):
        if act.agent == join.agent:
            return False
        if act.step != join.step:
            acts += _senders(history, act)
    return any(act.step == join.step for act in acts[:NEARBY])


def _missed(history: History, join: Agent, late: Agent) -> Iterator[Finding]:
    for write in history.events_of(late):
        if not isinstance(write, Write) or is_progress_marker(history, write.key):
            continue
        read = next(history.derived(Ledger).reads.after((write.state, join.seq), write.path), None)
        if isinstance(read, Read):
            yield Finding(
                kind="incomplete-join",
                severity="warning",
                agents=both(join, late),
                subject=write.key,
                message=f"{who(join)} ran while the branch that ends in {who(late)} was "
                f"unfinished, read {write.key} without its part, and then ran again.",
                witness=(reading("used", read), writing("current", write)),
                location=read.location,
                why="Its first run works on part of the results, and its effects happen twice.",
                fix="Make it wait for every branch: in LangGraph, add_edge([a, b], join) or "
                "add_node(join, defer=True).",
            )


def idle_joins(history: History) -> Iterator[Finding]:
    """Yield the joins that some of their branches reached, and that never ran."""
    position = history.order.position
    last_run = {act.agent: position[act.seq] for act in history.of(Agent)}
    for edge in history.of(Handoff) if history.info.status == "ok" else ():
        if edge.type == "join" and edge.to not in last_run:
            yield Finding(
                kind="incomplete-join",
                severity="warning",
                agents=(edge.to, who(edge)),
                subject=edge.to,
                message=f"{who(edge)} reached the join {edge.to}, which waited for another branch "
                "and never ran.",
                witness=(Exhibit("sent", edge, f"{who(edge)} handed on to {edge.to}"),),
                location=edge.location,
                why="The run ended without an error, and without the work that follows the join.",
                fix="Start every branch that the join waits for, or wait only for those that run.",
            )
