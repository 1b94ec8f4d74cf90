"""CrewAI's tools. A model's native call goes through `run`, and one that is parsed from text
through `invoke`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.base_tool import BaseTool, Tool
from crewai.tools.structured_tool import CrewStructuredTool

from agtrace.adapters.frameworks.common import call_tool, call_tool_async
from agtrace.adapters.patching import patch

Method = Callable[..., Any]


def install() -> None:
    for cls in (BaseTool, Tool):
        patch(cls, "run")(_run)
        patch(cls, "arun")(_run_async)
    patch(CrewStructuredTool, "invoke")(_run)
    patch(CrewStructuredTool, "ainvoke")(_run_async)


def _run(original: Method) -> Method:
    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        live = partial(original, self, *args, **kwargs)
        if _delegates(self):
            return live()
        with _counted(self, live) as body:
            arguments = _arguments(self, args, kwargs)
            return call_tool(self.name, arguments, body, function=_function(self))

    return run


def _run_async(original: Method) -> Method:
    async def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        live = partial(original, self, *args, **kwargs)
        if _delegates(self):
            return await live()
        with _counted(self, live) as body:
            arguments = _arguments(self, args, kwargs)
            return await call_tool_async(self.name, arguments, body, function=_function(self))

    return run


@contextmanager
def _counted(tool: Any, live: Method) -> Iterator[Method]:
    """Keep the count that limits a tool's use, even where a replay serves the tool."""
    served = True

    def body() -> Any:
        nonlocal served
        served = False
        return live()

    try:
        yield body
    finally:
        if served:
            tool._claim_usage() if isinstance(tool, BaseTool) else tool._increment_usage_count()


def _users_tool(tool: Any) -> Any:
    return getattr(tool, "_original_tool", None) or tool


def _delegates(tool: Any) -> bool:
    return isinstance(_users_tool(tool), BaseAgentTool)


def _function(tool: Any) -> Any:
    tool = _users_tool(tool)
    return getattr(tool, "func", None) or tool._run


def _arguments(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    if isinstance(tool, BaseTool):
        names = getattr(tool.args_schema, "model_fields", ())
        return dict(zip(names, args, strict=False)) | kwargs
    given = args[0] if args else kwargs.get("input")
    if not isinstance(given, dict):
        return {"input": given}
    # CrewAI adds the ids of the agent and the task, which it makes up anew in each process.
    return {name: value for name, value in given.items() if name != "security_context"}
