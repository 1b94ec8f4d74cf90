"""What ADK runs, nested as it runs it: an invocation, its containers, and their turns.

A container is no agent. It only decides whom each turn follows. Every stage has a strand of its
own, since the events of all branches pass through one channel, which would seem to order them.
"""

from collections.abc import Awaitable
from contextvars import ContextVar
from typing import Any

from agtrace.adapters.frameworks.adk import locations
from agtrace.adapters.frameworks.adk.contents import simplified, text_of
from agtrace.adapters.frameworks.adk.state import SessionState, Visit, visiting
from agtrace.adapters.frameworks.common import (
    fail_turn,
    finish_turn,
)
from agtrace.adapters.frameworks.relay import Arrival, setting, take_over
from agtrace.adapters.runtime.jobs import on_strand
from agtrace.events import Decide
from agtrace.tracer.acts import Act
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.strands import Strand
from agtrace.tracer.wrapping import arrive, within

active: "ContextVar[Stage | None]" = ContextVar("agtrace_adk_stage", default=None)


class Stage:
    """Runs its children one after another."""

    def __init__(self, name: str, outer: Scope, strand: Strand, arrival: Arrival) -> None:
        self.name, self.outer, self.strand = name, outer, strand
        self.parent: Stage | None = None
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

    async def perform(self, step: Awaitable[Any]) -> Any:
        """Await a step of this stage's own code. In between, the stage is not active."""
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

    def saw(self, event: Any) -> None:
        with shield(self.outer):
            self._note(event)
            self.outer.strand().follow(self.strand.frontier())

    def end(self, error: BaseException | None) -> None:
        with shield(self.outer):
            self._conclude(error)
            self.outer.strand().join(self.strand)
            if self.parent:
                self.parent.release(self)

    def _note(self, event: Any) -> None:
        """Called with each event on its way out."""

    def _conclude(self, error: BaseException | None) -> None:
        """Called once no more events will come."""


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

    def _conclude(self, error: BaseException | None) -> None:
        if self.visit and error is None:
            self.visit.conclude()
        # A caller that stops at the answer goes on long before ADK has closed the turn.
        for act, end_if_answered in list(self.visit.open_turns.items()) if self.visit else ():
            end_if_answered()
            self.strand.follow(act.home.frontier())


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
        self._conclude(None)  # ADK runs the receiver inside the sender, which never goes on
        return Arrival(self.exits, "transfer"), self.outer.strand().spawn("turn")

    def release(self, child: Stage) -> None:
        if child.name == self.transfer:
            self.exits, self.transfer = child.exits, child.transfer

    def _note(self, event: Any) -> None:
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

    def _conclude(self, error: BaseException | None) -> None:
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
            self._conclude(None)
