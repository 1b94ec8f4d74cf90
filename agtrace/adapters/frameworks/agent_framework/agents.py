"""An agent's runs, whole or streamed, with their tools and their session's state."""

import inspect
import weakref
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import AgentSession, BaseAgent, FunctionTool, ResponseStream

from agtrace.adapters.frameworks.agent_framework.contents import simplified
from agtrace.adapters.frameworks.common import (
    begin_split_run,
    begin_turn,
    call_tool_async,
    end_split_run,
    fail_turn,
    finish_turn,
)
from agtrace.adapters.frameworks.locations import (
    built_at,
    remember_where_built,
)
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.frameworks.stores import Store, report_attribute
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.state.place import places
from agtrace.tracer.wrapping import arrive, within

Method = Callable[..., Any]

acting: ContextVar[Any] = ContextVar("agtrace_agent_framework_agent", default=None)
"""The agent whose act has begun already, as it has in an executor or in an outer layer."""

_streams: "WeakKeyDictionary[Any, _Turn]" = WeakKeyDictionary()
_sessions: "WeakKeyDictionary[Any, SessionState]" = WeakKeyDictionary()


def install(module: Any) -> None:
    for cls in (module.RawAgent, module.Agent):
        patch(cls, "run")(_run)
    for name in ("__anext__", "close"):
        patch(ResponseStream, name)(partial(_pull, name == "close"))
    patch(ResponseStream, "__await__")(_prepare)
    patch(FunctionTool, "_invoke_function")(_invoke)
    report_attribute(AgentSession, "state")
    remember_where_built(BaseAgent)


class SessionState(Store):
    """What the user's tools and context providers keep in a session."""

    def __init__(self, agent: Any) -> None:
        super().__init__("session")
        providers = [*agent.context_providers]
        own = [one for one in providers if type(one).__module__.startswith("agent_framework")]
        self._providers = {"in_memory", "tool_approval", *(one.source_id for one in own)}

    def is_bookkeeping(self, key: Any) -> bool:
        return key in self._providers or super().is_bookkeeping(key)


class _Turn:
    """One run of an agent. It begins when it is first awaited, and a stream's may never be."""

    def __init__(self, agent: Any, messages: Any) -> None:
        self._agent, self._messages = agent, messages
        self._begun = False
        self._run: Scope | None = None
        self._act: Scope | None = None

    async def perform(self, step: Awaitable[Any]) -> Any:
        """Await one step of the run. Its last ends the act."""
        if not self._begun:
            self._begun = True
            await arrive()
            self._begin()
        if self._act is None or self._act.ended:
            return await step
        try:
            with setting(acting, self._agent):
                return await within(self._act, step)
        except StopAsyncIteration:
            raise
        except BaseException as error:
            self.end(error=error)
            raise

    def end(self, answer: Any = None, error: BaseException | None = None) -> None:
        act, run, self._act, self._run = self._act, self._run, None, None
        if act:
            act.run.unfinished.pop(self, None)
            finish_turn(act, answer) if error is None else fail_turn(act, error)
        end_split_run(run, error)

    def _begin(self) -> None:
        name = self._agent.name or type(self._agent).__name__
        self._run = begin_split_run(name)
        if outer := self._run or observing():
            with shield(outer):
                arguments = {"input": simplified(self._messages)}
                self._act = begin_turn(outer, name, arguments, location=built_at(self._agent))
                outer.run.unfinished[self] = partial(self.end, error=GeneratorExit())


def _run(original: Method) -> Method:
    def run(self: Any, messages: Any = None, **options: Any) -> Any:
        if scope := observing():
            with shield(scope):
                _watch_session(self, options.get("session"))
        if scope is None or acting.get() is self:
            return original(self, messages, **options)
        with setting(acting, self):
            outcome = original(self, messages, **options)
        turn = _Turn(self, messages)
        if not isinstance(outcome, ResponseStream):
            whole = _whole(turn, outcome)
            if inspect.iscoroutine(outcome):  # or cancelling it unstarted would give a warning
                weakref.finalize(whole, outcome.close).atexit = False
            return whole
        _streams[outcome] = turn
        return outcome

    return run


async def _whole(turn: _Turn, outcome: Awaitable[Any]) -> Any:
    response = await turn.perform(outcome)
    turn.end(getattr(response, "text", response))
    return response


def _pull(closes: bool, original: Method) -> Method:
    async def pull(self: Any, *args: Any, **kwargs: Any) -> Any:
        step, turn = original(self, *args, **kwargs), _streams.get(self)
        if turn is None or (closes and (args or not turn._begun)):
            return await step
        try:
            result = await turn.perform(step)
        except StopAsyncIteration:
            turn.end("".join(update.text for update in self.updates))
            raise
        if closes:
            turn.end(error=GeneratorExit())
        return result

    return pull


def _prepare(original: Method) -> Method:
    async def prepared(stream: Any) -> Any:
        return await _Awaitable(original(stream))

    def wait(self: Any) -> Any:
        turn = _streams.get(self)
        return turn.perform(prepared(self)).__await__() if turn else original(self)

    return wait


class _Awaitable:
    def __init__(self, steps: Generator[Any, Any, Any]) -> None:
        self._steps = steps

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._steps


def _watch_session(agent: Any, session: Any) -> None:
    # An agent used as a tool may be given a copy of its caller's, which is merged back unseen.
    if isinstance(session, AgentSession) and id(session.state) not in places:
        with suppress(TypeError):  # a subclass that cannot be referred to weakly
            _sessions[session] = state = SessionState(agent)
            state.adopt(session.state)


def _invoke(original: Method) -> Method:
    async def invoke_function(self: Any, call_kwargs: dict[str, Any]) -> Any:
        live, scope = partial(original, self, call_kwargs), observing()
        with setting(acting, None):  # a tool may run its own agent again
            if scope is None or getattr(self, "_wrapped_agent", None):
                return await live()
            arguments = dict(call_kwargs)
            context = arguments.pop(self._context_parameter_name, None)
            if context and context.session and (state := _sessions.get(context.session)):
                with shield(scope):
                    await arrive()
                    state.enter(scope)  # so that a replay finds where to write for the tool
            return await _counted(self, arguments, live)

    return invoke_function


async def _counted(tool: Any, arguments: dict[str, Any], live: Method) -> Any:
    """Call a tool, keeping the counts that limit its use even where a replay serves it."""
    ran = False

    def body() -> Any:
        nonlocal ran
        ran = True
        return live()

    try:
        return await call_tool_async(tool.name, arguments, body, function=tool.func)
    except Exception:
        tool.invocation_exception_count += not ran
        raise
    finally:
        tool.invocation_count += not ran
