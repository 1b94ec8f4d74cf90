"""What the framework adapters share: turns, transfers, tool calls and the user's context object.

Nothing here raises into the program: a fault becomes a gap, and the call goes on untraced.
"""

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

from msgspec import Raw

from agtrace import usercode
from agtrace.adapters.frameworks import answers
from agtrace.adapters.frameworks.context import hold_context, watch_context
from agtrace.adapters.frameworks.locations import defined_at
from agtrace.events import Agent, Handoff
from agtrace.tracer import launch
from agtrace.tracer.acts import Act, hand_over_results, prepare_act, start_act
from agtrace.tracer.arguments import reference
from agtrace.tracer.effects import Effect, begin_tool
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, current, shield
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.trace import begin_run
from agtrace.tracer.wrapping import arrive, perform, perform_async
from agtrace.values.classes import class_name
from agtrace.values.encode import encode, to_tree
from agtrace.values.tags import tagged
from agtrace.values.unfold import Verbatim

T = TypeVar("T")


def begin_turn(
    outer: Scope,
    name: str,
    arguments: Mapping[str, Any],
    *,
    location: str | None = None,
    handoffs: Iterable[Handoff | None] = (),
    step: str | None = None,
    context: Mapping[str, Any] | None = None,
) -> Act | None:
    """Start one turn of an agent. The caller makes it current, and ends it.

    Args:
        arguments: Its input as plain data, which must be the same in a replay.
        handoffs: What `hand_over` returned for it. With none, a turn inside another is a call.
        step: Equal for turns that the framework started together.
        context: The user's own objects that the agent's tools are given, by name.
    """
    with shield(outer):
        event = Agent(agent=name, location=location, step=step)
        event.states = {
            key: state
            for key, obj in (context or {}).items()
            if (state := watch_context(outer, key, obj))
        }
        act = prepare_act(outer, event)
        stored = {key: Raw(encode(value)) for key, value in arguments.items()}
        event.arguments = stored | {key: reference(state) for key, state in event.states.items()}
        event.handoffs = tuple(handoff.seq for handoff in handoffs if handoff)
        if not event.handoffs:
            if outer.agent not in (None, name):
                call = Handoff(to=name, via="call", payload=stored)
                call.location = usercode.here() or outer.location
                event.handoffs = (outer.emit(call),)
            event.handoffs += tuple(hand_over_results(act, dict(arguments), stored)) or tuple(
                answers.hand_over_answers(act, arguments.get("input"))
            )
        return start_act(act, event)
    return None


def finish_turn(act: Scope, result: Any, last_message: answers.Message | None = None) -> None:
    """End a turn with its answer. A later `input` that holds the answer is then a handoff."""
    if not act.ended:
        act.finish(result)
        with shield(act):
            answers.remember(act, result, last_message)


def fail_turn(act: Scope, error: BaseException) -> None:
    """End a turn with an error. Of a library's, only the text is kept: it drags the run along."""
    if isinstance(error, Exception) and not usercode.is_users_module(type(error).__module__):
        with shield(act):
            about = {"class": class_name(type(error)), "args": [], "fields": {}}
            act.end("error", error=Verbatim(tagged("exception", to_tree(str(error)), **about)))
    act.fail(error)


@contextmanager
def failing(act: Scope | None) -> Iterator[None]:
    """End a turn with whatever error leaves a block."""
    try:
        yield
    except BaseException as error:
        if act:
            fail_turn(act, error)
        raise


def hand_over(
    sender: Scope,
    to: str,
    payload: Any,
    *,
    via: Literal["transfer", "send", "edge"] = "transfer",
    location: str | None = None,
) -> Handoff | None:
    """Record that work passes on, with what the receiver really gets. The sender may have ended."""
    with shield(sender):
        event = Handoff(to=to, via=via, payload=snapshot(payload))
        event.location = location or sender.location
        strand = sender.strand()
        strand.follow({sender.home.name: sender.seq})
        sender.emit(event, strand)
        return event
    return None


def call_tool(
    name: str,
    arguments: Mapping[str, Any],
    live: Callable[[], T],
    *,
    function: Any = None,
    context: Mapping[str, Any] | None = None,
) -> T:
    """Run a tool's body as an effect of the current turn. Replay serves it instead.

    A tool whose body runs an agent is not served, so that the agent runs again.

    Args:
        function: The user's function, whose definition is the tool's location.
        context: As given to `begin_turn`.
    """
    effect = begin_tool_call(name, arguments, function, context)
    return perform(effect, live) if effect else live()


async def call_tool_async(
    name: str,
    arguments: Mapping[str, Any],
    live: Callable[[], Awaitable[T]],
    *,
    function: Any = None,
    context: Mapping[str, Any] | None = None,
) -> T:
    """Like `call_tool`, for a body that is awaited."""
    await arrive()
    effect = begin_tool_call(name, arguments, function, context)
    return await (perform_async(effect, live) if effect else live())


def begin_tool_call(
    name: str,
    arguments: Mapping[str, Any],
    function: Any = None,
    context: Mapping[str, Any] | None = None,
) -> Effect | None:
    """Start what `call_tool` runs, for a body of another kind. Returns None if nothing records."""
    outer = observing()
    if outer is None:
        return None
    with shield(outer):
        effect = begin_tool(outer, name, dict(arguments), defined_at(function), called_here=False)
        with shield(effect):
            for key, obj in (context or {}).items():
                hold_context(effect, key, obj)
        return effect
    return None


def begin_split_run(name: str) -> Scope | None:
    """Under `agtrace run --split`, open the run of a top-level call. The caller ends it."""
    if not os.environ.get(launch.SPLIT_VARIABLE) or current.get() is not None:
        return None
    return begin_run(name, lambda opened: None)


def end_split_run(run: Scope | None, error: BaseException | None) -> None:
    if run:
        run.finish(None) if error is None else run.fail(error)


@contextmanager
def top_level(name: str) -> Iterator[None]:
    """Mark a call into a framework, which `agtrace run --split` records as a run of its own."""
    run = begin_split_run(name)
    if run is None:
        yield
        return
    current.set(run)
    try:
        yield
    except BaseException as error:
        run.fail(error)
        raise
    else:
        run.finish(None)
    finally:
        current.set(None)
