"""One run of one node: an act that reads a snapshot and proposes writes."""

import dataclasses
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary, finalize

from langgraph.errors import GraphBubbleUp
from langgraph.pregel.protocol import PregelProtocol
from langgraph.types import Command, Send

from agtrace.adapters.frameworks.langgraph.writes import updates
from agtrace.adapters.frameworks.snapshots import Committed, Snapshot
from agtrace.adapters.runtime.jobs import on_strand
from agtrace.events import Agent, Contract, Decide, Discard, Handoff, Propose
from agtrace.tracer import schemas
from agtrace.tracer.acts import Act, prepare_act, start_act
from agtrace.tracer.arguments import Definition, reference
from agtrace.tracer.scope import Scope, current, shield
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.state.access import ABSENT, unwrap
from agtrace.tracer.state.code import line_naming
from agtrace.tracer.state.payload import Payload
from agtrace.tracer.strands import Strand, current_unit
from agtrace.tracer.wrapping import within
from agtrace.values.encode import encode

planned: "WeakValueDictionary[int, Node]" = WeakValueDictionary()
"""The nodes of the steps in progress, by the identity of their task."""
active: "ContextVar[Node | None]" = ContextVar("agtrace_langgraph_node", default=None)


class _Source(NamedTuple):
    """Where a node or a router is written. It holds no function, which would keep a graph alive."""

    location: str | None
    code: CodeType | None


_definitions: dict[int, _Source] = {}


