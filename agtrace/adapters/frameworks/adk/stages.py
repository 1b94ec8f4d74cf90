"""What ADK runs, nested as it runs it: an invocation, its containers, and their turns.

A container is no agent. It only decides whom each turn follows. Every stage has a strand of its
own, since the events of all branches pass through one channel, which would seem to order them.
"""

from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from google.adk.agents.loop_agent import LoopAgent
from google.adk.agents.parallel_agent import ParallelAgent
from google.adk.agents.sequential_agent import SequentialAgent
from google.adk.workflow import JoinNode, Workflow
from google.adk.workflow._parallel_worker import _ParallelWorker

from agtrace.adapters.frameworks.adk import locations
from agtrace.adapters.frameworks.adk.contents import input_of, simplified, text_of
from agtrace.adapters.frameworks.adk.state import SessionState, Visit, visiting
from agtrace.adapters.frameworks.common import fail_turn, finish_turn, on_strand
from agtrace.adapters.frameworks.relay import Arrival, new_step, setting, take_over
from agtrace.adapters.patching import shield
from agtrace.events import Decide
from agtrace.tracer.acts import Act
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.strands import Strand
from agtrace.tracer.wrapping import arrive, within

Events = AsyncGenerator[Any, None]

active: "ContextVar[Stage | None]" = ContextVar("agtrace_adk_stage", default=None)


class Stage:
    """Runs its children one after another."""

    def __init__(self, name: str, outer: Scope, strand: Strand, arrival: Arrival) -> None:
        self.name, self.outer, self.strand = name, outer, strand
        self.visit: Visit | None = None
        self.act: Act | None = None
        self.node_context: Any = None
        self.exits = arrival.senders
        """The turns that whatever comes after this stage follows."""
        self.transfer: str | None = None
        """The agent that this stage passed the conversation to."""
        self._arrival = arrival
        self._transfers: dict[str | None, tuple[Scope, ...]] = {}

    def admit(self, name: str) -> tuple[Arrival, Strand]:
        """Return how a child that starts now was reached, and the strand that it runs on."""
        strand = self.outer.strand().spawn("turn")
        if senders := self._transfers.pop(name, None):
            return Arrival(senders, "transfer"), strand
        return self._arrival, strand

    def release(self, child: "Stage") -> None:
        self.exits, self._arrival = child.exits, Arrival(child.exits, step=self._arrival.step)
        self._transfers[child.transfer] = child.exits

    def saw(self, event: Any) -> None:
        """Called with each event on its way out."""

    def end(self, error: BaseException | None) -> None:
        """Called once no more events will come."""

    async def follow(self, events: Events, parent: "Stage | None") -> Events:
        """Yield the events, with this stage active only while its own code runs."""
        error = None
        try:
            while True:
                try:
                    event = await self._perform(anext(events))
                except StopAsyncIteration:
                    break
                with shield(self.outer):
                    self.saw(event)
                    self.outer.strand().follow(self.strand.frontier())
                yield event
        except BaseException as raised:
            error = raised
            await self._perform(events.aclose())
            raise
        finally:
            with shield(self.outer):
                self.end(error)
                self.outer.strand().join(self.strand)
                if parent:
                    parent.release(self)
            error = None

    async def _perform(self, step: Awaitable[Any]) -> Any:
        with (
            setting(active, self),
            setting(visiting, self.visit),
            on_strand(self.outer, self.strand),
        ):
            if self.act is None:
                return await step
            event = await within(self.act, step)
            self.act.look()  # before the event carries off what was changed in place
            return event


class Invocation(Stage):
    """One call of a runner."""

    def __init__(self, runner: Any, outer: Scope) -> None:
        super().__init__(runner.app_name, outer, outer.strand().spawn("runner"), Arrival())
        self.strand.muted = 0  # a tool that runs an agent is never served
        # An agent used as a tool has a runner of its own, on a copy of its caller's session.
        is_tool = type(runner).__module__ == "google.adk.tools.agent_tool"
        self._caller = visiting.get() if is_tool else None

    def enter(self, context: Any) -> Visit:
        if self.visit is None:
            state = self._caller.state if self._caller else SessionState.of(context)
            self.visit = state.begin_visit(self.outer, context.session.state, bool(self._caller))
        return self.visit

    def saw(self, event: Any) -> None:
        if self.visit:
            self.visit.paused = True

    async def _perform(self, step: Awaitable[Any]) -> Any:
        if self.visit:
            self.visit.paused = False
        return await super()._perform(step)

    def end(self, error: BaseException | None) -> None:
        if self.visit and error is None:
            self.visit.conclude()


class Parallel(Stage):
    """Starts its children together."""

    def __init__(self, name: str, outer: Scope, strand: Strand, arrival: Arrival) -> None:
        super().__init__(name, outer, strand, replace(arrival, step=new_step(outer)))
        self._branches = strand.spawn("branch")

    def admit(self, name: str) -> tuple[Arrival, Strand]:
        return self._arrival, self._branches.spawn("turn")

    def release(self, child: Stage) -> None:
        finished = () if self.exits is self._arrival.senders else self.exits
        self.exits = (*finished, *child.exits)


