"""Workflows: each message that an executor handles is an act, handed over by whoever sent it."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import (
    AgentExecutor,
    AgentExecutorRequest,
    AgentExecutorResponse,
    AgentResponse,
    AgentResponseUpdate,
    Executor,
    WorkflowContext,
)

from agtrace.adapters.frameworks.agent_framework import state as states
from agtrace.adapters.frameworks.agent_framework.agents import acting
from agtrace.adapters.frameworks.agent_framework.contents import simplified
from agtrace.adapters.frameworks.common import failing, finish_turn
from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.adapters.frameworks.locations import (
    built_at,
    defined_at,
    remember_where_built,
)
from agtrace.adapters.frameworks.relay import Arrival, setting, take_over
from agtrace.adapters.frameworks.streams import top_level_stream
from agtrace.adapters.patching import patch
from agtrace.tracer.acts import Act
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.state.access import unwrap
from agtrace.tracer.state.payload import Payload
from agtrace.tracer.wrapping import arrive, within
from agtrace.values.unfold import STAND_INS

Method = Callable[..., Any]


@dataclass
class _Post:
    """Who sent the messages of one run of a workflow."""

    by_message: dict[tuple[str, int], tuple[Any, Scope]] = field(default_factory=dict)
    latest: dict[str, Scope] = field(default_factory=dict)
    gathered: dict[str, dict[str | None, Scope]] = field(default_factory=dict)
    """For each agent, who sent what it has been given and has not yet been run on."""

    def senders(self, sources: list[str], message: Any) -> dict[Scope, Any]:
        """Return who sent a message, each with its own part of it."""
        parts = [message, *message] if type(message) is list else [message]  # a fan-in's
        found: dict[Scope, Any] = {}
        for source in filter(self.latest.__contains__, sources):
            sent = [self.by_message.get((source, id(part))) for part in parts]
            known = {act: part for part, act in filter(None, sent)}
            found |= known or {self.latest[source]: message}
        return found


_posts: WeakKeyDictionary[Any, _Post] = WeakKeyDictionary()
_executing: ContextVar[Scope | None] = ContextVar("agtrace_agent_framework_act", default=None)


def install(module: Any) -> None:
    patch(module.Workflow, "_run_core")(_run_core)
    patch(Executor, "_find_handler")(_find_handler)
    patch(AgentExecutor, "_run_agent_and_emit")(_run_agent)
    patch_subclasses(AgentExecutor, "_run_agent_and_emit", _run_agent)
    patch(WorkflowContext, "send_message")(_send_message)
    patch(WorkflowContext, "yield_output")(_yield_output)
    remember_where_built(Executor)
    states.install()
    STAND_INS[AgentExecutorRequest] = lambda request: simplified(request.messages)
    STAND_INS[AgentExecutorResponse] = lambda sent: simplified(sent.full_conversation)


def _run_core(original: Method) -> Method:
    def run_core(self: Any, *args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        if kwargs.get("message") is not None:
            _posts.pop(self._runner.state, None)
        named = self.name != getattr(self, "_generated_name", None)
        return top_level_stream(self.name if named else "workflow", original(self, *args, **kwargs))

    return run_core


def _post(context: Any) -> _Post:
    return _posts.setdefault(context.state, _Post())


def _find_handler(original: Method) -> Method:
    def find_handler(self: Any, message: Any) -> Any:
        return partial(_handle, self, original(self, message))

    return find_handler


async def _handle(executor: Any, handler: Method, message: Any, context: Any) -> Any:
    outer, act, payload = observing(), None, None
    if outer is None:
        return await handler(message, context)
    with shield(outer):
        senders = _post(context).senders(context.source_executor_ids, message)
        if isinstance(executor, AgentExecutor):  # it picks what its agent gets to see
            gathered = _post(context).gathered.setdefault(executor.id, {})
            gathered |= {sender.agent: sender for sender in senders}
        elif senders or not _is_plumbing(executor):
            function = getattr(executor, "_original_func", handler)
            location = defined_at(function) or built_at(executor)
            act = await _begin(outer, executor.id, message, senders, context, location)
            if act and senders and type(message) is dict:
                payload = Payload(f"to act {act.seq}")
                message = payload.watch(message)
    try:
        return await _perform(act, handler(message, context), context)
    finally:
        if payload:
            payload.close()


def _is_plumbing(executor: Any) -> bool:
    """Say whether a builder added an executor, as it does to pass the input on."""
    kind = type(executor)
    return kind.__module__.startswith("agent_framework") and kind.__name__.startswith("_")


def _run_agent(original: Method) -> Method:
    async def run_agent_and_emit(self: Any, ctx: Any) -> Any:
        if acting.get() is self.agent:  # a subclass goes on to its base, or takes another turn
            return await original(self, ctx)
        act = None
        if outer := observing():
            with shield(outer):
                gathered = _post(ctx).gathered.pop(self.id, {})
                senders = dict.fromkeys(gathered.values(), self._cache)
                location = built_at(self) or built_at(self.agent)
                act = await _begin(outer, self.id, self._cache, senders, ctx, location)
        with setting(acting, self.agent if act else None):
            return await _perform(act, original(self, ctx), ctx)

    return run_agent_and_emit


async def _begin(
    outer: Scope, name: str, given: Any, sent: dict[Scope, Any], context: Any, location: str | None
) -> Act | None:
    await arrive()
    state = states.state_of(context.state)
    step = f"{state.enter(outer).name}:{state.supersteps}"
    arrival = Arrival(tuple(sent), "send", step, simplified(sent))
    act = take_over(outer, name, {"input": simplified(given)}, arrival, location)
    if act:
        state.watch_copies(act)
    return act


async def _perform(act: Act | None, body: Awaitable[Any], context: Any) -> Any:
    if act is None:
        return await body
    state = states.state_of(context.state)
    with failing(act), setting(_executing, act):
        result = await within(act, body)
    with shield(act):
        outcome = _outcome(context)
        state.conclude(act, outcome)
        finish_turn(act, outcome)
    return result


def _outcome(context: Any) -> Any:
    """Return what an executor sent and yielded. For an agent, that is its answer."""
    sent = context.get_sent_messages()
    if answers := [one.agent_response for one in sent if isinstance(one, AgentExecutorResponse)]:
        return answers[-1].text
    yielded = context.get_yielded_outputs()
    if yielded and all(type(one) in (AgentResponse, AgentResponseUpdate) for one in yielded):
        return "".join(one.text for one in yielded)
    items = simplified([*sent, *yielded])
    return items if len(items) > 1 else next(iter(items), None)


def _send_message(original: Method) -> Method:
    async def send_message(self: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
        message = unwrap(message)
        if (act := _executing.get()) and act.agent:
            with shield(act):
                post = _post(self)
                post.by_message[act.agent, id(message)] = message, act
                post.latest[act.agent] = act
        return await original(self, message, *args, **kwargs)

    return send_message


def _yield_output(original: Method) -> Method:
    async def yield_output(self: Any, output: Any) -> Any:
        return await original(self, unwrap(output))

    return yield_output
