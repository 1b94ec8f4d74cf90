"""Puts the events of whatever ADK runs through the right kind of stage."""

from typing import Any

from google.adk.agents.loop_agent import LoopAgent
from google.adk.agents.parallel_agent import ParallelAgent
from google.adk.agents.sequential_agent import SequentialAgent
from google.adk.workflow import JoinNode, Workflow
from google.adk.workflow._parallel_worker import _ParallelWorker

from agtrace.adapters.frameworks.adk.containers import Graph, Parallel
from agtrace.adapters.frameworks.adk.contents import input_of
from agtrace.adapters.frameworks.adk.stages import Invocation, Stage, Turn, active
from agtrace.adapters.frameworks.streams import Events, Followed, Outermost, top_level_stream
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, shield

_CONTAINERS: dict[Any, type[Stage]] = {
    SequentialAgent._run_async_impl: Stage,
    LoopAgent._run_async_impl: Stage,
    ParallelAgent._run_async_impl: Parallel,
    JoinNode._run_impl: Stage,
    _ParallelWorker._run_impl: Parallel,
    Workflow._run_impl: Graph,
}
"""By the method that runs it, since a subclass that overrides that is the user's own agent."""


def invoke(runner: Any, events: Events) -> Events:
    """Return the events of one call of a runner."""

    async def begin() -> Stage | None:
        if outer := observing():
            with shield(outer):
                return Invocation(runner, outer)
        return None

    return top_level_stream(runner.app_name, Outermost(events, begin))


def run(
    node: Any, context: Any, events: Events, node_context: Any = None, node_input: Any = None
) -> Events:
    """Return the events of an agent or a node."""

    async def begin() -> Stage | None:
        parent, outer = active.get(), observing()
        if parent is None or outer is None:
            return None
        if parent.node_context and not node_context and parent.name == node.name:
            return None  # an agent that runs as a node goes on to run as an agent
        with shield(outer):
            stage = _stage(node, context, parent, outer)
            stage.node_context = node_context
            if isinstance(stage, Turn):
                await stage.begin(node, input_of(node, context, node_input))
            return stage
        return None

    return Followed(events, begin)


def _stage(node: Any, context: Any, parent: Stage, outer: Scope) -> Stage:
    visit = parent.enter(context) if isinstance(parent, Invocation) else parent.visit
    arrival, strand = parent.admit(node.name)
    while outer.ended and outer.outer:
        outer = outer.outer
    body = getattr(type(node), "_run_async_impl", type(node)._run_impl)
    stage = _CONTAINERS.get(body, Turn)(node.name, outer, strand, arrival)
    stage.parent, stage.visit = parent, visit
    if isinstance(stage, Graph) and node.graph:
        stage.lay_out(node.graph)
    return stage
