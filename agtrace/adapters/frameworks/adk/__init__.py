"""Google ADK: agents and workflow nodes are acts on the state of their session.

Its plugins belong to one runner and see neither reads nor commits, so this hooks the classes.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from google.adk.agents.base_agent import BaseAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.workflow import BaseNode
from google.adk.workflow._graph import Graph

from agtrace.adapters.frameworks.adk import containers, locations, running, sessions, tools
from agtrace.adapters.frameworks.adk.stages import active
from agtrace.adapters.frameworks.relay import aside
from agtrace.adapters.frameworks.streams import Events
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield


def install(runners: Any) -> None:
    patch(runners.Runner, "run_async")(_run_invocation)
    patch(runners.Runner, "run_live")(_run_live)
    patch(BaseAgent, "run_async")(_run_agent)
    patch(BaseNode, "run")(_run_node)
    patch(Graph, "get_next_pending_nodes")(_next_nodes)
    patch(InvocationContext, "_enqueue_event")(_enqueue)
    locations.install()
    sessions.install()
    tools.install()


def _run_invocation(original: Callable[..., Events]) -> Callable[..., Events]:
    def run_async(self: Any, *args: Any, **kwargs: Any) -> Events:
        return running.invoke(self, original(self, *args, **kwargs))

    return run_async


def _run_live(original: Callable[..., Events]) -> Callable[..., Events]:
    def run_live(self: Any, *args: Any, **kwargs: Any) -> Events:
        if scope := observing():
            scope.gap("ADK's live sessions cannot be traced")
        return original(self, *args, **kwargs)

    return run_live


def _run_agent(original: Callable[..., Events]) -> Callable[..., Events]:
    def run_async(self: Any, parent_context: Any) -> Events:
        return running.run(self, parent_context, original(self, parent_context))

    return run_async


def _run_node(original: Callable[..., Events]) -> Callable[..., Events]:
    def run(self: Any, *, ctx: Any, node_input: Any) -> Events:
        events = original(self, ctx=ctx, node_input=node_input)
        return running.run(self, ctx._invocation_context, events, ctx, node_input)

    return run


def _next_nodes(original: Callable[..., list[str]]) -> Callable[..., list[str]]:
    def get_next_pending_nodes(self: Any, node_name: str, routes_to_match: Any) -> list[str]:
        targets = original(self, node_name, routes_to_match)
        if isinstance(stage := active.get(), containers.Graph) and (scope := observing()):
            with shield(scope):
                stage.trigger(node_name, targets)
        return targets

    return get_next_pending_nodes


def _enqueue(original: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
    async def enqueue_event(self: Any, event: Any) -> None:
        with aside():
            await original(self, event)

    return enqueue_event
