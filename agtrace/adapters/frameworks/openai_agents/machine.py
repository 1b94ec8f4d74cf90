"""Tools that act on the machine: shells, patches, the computer and free-form tools.

The SDK calls these handlers in the middle of long functions, and checks that a tool's handler stays
the same object. So only the code that runs them is given a traced one.
"""

import inspect
from collections.abc import Callable
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any

from agtrace.adapters.frameworks.common import call_tool_async
from agtrace.adapters.frameworks.hooks import intercept
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing

Method = Callable[..., Any]

_EDITS = ("create_file", "update_file", "delete_file")


def install() -> None:
    from agents import tool
    from agents.run_internal import tool_actions

    for cls, field, trace in (
        (tool.ShellTool, "executor", _shell),
        (tool.LocalShellTool, "executor", _shell),
        (tool.ApplyPatchTool, "editor", _editor),
        (tool.CustomTool, "on_invoke_tool", _custom),
    ):
        intercept(cls, field, partial(_for_runner, trace))
    action: Any = tool_actions.ComputerAction
    patch(action, "_execute_action_and_capture")(_computer)
    action._execute_action_and_capture = staticmethod(action._execute_action_and_capture)


def _for_runner(trace: Method, tool: Any, handler: Any, frame: FrameType) -> Any:
    runs_it = frame.f_globals.get("__name__") == "agents.run_internal.tool_actions"
    return trace(tool.name, handler) if handler is not None and runs_it and observing() else handler


async def _call(name: str, arguments: Any, ctx: Any, handler: Method, *args: Any) -> Any:
    async def live() -> Any:
        result = handler(*args)
        return await result if inspect.isawaitable(result) else result

    context = {"context": getattr(ctx, "context", None)}
    return await call_tool_async(name, arguments, live, function=handler, context=context)


def _shell(name: str, executor: Method) -> Method:
    def execute(request: Any) -> Any:
        action = request.data.action
        command = getattr(action, "commands", None) or getattr(action, "command", None)
        return _call(name, {"command": command}, request.ctx_wrapper, executor, request)

    return execute


def _editor(name: str, editor: Any) -> Any:
    def edit(method: str, operation: Any) -> Any:
        arguments = {"type": operation.type, "path": operation.path, "diff": operation.diff}
        return _call(name, arguments, operation.ctx_wrapper, getattr(editor, method), operation)

    return SimpleNamespace(**{method: partial(edit, method) for method in _EDITS})


def _custom(name: str, invoke: Method) -> Method:
    return lambda ctx, input: _call(name, {"input": input}, ctx, invoke, ctx, input)


def _computer(original: Method) -> Method:
    async def act(computer: Any, tool_call: Any) -> Any:
        arguments = tool_call.model_dump(include={"action", "actions"}, exclude_none=True)
        return await call_tool_async("computer", arguments, lambda: original(computer, tool_call))

    return act
