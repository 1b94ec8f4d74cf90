"""Pydantic AI: each run of an agent is a turn. Every way to run one goes through `Agent.iter`."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

from agtrace import usercode
from agtrace.adapters.frameworks.common import finish_turn
from agtrace.adapters.frameworks.dicts import lend, lend_through
from agtrace.adapters.frameworks.hooks import leave_out, record_only
from agtrace.adapters.frameworks.locations import built_at, remember_where_built
from agtrace.adapters.frameworks.pydantic_ai import tools
from agtrace.adapters.frameworks.pydantic_ai.messages import conversation, messages_of
from agtrace.adapters.frameworks.pydantic_ai.names import name_of
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.frameworks.turns import turn
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.wrapping import arrive

Method = Callable[..., Any]

_running: ContextVar[tuple[turn, Any] | None] = ContextVar("agtrace_pydantic_ai", default=None)


def install(module: Any) -> None:
    patch(module.Agent, "iter")(_iter)
    tools.install(module)
    remember_where_built(module.Agent)
    lend_through(module.RunContext, "deps")
    record_only(module.AgentRunResult, "output")
    record_only(module.Agent)
    if bridges := sys.modules.get("pydantic_ai._sync_stream"):
        patch(bridges.SyncStreamBridge, "call")(_call_from_sync_code)
    if version_check := sys.modules.get("pydantic_ai._version_check"):
        leave_out(version_check, "_check_for_updates")


def _iter(original: Method) -> Method:
    # To name an agent after its variable, Pydantic AI looks past frames whose `self` is that agent.
    @asynccontextmanager
    async def iterate(self: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        acting = _turn(self, args, kwargs)
        if acting is None:
            async with original(self, *args, **kwargs) as run:
                yield run
            return
        async with acting:
            async with original(self, *args, **kwargs) as run:
                with setting(_running, (acting, run)):
                    yield run
            await _conclude(acting, run)

    return iterate


def _call_from_sync_code(original: Method) -> Method:
    """End the turn of `run_stream_sync` with its stream. Only the collector leaves its block."""

    def call(self: Any, *args: Any) -> Any:
        result = original(self, *args)
        acting, run = self._run_context.get(_running) or (None, None)
        if run and acting and acting.act and not acting.act.ended:
            with shield(acting.act):
                if getattr(self.stream, "is_complete", False) and run.result is not None:
                    acting.act.strand().follow(acting.act.home.frontier())
                    finish_turn(acting.act, run.result.output, _last_reply(run.result))
        return result

    return call


def _turn(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> turn | None:
    scope = observing()
    if scope is None:
        return None
    with shield(scope):
        prompt = args[0] if args else kwargs.get("user_prompt")
        saved = kwargs.get("conversation")
        history = saved.messages if saved else kwargs.get("message_history")
        return turn(
            name_of(agent),
            conversation(history, prompt),
            context={"deps": lend(scope, "deps", agent._get_deps(kwargs.get("deps")))},
            location=built_at(agent) or usercode.here(),
        )
    return None


async def _conclude(acting: turn, run: Any) -> None:
    if acting.act is None or acting.act.ended:
        return
    with shield(acting.act):
        if (result := run.result) is None:  # the program stopped iterating
            await arrive()
            acting.act.end("partial")
        else:
            acting.result, acting.last_message = result.output, _last_reply(result)


def _last_reply(result: Any) -> dict[str, Any] | None:
    said = reversed(messages_of(result.new_messages()[-2:]))
    return next((message for message in said if message["role"] == "assistant"), None)
