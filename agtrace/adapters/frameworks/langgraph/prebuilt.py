"""Prebuilt agents. Each is a graph whose nodes, such as `model` and `tools`, are all one agent."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from agtrace.adapters.frameworks.langchain_tools import running_tool
from agtrace.adapters.patching import patch
from agtrace.tracer.scope import Scope

Method = Callable[..., Any]

_FACTORIES = ("langchain.agents.factory", "langgraph.prebuilt.chat_agent_executor")
_UNNAMED = "LangGraph"
_started: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""Graphs by the identity of their nodes, which is all that a loop has of them."""


def install(main: Any) -> None:
    @patch(main.Pregel, "_defaults")
    def _(original: Method) -> Method:
        def defaults(self: Any, *args: Any, **kwargs: Any) -> Any:
            _started[id(self.nodes)] = self
            return original(self, *args, **kwargs)

        return defaults


def agent_of(loop: Any, caller: Scope) -> str | None:
    """Return a prebuilt agent's name. One with none goes by the tool or the node that runs it."""
    bodies = (getattr(node.bound, "func", None) for node in loop.nodes.values())
    if not any(getattr(body, "__module__", None) in _FACTORIES for body in bodies):
        return None
    name: str = getattr(_started.get(id(loop.nodes)), "name", _UNNAMED)
    if name != _UNNAMED:
        return name
    return running_tool.get() if caller.call else caller.agent
