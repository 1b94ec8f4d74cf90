"""Traces as runs.

A call follows its caller's start, and each of its siblings that had ended before it began.
Siblings that overlap in time are concurrent.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from agtrace.adapters.foreign import Draft, ForeignRun
from agtrace.adapters.otel.span import NANOSECONDS, NEVER_ENDED, Span, first, first_text, quoted
from agtrace.adapters.otel.tree import Node, call_tree
from agtrace.events import Agent, Call, Event, Gap, Handoff, Model, Return, Status, Tool

GOAL = "agtrace.goal"
_TASKS = ("task", "input", "query", "question", "prompt")
_WIDEST_AFTER = 8


def trace_runs(spans: Iterable[Span], name: str | None = None) -> list[ForeignRun]:
    """Return a run for each trace with agent activity. `name` is for those that have none."""
    traces: dict[str, list[Span]] = {}
    for span in spans:
        traces.setdefault(span.trace, []).append(span)
    return [run for trace in traces.values() if (run := trace_run(trace, name))]


def trace_run(spans: list[Span], name: str | None) -> ForeignRun | None:
    roots = call_tree(spans)
    if not roots:
        return None
    calls = [root.event for root in roots if isinstance(root.event, Call)]
    top = min(spans, key=lambda span: (bool(span.parent), span.start, span.id))
    failed = top.error is not None or (calls and calls[-1].outcome == "error")
    cut_off = top.error == NEVER_ENDED or any(call.outcome is None for call in calls)
    status: Status = "crashed" if cut_off else "error" if failed else "ok"
    start, end = roots[0].start / NANOSECONDS, max(root.end for root in roots) / NANOSECONDS
    draft = _Timeline(roots).draft
    if any(isinstance(event, Model) and event.messages is None for event in draft.events):
        reason = "the spans lack what was sent to a model: content capture was off, or cut short"
        draft.add(Gap(reason=reason, time=end))
    name = first_text(top.attributes, "gen_ai.workflow.name") or name
    name = name or next((event.agent for event in draft.events if event.agent), top.name)
    goal = quoted(first(top.attributes, GOAL)) or _goal(draft.events)
    return draft.run("otel", name, goal, start, end, status, identity=top.trace)


def _goal(events: list[Event]) -> Any:
    """Return what the first agent was asked, or else the first model."""
    given = next((event.arguments for event in events if isinstance(event, Agent)), None) or {}
    messages = next((event.messages for event in events if isinstance(event, Model)), None) or ()
    asked = [message["content"] for message in messages if message["role"] == "user"]
    return first_text(given, *_TASKS) or (asked[-1] if asked else None)


@dataclass(slots=True)
class _Frame:
    """A call that has begun, or the run itself."""

    strand: str
    seq: int | None = None
    agent: str | None = None
    act: int | None = None
    tool: int | None = None
    lent: bool = False
    """True while a call inside it is using its strand."""
    ended: set[int] = field(default_factory=set)
    """The ends of the calls inside it, without those that another of them follows."""
    follows: tuple[int, ...] = ()


class _Timeline:
    """Turns a tree of calls into events, in order of time."""

    def __init__(self, roots: list[Node]) -> None:
        self.draft = Draft()
        self._frames: dict[Node | None, _Frame] = {None: _Frame("0")}
        self._transfers: dict[str, int] = {}
        for time, _, node, parent in sorted(_moments(roots), key=lambda moment: moment[:2]):
            step = self._end if node in self._frames else self._begin
            step(node, self._frames[parent], time / NANOSECONDS)

    def _begin(self, node: Node, outer: _Frame, time: float) -> None:
        event, follows = node.event, self._causes(outer)
        strand, after = outer.strand, follows
        if outer.lent:
            strand = f"0.{len(self._frames)}"
            after = follows or ((outer.seq,) if outer.seq else ())
        outer.lent = True
        place = {"strand": strand, "after": after, "time": time}
        place |= {"agent": outer.agent or event.agent, "act": outer.act, "call": outer.tool}
        if isinstance(event, Agent):
            event.parent, event.within = outer.act, outer.tool
            event.handoffs = self._handoffs(event, outer, place)
            place |= {"agent": event.agent, "call": None}
        for name, value in place.items():
            setattr(event, name, value)
        self.draft.add(event)
        tool = event.seq if isinstance(event, Tool) else event.call
        self._frames[node] = _Frame(
            strand, event.seq, event.agent, event.act, tool, follows=follows
        )
        if isinstance(event, Handoff):
            self._transfers[event.to] = event.seq

    def _handoffs(self, act: Agent, outer: _Frame, place: dict[str, Any]) -> tuple[int, ...]:
        name = act.agent or ""
        if name in self._transfers:
            return (self._transfers.pop(name),)
        if outer.agent in (None, name):
            return ()
        return (self.draft.add(Handoff(to=name, via="call", payload=act.arguments, **place)).seq,)

    def _end(self, node: Node, outer: _Frame, time: float) -> None:
        call, frame = node.event, self._frames[node]
        last = call.seq
        if isinstance(call, Call) and call.outcome is None:
            call.result = None  # it never ended
        elif isinstance(call, Call):
            ending = Return(of=call.seq, outcome=call.outcome or "ok", time=time)
            ending.result, ending.error = call.result, call.error
            ending.agent, ending.act, ending.call = frame.agent, frame.act, frame.tool
            ending.strand, ending.after = frame.strand, self._causes(frame)
            call.result = call.error = call.outcome = None  # a reader takes them from the Return
            last = self.draft.add(ending).seq
        outer.lent = outer.lent and frame.strand != outer.strand
        outer.ended.difference_update(frame.follows)
        outer.ended.add(last)

    def _causes(self, frame: _Frame) -> tuple[int, ...]:
        if len(frame.ended) > _WIDEST_AFTER:
            frame.ended = {self.draft.join(tuple(sorted(frame.ended)))}
        return tuple(sorted(frame.ended))


def _moments(roots: list[Node]) -> Iterator[tuple[int, int, Node, Node | None]]:
    """Yield each node's start and end, numbered depth first so that ties keep their order."""
    waiting: list[tuple[Node, Node | None, bool]] = [(root, None, True) for root in roots[::-1]]
    number = 0
    while waiting:
        node, parent, begins = waiting.pop()
        number += 1
        yield node.start if begins else node.end, number, node, parent
        if begins:
            waiting.append((node, parent, False))
            waiting += ((child, node, True) for child in reversed(node.children))
