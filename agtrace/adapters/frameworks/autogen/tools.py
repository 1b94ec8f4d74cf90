"""Tools, workbenches and code executors. Validation and formatting run in replay too."""

from collections.abc import Callable
from typing import Any

from agtrace.adapters.frameworks.common import begin_tool_call
from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.tracer.arguments import Definition
from agtrace.tracer.effects import Effect
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.wrapping import wrap

Method = Callable[..., Any]
Describe = Callable[..., tuple[str, dict[str, Any], Any] | None]
"""Given the arguments of a call, returns the tool's name, its arguments and the user's function."""


def install(tools: Any) -> None:
    from autogen_core.code_executor import CodeExecutor

    def runs_no_agent(cls: type) -> bool:
        return not any(base.__name__ == "TaskRunnerTool" for base in cls.__mro__)

    def runs_no_tools(cls: type) -> bool:
        return not issubclass(cls, tools.StaticWorkbench)

    patch_subclasses(tools.BaseTool, "run", _effect(_tool), runs_no_agent)
    patch_subclasses(tools.BaseStreamTool, "run_stream", _effect(_tool), runs_no_agent)
    patch_subclasses(tools.Workbench, "call_tool", _effect(_workbench), runs_no_tools)
    patch_subclasses(CodeExecutor, "execute_code_blocks", _effect(_code))


def _effect(describe: Describe) -> Callable[[Method], Method]:
    def make(original: Method) -> Method:
        definition = Definition(original)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope | None:
            outer = observing()
            if outer is None or (isinstance(outer, Effect) and outer.is_tool):
                return None  # an override calls its base class, or a tool its executor
            with shield(outer):
                if described := describe(*definition.bind(args, kwargs).values()):
                    name, arguments, function = described
                    return begin_tool_call(name, arguments, function or original)
            return None

        return wrap(original, lambda _: begin)  # type: ignore[no-any-return]

    return make


def _tool(tool: Any, args: Any, *_: Any) -> tuple[str, dict[str, Any], Any] | None:
    function = getattr(tool, "_func", None)
    if str(getattr(function, "__module__", "")).startswith("autogen_agentchat."):
        return None  # it only stands for a handoff
    return tool.name, dict(args), function


def _workbench(_: Any, name: str, arguments: Any = None, *rest: Any) -> tuple[str, Any, None]:
    return name, dict(arguments or {}), None


def _code(_: Any, blocks: Any, *rest: Any) -> tuple[str, dict[str, Any], None]:
    code = [{"language": block.language, "code": block.code} for block in blocks]
    return "execute_code", {"blocks": code}, None
