"""Which agent each node is. Many graphs have a `model` and a `tools`, and are different agents."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from agtrace.adapters.frameworks.langchain_tools import running_tool
from agtrace.adapters.patching import patch
from agtrace.tracer.run import Run
from agtrace.tracer.scope import Scope

Method = Callable[..., Any]

_PREBUILT = ("langchain.agents.factory", "langgraph.prebuilt.chat_agent_executor")
_UNNAMED = "LangGraph"
_started: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""Graphs by the identity of their nodes, which is all that a loop has of them."""
_owners: WeakKeyDictionary[Run, dict[str, str | None]] = WeakKeyDictionary()
"""For each name of a node, the first graph to have it."""


def install(main: Any) -> None:
    @patch(main.Pregel, "_defaults")
    def _(original: Method) -> Method:
        def defaults(self: Any, *args: Any, **kwargs: Any) -> Any:
            _started[id(self.nodes)] = self
            return original(self, *args, **kwargs)

        return defaults


def agents_of(nodes: dict[str, Any], caller: Scope) -> dict[str, str]:
    """Return the agent of each node. A graph with no name goes by the tool or node that runs it."""
    graph: str | None = getattr(_started.get(id(nodes)), "name", _UNNAMED)
    if graph == _UNNAMED:
        graph = running_tool.get() if caller.call else caller.agent
    bodies = (getattr(node.bound, "func", None) for node in nodes.values())
    if graph and any(getattr(body, "__module__", None) in _PREBUILT for body in bodies):
        return dict.fromkeys(nodes, graph)
    owners = _owners.setdefault(caller.run, {})
    is_nested = graph and caller.agent
    return {
        name: f"{graph}.{name}" if owners.setdefault(name, graph) != graph and is_nested else name
        for name in nodes
    }
