"""Agents written directly on AutoGen Core: each message that one handles is an act."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agtrace.adapters.frameworks.common import begin_turn, failing, finish_turn
from agtrace.adapters.frameworks.locations import defined_at
from agtrace.adapters.frameworks.relay import Arrival, setting, take_over
from agtrace.adapters.patching import patch
from agtrace.tracer.acts import Act
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.wrapping import arrive, within

Method = Callable[..., Any]

_sender: ContextVar[Scope | None] = ContextVar("agtrace_autogen_sender", default=None)


def install(runtime: Any) -> None:
    from autogen_core import BaseAgent

    for envelope in (runtime.SendMessageEnvelope, runtime.PublishMessageEnvelope):
        patch(envelope, "__init__")(_address)
    for name in ("_process_send", "_process_publish"):
        patch(runtime.SingleThreadedAgentRuntime, name)(_deliver)
    patch(BaseAgent, "on_message")(_on_message)


def _address(original: Method) -> Method:
    def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self._agtrace_sender = observing()

    return initialise


def _deliver(original: Method) -> Method:
    async def process(self: Any, envelope: Any) -> None:
        with setting(_sender, getattr(envelope, "_agtrace_sender", None)):
            await original(self, envelope)

    return process


def _on_message(original: Method) -> Method:
    async def on_message(self: Any, message: Any, ctx: Any) -> Any:
        act, outer = None, observing()
        if outer and (handler := _handler(self, message)):
            await arrive()
            with shield(outer):
                act = _begin(outer, self.id.type, message, ctx.is_rpc, defined_at(handler))
        if act is None:
            return await original(self, message, ctx)
        with failing(act):
            result = await within(act, original(self, message, ctx))
        finish_turn(act, result)
        return result

    return on_message


def _handler(agent: Any, message: Any) -> Any:
    """Return the user's function for a message. A team's own agents only pass messages on."""
    if any(base.__module__.startswith("autogen_agentchat.") for base in type(agent).__mro__):
        return None
    if routes := getattr(agent, "_handlers", None):
        return next(iter(routes.get(type(message), ())), None)
    return getattr(agent, "_closure", agent.on_message_impl)


def _begin(outer: Scope, name: str, message: Any, is_call: bool, at: str | None) -> Act | None:
    sender, given = _sender.get(), {"input": message}
    if sender is None or sender.agent is None or sender.run is not outer.run:
        return begin_turn(outer, name, given, location=at)
    if is_call:
        return begin_turn(sender, name, given, location=at)
    return take_over(outer, name, given, Arrival((sender,), "send"), at)
