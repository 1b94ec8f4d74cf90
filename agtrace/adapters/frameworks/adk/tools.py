"""ADK's tools. Besides its result, a tool can write to the state and steer the run."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from google.adk.artifacts.in_memory_artifact_service import InMemoryArtifactService
from google.adk.flows.llm_flows.tools import _caller
from google.adk.tools._node_tool import NodeTool
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.function_tool import FunctionTool

from agtrace.adapters.frameworks.adk.state import served_delta
from agtrace.adapters.frameworks.common import call_tool_async
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.patching import patch
from agtrace.tracer.effects import draw
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield

Method = Callable[..., Awaitable[Any]]

_STEERING_TOOLS = ("google.adk.tools.transfer_to_agent_tool", "google.adk.tools.exit_loop_tool")
_BY_CALL_ID = ("requested_auth_configs", "requested_tool_confirmations")


def install() -> None:
    patch(FunctionTool, "_invoke_callable")(_invoke_function)
    patch(_caller, "_call_tool_async")(_call_other)


def _invoke_function(original: Method) -> Method:
    """Only the function is an effect: checking and confirming its arguments runs in replay too."""

    async def invoke_callable(self: Any, target: Any, args_to_call: dict[str, Any]) -> Any:
        live = partial(original, self, target, args_to_call)
        if target is not self.func or getattr(target, "__module__", None) in _STEERING_TOOLS:
            return await live()
        arguments = dict(args_to_call)
        context = arguments.pop(self._context_param_name, None)
        return await _call(self.name, arguments, live, target, context)

    return invoke_callable


def _call_other(original: Method) -> Method:
    async def call_tool_async(tool: Any, args: dict[str, Any], tool_context: Any) -> Any:
        live = partial(original, tool, args, tool_context)
        if isinstance(tool, FunctionTool | AgentTool | NodeTool):
            return await live()
        return await _call(tool.name, args, live, tool.run_async, tool_context)

    return call_tool_async


async def _call(
    name: str, arguments: dict[str, Any], live: Method, function: Any, context: Any
) -> Any:
    scope = observing()
    if scope is None or context is None:
        return await call_tool_async(name, arguments, live, function=function)
    with setting(served_delta, context.actions.state_delta):
        result = await call_tool_async(name, arguments, live, function=function)
    with shield(scope):
        await _keep_actions(context)
    return result


async def _keep_actions(context: Any) -> None:
    """Record how a tool steered the run, as by `escalate`. In replay, steer it so again."""
    actions, live = context.actions, context.session.state
    taken = {name: value for name, value in actions if value not in (None, {})}
    for name in taken.keys() & _BY_CALL_ID:  # ADK may make up the id
        taken[name] = list(taken[name].values())
    # What went through the state has been recorded as writes.
    delta = taken.pop("state_delta", {})
    if bypassing := {key: value for key, value in delta.items() if live.get(key) is not value}:
        taken["state_delta"] = bypassing
    if isinstance(context._invocation_context.artifact_service, InMemoryArtifactService):
        for name, version in actions.artifact_delta.items():
            taken.setdefault("artifacts", {})[name] = await context.load_artifact(name, version)
    recorded = draw("adk.actions", lambda: taken)
    for name, value in recorded.items() if recorded is not taken else ():
        if name == "state_delta":
            actions.state_delta.update(value)
        elif name == "artifacts":
            for file, artifact in value.items():
                await context.save_artifact(file, artifact)
        else:
            by_id = name in _BY_CALL_ID
            setattr(actions, name, {context.function_call_id: value[0]} if by_id else value)
