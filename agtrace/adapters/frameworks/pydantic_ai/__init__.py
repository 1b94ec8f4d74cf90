"""Pydantic AI: each run of an agent is a turn. Every way to run one goes through `Agent.iter`."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from agtrace import usercode
from agtrace.adapters.frameworks.dicts import lend, lend_through
from agtrace.adapters.frameworks.hooks import leave_out, record_only
from agtrace.adapters.frameworks.locations import built_at, remember_where_built
from agtrace.adapters.frameworks.pydantic_ai import tools
from agtrace.adapters.frameworks.pydantic_ai.messages import conversation, messages_of
from agtrace.adapters.frameworks.pydantic_ai.names import name_of
from agtrace.adapters.frameworks.turns import turn
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.wrapping import arrive

Method = Callable[..., Any]


def install(module: Any) -> None:
    patch(module.Agent, "iter")(_iter)
    tools.install(module)
    remember_where_built(module.Agent)
    lend_through(module.RunContext, "deps")
    record_only(module.AgentRunResult, "output")
    record_only(module.Agent)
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
                yield run
            await _conclude(acting, run)

    return iterate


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
    if acting.act is None:
        return
    with shield(acting.act):
        if (result := run.result) is None:  # the program stopped iterating
            await arrive()
            acting.act.end("partial")
        else:
            said = messages_of(result.new_messages()[-2:])
            replies = [message for message in said if message["role"] == "assistant"]
            acting.result, acting.last_message = result.output, replies[-1] if replies else None
