"""LangChain tools. Only the body is an effect: validation and callbacks run in replay too."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agtrace.adapters.frameworks.locations import (
    defined_at,
)
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.patching import patch
from agtrace.tracer.effects import Effect, begin_tool
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.wrapping import arrive, perform, perform_async

Method = Callable[..., Any]

_PLUMBING = ("callbacks", "config", "run_manager")
_starting: ContextVar[Any] = ContextVar("agtrace_langchain_tool", default=None)
"""The tool that is being run, until its body begins. An async body often calls the sync one."""
running_tool: ContextVar[str | None] = ContextVar("agtrace_langchain_tool_name", default=None)


def install(base: Any) -> None:
    @patch(base.BaseTool, "run")
    def _(original: Method) -> Method:
        def run(self: Any, *args: Any, **kwargs: Any) -> Any:
            _hook(type(self), "_run", _body)
            token = _starting.set(self)
            try:
                return original(self, *args, **kwargs)
            finally:
                _starting.reset(token)

        return run

    @patch(base.BaseTool, "arun")
    def _(original: Method) -> Method:
        async def arun(self: Any, *args: Any, **kwargs: Any) -> Any:
            # LangChain reads the parameters of `_run` where `_arun` is not overridden.
            if type(self)._arun is base.BaseTool._arun:
                _hook(type(self), "_run", _body)
            else:
                _hook(type(self), "_arun", _async_body)
            before = _starting.get()
            _starting.set(self)
            try:
                return await original(self, *args, **kwargs)
            finally:
                _starting.set(before)

        return arun


def _hook(cls: type, name: str, make: Callable[[Method], Method]) -> None:
    if not hasattr(getattr(cls, name), "agtrace_hook"):
        vars(patch(cls, name)(make))["agtrace_hook"] = True


def _body(original: Method) -> Method:
    def body(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        live = functools.partial(original, self, *args, **kwargs)
        effect = _begin(self, args, kwargs)
        with setting(running_tool, self.name):
            return perform(effect, live) if effect else live()

    return body


def _async_body(original: Method) -> Method:
    async def body(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        live = functools.partial(original, self, *args, **kwargs)
        await arrive()
        effect = _begin(self, args, kwargs)
        with setting(running_tool, self.name):
            return await (perform_async(effect, live) if effect else live())

    return body


def _begin(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Effect | None:
    outer = observing()
    if outer is None or _starting.get() is not tool:
        return None
    _starting.set(None)
    with shield(outer):
        named = {name: value for name, value in kwargs.items() if name not in _PLUMBING}
        arguments = dict(zip(tool.args, args, strict=False)) if args else {}
        arguments |= tool._filter_injected_args(named)
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        return begin_tool(outer, tool.name, arguments, defined_at(function))
    return None