class Node:
    """Records a task from its input to the commit of its step."""

    def __init__(
        self,
        outer: Scope,
        task: Any,
        versions: Committed | None = None,
        strand: Strand | None = None,
        step: str | None = None,
    ) -> None:
        self.task, self.name = task, str(task.name)
        self.strand = strand or outer.strand()
        self.handoffs: list[Handoff] = []
        self.on_finish: Callable[[Node], None] | None = None
        self.given_state = self.returns_keys = False
        """An `@entrypoint` or a `@task` takes and returns plain values."""
        self.returns_whole = False
        """In a `StateGraph(dict)`, what a node returns is the next state."""
        self.proposals: dict[str, tuple[int, str | None]] = {}
        self._outer, self._versions, self._step = outer, versions, step
        self._act: Act | None = None
        self._body = getattr(task.proc, "steps", [task.proc])[0]
        self._definition = _definition(self._body)
        self._state: Snapshot | None = None
        self._payload: Payload | None = None
        self._output: Any = None
        self._updates: dict[str, Any] = {}
        self._given = updates(task.input)
        self._routers = [router for writer in task.writers if (router := _router(writer))]
        self._routed: list[Snapshot] = []
        self._finished = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Put the calling thread or task on this node's strand."""
        outer_node, caller = active.get(), self._outer.run.strands.get(current_unit())
        active.set(self)
        try:
            with on_strand(self._outer, self.strand):
                yield
        finally:
            active.set(outer_node)
            if caller and (self._versions is None or not self._finished):  # no commit will join it
                caller.join(self.strand)

    def perform(self, run: Callable[[Any], Any]) -> Any:
        task = self._begin()
        token = current.set(self._act or current.get())
        try:
            return self._finish(run(task))
        except BaseException as error:
            self._fail(error)
            raise
        finally:
            current.reset(token)

    async def perform_async(self, run: Callable[[Any], Awaitable[Any]]) -> Any:
        task = self._begin()
        try:
            return self._finish(await (within(self._act, run(task)) if self._act else run(task)))
        except BaseException as error:
            self._fail(error)
            raise

    def owns(self, runnable: Any) -> bool:
        """Say whether a runnable takes this node's output, or is one of its routers."""
        writers = self.task.writers
        return bool(self._act and writers) and (
            runnable is writers[0] or any(runnable is router for router in self._routers)
        )

    def entering(self, runnable: Any, given: Any) -> Any:
        """Return the input to give one of this node's own runnables."""
        assert self._act
        with shield(self._act):
            if runnable is self.task.writers[0]:
                return self._returned(unwrap(given))
            if self._versions:
                self._routed.append(Snapshot(self._versions, self._updates.keys()))
                return self._routed[-1].watch(given)
        return given

    def left(self, runnable: Any, result: Any) -> Any:
        assert self._act
        if runnable is self.task.writers[0]:
            return result
        with shield(self._act):
            choices = result if isinstance(result, list | tuple) else [result]
            for choice in choices:
                if isinstance(choice, Send):
                    choice.arg = (
                        self._routed[-1].hand_on(choice.arg) if self._routed else choice.arg
                    )
            for routed in self._routed:
                routed.let_go(self._act)
            names = [choice.node if isinstance(choice, Send) else choice for choice in choices]
            router = _definition(runnable)
            event = Decide(choice=snapshot(names if choices is result else names[0]))
            event.location = router.location if router else None
            self._act.say(event)
        return result

    def feeds_subgraph(self, values: dict[str, Any]) -> None:
        """Record that a subgraph which is this node took these keys from the state."""
        if self._state and self._act and self._is_subgraph:
            self._state.read_keys(self._act, {k: v for k, v in self._given.items() if k in values})

    def passes_on(self, key: str, committed: Any) -> bool:
        """Say whether the node only gave back what it was given, as `return state` does."""
        return (
            self._is_echo(key)
            and encode(self._given[key]) == encode(committed)
            and self._returned_all()
        )

    def keys_set(self) -> list[str]:
        """Return the keys that the node returned, or changed in place."""
        return list(self.proposals | (self._state.changed if self._state else {}))

    def author(self) -> Scope:
        """Return the scope that this node's writes belong to. A cached node has no act."""
        if self._act:
            return self._act
        scope = Scope(self._outer.run, self.strand, self._outer)
        scope.agent = self.name
        return scope

    def conclude(
        self, values: dict[str, Any], channels: Collection[str], written: Collection[str]
    ) -> None:
        """After the commit, record what was dropped, and what the routers read of the rest."""
        act, versions = self._act, self._versions
        if not act or not versions:
            return
        routed = {key for router in self._routed for key in router.keys_read()}
        for key, (seq, location) in self.proposals.items():
            # A subgraph returns its private keys too, and a router can use any key.
            if key not in channels and key not in routed and not self._is_subgraph:
                event = Discard(**versions.about((key,)), proposal=seq, reason="unknown-key")
                event.value, event.location = snapshot(self._updates[key]), location
                act.emit(event, self.strand)
        if self._state:
            self._state.conclude(act, self.strand, values, channels, {*written, *self.proposals})
        for router in self._routed:
            router.emit_postponed(act, self.strand)

    @property
    def _is_subgraph(self) -> bool:
        return isinstance(self._body, PregelProtocol)

    def _begin(self) -> Any:
        """Start the act, and return the task to run: the same, but with its input watched."""
        with shield(self._outer):
            event = Agent(agent=self.name, step=self._step)
            event.location = self._definition.location if self._definition else None
            event.handoffs = tuple(handoff.seq for handoff in self.handoffs)
            act, given = prepare_act(self._outer, event), self.task.input
            if self._versions and self.name == self._outer.agent:
                # A contract under this name is about the caller's state, and not this graph's.
                event.contract, act.schemas = Contract(), None
            if self._versions and self.given_state:
                self._state = Snapshot(self._versions)
                event.states = {"state": self._versions.name}
                event.arguments = {"state": reference(self._versions.name)}
            else:
                event.arguments = {"input": snapshot(given)}
            self._act = start_act(act, event)
            if self._is_subgraph:
                return self.task
            if self._state:
                given = self._state.watch(given, act)
            elif self.handoffs and self.handoffs[0].id:
                schemas.check_payload(act, act.seq, given)
                self._payload = Payload(str(self.handoffs[0].id))
                given = self._payload.watch(given)
            return dataclasses.replace(self.task, input=given)
        return self.task

    def _finish(self, result: Any) -> Any:
        self._stop_watching()
        if act := self._act:
            with shield(act):
                if self.on_finish:
                    self.on_finish(self)
            # No writer of its own takes the result of a `@task`.
            act.finish(self._output if self._versions else result)
            self._finished = True
        return result

    def _fail(self, error: BaseException) -> None:
        if self._act and isinstance(error, GraphBubbleUp):  # an interrupt, or a parent's command
            self._act.end("partial")
        elif self._act:
            self._act.fail(error)
        self._stop_watching()

    def _returned(self, output: Any) -> Any:
        assert self._act
        if self._state:
            self._state.let_go(self._act)
        self._act.settle()
        self._stop_watching()
        self._output, self._updates = output, updates(output) if self.returns_keys else {}
        if isinstance(output, Command) and output.graph:  # which has a task's random id by now
            self._output = dataclasses.replace(output, graph=Command.PARENT)
        for key, value in self._updates.items():
            if self._versions and not (self._is_echo(key) and self._returned_all()):
                event = Propose(**self._versions.about((key,)), value=snapshot(value))
                event.location = self._line_of(key)
                self.proposals[key] = self._act.emit(event), event.location
                if model := self._act.schemas and self._act.schemas.state:
                    schemas.check_write(self._act, model, event.seq, self._updates, key)
        return output

    def _returned_all(self) -> bool:
        whole = len(self._given) > 1 and self._given.keys() <= self._updates.keys()
        return whole or self.returns_whole or self._is_subgraph

    def _is_echo(self, key: str) -> bool:
        changed = self._state is not None and key in self._state.changed
        same = key in self._given and self._updates.get(key, ABSENT) is self._given[key]
        return same and not changed

    def _stop_watching(self) -> None:
        for watcher in (self._state, self._payload):
            if watcher:
                watcher.close()

    def _line_of(self, key: str) -> str | None:
        if self._state and key in self._state.changed:
            return self._state.changed[key].location
        definition = self._definition
        if not definition or not definition.location or not definition.code:
            return None
        return f"{definition.code.co_filename}:{line_naming(definition.code, key)}"


def _definition(runnable: Any) -> _Source | None:
    function = getattr(runnable, "func", None) or getattr(runnable, "afunc", None)
    if not callable(function):
        return None
    if id(runnable) not in _definitions:
        finalize(runnable, _definitions.pop, id(runnable), None).atexit = False
        definition = Definition(function)
        _definitions[id(runnable)] = _Source(definition.location, definition.code)
    return _definitions[id(runnable)]


def _router(writer: Any) -> Any:
    """Return the user's routing function, if this writer is a conditional edge."""
    branch = getattr(getattr(writer, "func", None), "__self__", None)
    return getattr(branch, "path", None) if type(branch).__name__ == "BranchSpec" else None
