"""The OpenAI Agents SDK: an agent's turn lasts until it answers or hands the conversation on.

Its public hooks cannot make a turn current and miss what a handoff passes, so this hooks the steps.
"""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agtrace import usercode
from agtrace.adapters.frameworks.common import top_level
from agtrace.adapters.frameworks.dicts import lend_through
from agtrace.adapters.frameworks.hooks import leave_out, record_only
from agtrace.adapters.frameworks.locations import remember_where_built
from agtrace.adapters.frameworks.openai_agents import machine, tools
from agtrace.adapters.frameworks.openai_agents.relay import Relay
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing

Method = Callable[..., Any]

_relay: ContextVar[Relay | None] = ContextVar("agtrace_openai_agents_relay", default=None)


def install(run: Any) -> None:
    from agents.agent import Agent
    from agents.exceptions import RunErrorDetails
    from agents.run_internal import run_loop
    from agents.tracing.processors import BackendSpanExporter

    patch(run.AgentRunner, "run")(_whole_run)
    patch(run, "start_streaming")(_whole_run)
    patch(run, "run_single_turn")(_step)
    patch(run_loop, "run_single_turn_streamed")(_step)
    for module in (run, run_loop):
        patch(module, "resolve_interrupted_turn")(_step)
    tools.install()
    machine.install()
    remember_where_built(Agent)
    lend_through(run.RunContextWrapper, "context")
    for result in (run.RunResult, run.RunResultStreaming):
        record_only(result, "final_output")
    for machinery in (Agent, RunErrorDetails):
        record_only(machinery)
    leave_out(BackendSpanExporter, "_export_with_deadline")


def _whole_run(original: Method) -> Method:
    signature = inspect.signature(original)
    position = list(signature.parameters).index("starting_agent")

    async def run(*args: Any, **kwargs: Any) -> Any:
        agent = args[position] if len(args) > position else kwargs.get("starting_agent")
        with top_level(getattr(agent, "name", "agent")):
            scope = observing()
            if scope is None:
                return await original(*args, **kwargs)
            relay = Relay(scope, usercode.here())
            with setting(_relay, relay):
                return await relay.run(original(*args, **kwargs))

    return run


def _step(original: Method) -> Method:
    names = list(inspect.signature(original).parameters)
    if not {"bindings", "context_wrapper"} <= set(names):
        raise LookupError(f"{original.__name__} takes other arguments")

    async def step(*args: Any, **kwargs: Any) -> Any:
        relay = _relay.get()
        if relay is None:
            return await original(*args, **kwargs)
        given = dict(zip(names, args, strict=False)) | kwargs
        return await relay.step(given, lambda: original(*args, **kwargs))

    return step
