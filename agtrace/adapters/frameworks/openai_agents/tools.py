"""Function tools. Only the body is an effect: error handlers and guardrails run in replay too."""

import functools
from collections.abc import Callable
from typing import Any

from agtrace.adapters.frameworks.common import call_tool_async
from agtrace.adapters.models.wire import json_or_text
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing

Method = Callable[..., Any]


def install() -> None:
    from agents import tool
    from agents.run_internal import tool_execution

    # Both are looked up here, so that a version without them gives a gap at once.
    invoker, _ = tool._FailureHandlingFunctionToolInvoker, tool.FunctionTool._is_agent_tool
    patch(invoker, "__call__")(_decorated)
    patch(tool_execution, "_invoke_function_tool_with_metadata")(_hand_made)


def _decorated(original: Method) -> Method:
    """Trace a tool that `function_tool` made."""

    async def call(self: Any, ctx: Any, input: str) -> Any:
        tool, body = getattr(self, "_function_tool", None), getattr(self, "_invoke_tool_impl", None)
        # An MCP call is recorded where it is sent, and an agent is never served.
        is_mcp = getattr(body, "__module__", "").startswith("agents.mcp")
        if tool and body and not (is_mcp or tool._is_agent_tool) and observing():
            function = getattr(tool, "__wrapped__", None)
            self = _twin(self, _invoke_tool_impl=_effect(tool.name, body, function))
        return await original(self, ctx, input)

    return call


def _hand_made(original: Method) -> Method:
    """Trace a `FunctionTool` whose `on_invoke_tool` is the user's own."""

    async def invoke(*, function_tool: Any, **kwargs: Any) -> Any:
        body = function_tool.on_invoke_tool
        if not hasattr(body, "__agents_bind_function_tool__") and observing():
            # The SDK reads the annotations to choose the kind of context that it passes.
            traced = functools.wraps(body)(_effect(function_tool.name, body, body))
            function_tool = _twin(function_tool, on_invoke_tool=traced)
        return await original(function_tool=function_tool, **kwargs)

    return invoke


def _effect(name: str, body: Method, function: Any) -> Method:
    async def traced(ctx: Any, input: str) -> Any:
        arguments = json_or_text(input or "{}")
        return await call_tool_async(
            name,
            arguments if isinstance(arguments, dict) else {"input": arguments},
            lambda: body(ctx, input),
            function=function,
            context={"context": ctx.context},
        )

    return traced


def _twin(instance: Any, **changes: Any) -> Any:
    """Return a changed copy for one call, so that the program's own object stays as it is."""
    twin = object.__new__(type(instance))
    vars(twin).update(vars(instance), **changes)
    return twin