class Graph(Stage):
    """A workflow. A node follows those that triggered it, not all that happen to have ended."""

    def __init__(self, name: str, outer: Scope, strand: Strand, arrival: Arrival) -> None:
        super().__init__(name, outer, strand, replace(arrival, step=new_step(outer)))
        self.joins: set[str] = set()
        self._branches = strand.spawn("branch")
        self._ended: dict[str, tuple[Scope, ...]] = {}
        self._triggers: dict[str, list[Arrival]] = defaultdict(list)
        self._steps: dict[str, str | None] = {}
        self._last: dict[Scope, None] = {}

    def trigger(self, source: str, targets: list[str]) -> None:
        senders = self._ended.get(source, ())
        step = new_step(self.outer) if len(targets) > 1 else self._steps.get(source)
        arrival = Arrival(senders, "send", step)
        for target in targets if source in self._ended else ():
            self._triggers[target].append(arrival)
        if not targets:
            self._last |= dict.fromkeys(senders)
            self.exits = tuple(self._last)

    def admit(self, name: str) -> tuple[Arrival, Strand]:
        waiting, strand = self._triggers[name], self._branches.spawn("turn")
        if senders := self._transfers.pop(name, None):
            arrival = Arrival(senders, "transfer")
        elif name in self.joins and waiting:
            arrival = Arrival(tuple(s for one in self._triggers.pop(name) for s in one.senders))
        elif waiting:
            arrival = waiting.pop(0)
        else:  # a first node, or one that is tried again
            arrival = self._arrival
        for earlier in (*arrival.senders, *self._ended.get(name, ())):
            strand.follow(earlier.home.frontier())
        self._steps[name] = arrival.step
        return arrival, strand

    def release(self, child: Stage) -> None:
        self._ended[child.name] = self._transfers[child.transfer] = child.exits


class Turn(Stage):
    """One run of an agent or a node. What it starts itself is a call, unless it transfers."""

    _answer: Any = None
    _route: Any = None

    async def begin(self, node: Any, given: Any) -> None:
        location = locations.of(node)
        with on_strand(self.outer, self.strand):
            await arrive()
            self.act = take_over(self.outer, self.name, {"input": given}, self._arrival, location)
        self._arrival = Arrival()
        if self.act and self.visit:
            self.exits = (self.act,)
            self.visit.open_turns[self.act] = self._end_if_answered
            self.act.run.unfinished[self] = self._end_if_answered
            if self.node_context:
                self.visit.authors[self.node_context.node_path] = self.act

    def admit(self, name: str) -> tuple[Arrival, Strand]:
        if name != self.transfer:
            return Arrival(), self.outer.strand().spawn("turn")
        self.end(None)  # ADK runs the receiver inside the sender, which never goes on
        return Arrival(self.exits, "transfer"), self.outer.strand().spawn("turn")

    def release(self, child: Stage) -> None:
        if child.name == self.transfer:
            self.exits, self.transfer = child.exits, child.transfer

    def saw(self, event: Any) -> None:
        if not (self.act and self.visit) or event.partial:
            return
        if self.visit.authors.get(event.id, self.act) is not self.act:
            return  # a child's
        self.visit.authors[event.id] = self.act
        self.transfer = event.actions.transfer_to_agent or self.transfer
        self._route = self._route if event.actions.route is None else event.actions.route
        if event.output is not None:
            self._answer = simplified(event.output)
        elif event.is_final_response() and (text := text_of(event.content)):
            self._answer = text

    def end(self, error: BaseException | None) -> None:
        act, context = self.act, self.node_context
        if act is None or act.ended or self.visit is None:
            return
        act.run.unfinished.pop(self, None)
        self.visit.open_turns.pop(act, None)
        if context and self._answer is None:
            self._answer = simplified(context.output)
        route = context.route if context and self._route is None else self._route
        with on_strand(act, self.strand):
            if route is not None:
                act.say(Decide(choice=snapshot(route), location=act.location))
            # Callers often stop reading events at the answer, and ADK does so at a transfer.
            done = self._answer is not None or self.transfer
            if error is None or (done and not isinstance(error, Exception)):
                finish_turn(act, self._answer)
            else:
                fail_turn(act, error)

    def _end_if_answered(self) -> None:
        if self._answer is not None:
            self.end(None)


_CONTAINERS: dict[Any, type[Stage]] = {
    SequentialAgent._run_async_impl: Stage,
    LoopAgent._run_async_impl: Stage,
    ParallelAgent._run_async_impl: Parallel,
    JoinNode._run_impl: Stage,
    _ParallelWorker._run_impl: Parallel,
    Workflow._run_impl: Graph,
}
"""By the method that runs it, since a subclass that overrides that is the user's own agent."""


async def invoke(runner: Any, events: Events) -> Events:
    """Yield the events of one call of a runner."""
    if outer := observing():
        with shield(outer):
            events = Invocation(runner, outer).follow(events, None)
    async with aclosing(events):
        async for event in events:
            yield event


async def run(
    node: Any, context: Any, events: Events, node_context: Any = None, node_input: Any = None
) -> Events:
    """Yield the events of an agent or a node."""
    parent, outer = active.get(), observing()
    # An agent that runs as a node goes on to run as an agent.
    begun = parent and parent.node_context and not node_context and parent.name == node.name
    if parent and outer and not begun:
        with shield(outer):
            stage = _stage(node, context, parent, outer)
            stage.node_context = node_context
            if isinstance(stage, Turn):
                await stage.begin(node, input_of(node, context, node_input))
            events = stage.follow(events, parent)
    async with aclosing(events):
        async for event in events:
            yield event


def _stage(node: Any, context: Any, parent: Stage, outer: Scope) -> Stage:
    visit = parent.enter(context) if isinstance(parent, Invocation) else parent.visit
    arrival, strand = parent.admit(node.name)
    while outer.ended and outer.outer:
        outer = outer.outer
    body = getattr(type(node), "_run_async_impl", type(node)._run_impl)
    stage = _CONTAINERS.get(body, Turn)(node.name, outer, strand, arrival)
    stage.visit = visit
    if isinstance(stage, Graph):
        stage.joins = {one.name for one in node.graph.nodes if one._requires_all_predecessors}
    return stage
