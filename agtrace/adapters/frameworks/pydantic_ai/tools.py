"""Tools, at the toolset that really runs them: validation and approval run in replay too."""

from collections.abc import Callable
from typing import Any

from agtrace import usercode
from agtrace.adapters.frameworks.common import call_tool_async
from agtrace.adapters.frameworks.hooks import patch_subclasses

Method = Callable[..., Any]

_OUTWARD = ("pydantic_ai.toolsets.function", "pydantic_ai.mcp")
# The framework's own tools, such as the one that loads a capability, change the run itself.
_INWARD = ("pydantic_ai._", "pydantic_ai.toolsets.", "pydantic_ai.capabilities._")


def install(module: Any) -> None:
    toolsets = module.toolsets

    def runs_tools(cls: type) -> bool:
        # A class that builds on another toolset leaves the call to that one.
        bases = [base for base in cls.__mro__[1:] if "call_tool" in vars(base)]
        outward = cls.__module__ in _OUTWARD or usercode.is_users_module(cls.__module__)
        return outward and bases == [toolsets.AbstractToolset]

    patch_subclasses(toolsets.AbstractToolset, "call_tool", _call_tool, runs_tools)


def _call_tool(original: Method) -> Method:
    async def call_tool(self: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        def live() -> Any:
            return original(self, name, tool_args, ctx, tool)

        schema = getattr(getattr(tool, "call_func", None), "__self__", None)
        function = getattr(schema, "function", None)
        if str(getattr(function, "__module__", "")).startswith(_INWARD):
            return await live()
        context = {"deps": ctx.deps}
        return await call_tool_async(name, tool_args, live, function=function, context=context)

    return call_tool
