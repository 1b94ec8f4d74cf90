"""Flows: a method is handed over by those that it listens to, and works on their live state."""

import inspect
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import partial
from typing import Any

from crewai.events.event_bus import CrewAIEventsBus
from crewai.flow.runtime import Flow

from agtrace import usercode
from agtrace.adapters.frameworks.common import (
    fail_turn,
    finish_turn,
    top_level,
)
from agtrace.adapters.frameworks.locations import (
    defined_at,
)
from agtrace.adapters.frameworks.relay import Arrival, new_step, setting, take_over
from agtrace.adapters.frameworks.stores import Store, stand_in_for
from agtrace.adapters.patching import patch
from agtrace.adapters.runtime.jobs import on_strand
from agtrace.events import Decide
from agtrace.tracer.acts import Act
from agtrace.tracer.effects import draw
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, current, shield
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.wrapping import arrive, within

Method = Callable[..., Any]

_in_handler: ContextVar[bool] = ContextVar("agtrace_crewai_handler", default=False)


class FlowState(Store):
    """A flow's state, from one kickoff on."""

    def __init__(self) -> None:
        super().__init__()
        self.methods: set[Scope] = set()
        """The acts of its flow. Between those, CrewAI copies all of it for its events."""

    def scope(self) -> Scope | None:
        scope = caller = None if _in_handler.get() else super().scope()
        while caller is not None and caller not in self.methods:
            caller = caller.outer
        return caller and scope

    def is_bookkeeping(self, key: Any) -> bool:
        return bool(key == "id")


class _Progress:
    """One kickoff of a flow."""

    def __init__(self, flow: Any, scope: Scope) -> None:
        self.flow = flow
        self.state = FlowState()
        self.state.is_request = scope.act is None
        self._first = Arrival(step=new_step(scope) if len(flow._start_method_names()) > 1 else None)
        self._arrivals: dict[str, list[Arrival]] = {}
        self._ended: dict[str, tuple[Act, str | None]] = {}
        """The last act behind each method's name and each router's label, with its step."""

    def trigger(self, scope: Scope, trigger: str, waits: dict[str, set[str]]) -> None:
        """Note the listeners that are about to start, each with the signals that it waited for."""
        last, step = self._ended.get(trigger, (None, None))
        fan_out = new_step(scope) if len(waits) > 1 else None
        for name, signals in waits.items():
            senders = tuple(self._ended[one][0] for one in sorted(signals) if one in self._ended)
            branch = fan_out or (step if len(senders) == 1 else None)
            arrival = Arrival(senders, "send", branch, {last: None} if last else {})
            self._arrivals.setdefault(name, []).append(arrival)

    def admit(self, scope: Scope, name: str) -> Arrival:
        if getattr(self.state, "root", None) is None or self.state.root.obj is not self.flow.state:
            self.state.adopt(self.flow.state)
        self.state.enter(scope)
        waiting = self._arrivals.get(name)
        return waiting.pop(0) if waiting else self._first

    def release(self, act: Act, step: str | None, result: Any) -> None:
        name = str(act.agent)
        self._ended[name] = act, step
        if self.flow._is_router(name) and result is not None:
            label = str(result.value if isinstance(result, Enum) else result)
            self._ended[label] = act, step
            act.say(Decide(choice=snapshot(label), location=act.location))


class _Call:
    """One call of a method. CrewAI makes it in a thread, and awaits a coroutine that it returns."""

    def __init__(self, progress: _Progress, outer: Scope, name: str, method: Method) -> None:
        self._progress, self._outer, self._name, self._method = progress, outer, name, method
        self._arrival = progress.admit(outer, name)
        self.strand = outer.strand().spawn("method")
        self._act: Act | None = None

    def run(self, *args: Any, **kwargs: Any) -> Any:
        with self._running():
            with shield(self._outer):
                self._begin(args, kwargs)
            with setting(current, self._act or current.get()):
                result = self._method(*args, **kwargs)
            return self._awaited(result) if inspect.iscoroutine(result) else self._end(result)

    async def run_async(self, *args: Any, **kwargs: Any) -> Any:
        with on_strand(self._outer, self.strand):
            await arrive()
        return await self.run(*args, **kwargs)

    async def _awaited(self, body: Awaitable[Any]) -> Any:
        with self._running():
            return self._end(await (within(self._act, body) if self._act else body))

    @contextmanager
    def _running(self) -> Iterator[None]:
        with on_strand(self._outer, self.strand):
            try:
                yield
            except BaseException as error:
                if self._act:
                    fail_turn(self._act, error)
                raise

    def _begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        function = getattr(type(self._progress.flow), self._name, None)
        location = defined_at(function)
        arrival = self._arrival
        sent = dict.fromkeys(arrival.sent or (), args[0]) if args else {}
        given = ({"input": args[0]} if args else {}) | kwargs
        arrival = Arrival(arrival.senders, "send", arrival.step, sent)
        self._act = take_over(self._outer, self._name, given, arrival, location)
        if self._act:
            self._progress.state.methods.add(self._act)

    def _end(self, result: Any) -> Any:
        if self._act:
            with shield(self._act):
                self._progress.release(self._act, self._arrival.step, result)
            finish_turn(self._act, result)
        return result


_kickoffs: dict[int, _Progress] = {}


def install() -> None:
    for name in ("kickoff_async", "resume_async"):
        patch(Flow, name)(partial(_kickoff, name == "kickoff_async"))
    patch(Flow, "_find_triggered_methods")(_find_triggered)
    patch(Flow, "_execute_method")(_execute)
    patch(CrewAIEventsBus, "emit")(_emit)
    Flow.state = property(_state(vars(Flow)["state"].fget))


def _kickoff(afresh: bool, original: Method) -> Method:
    async def kickoff(self: Any, *args: Any, **kwargs: Any) -> Any:
        # Agents and memory run on flows of CrewAI's own. A stream kicks off again when it is read.
        module = type(self).__module__
        if self.stream or (module.startswith("crewai.") and not module.startswith("crewai.flow.")):
            return await original(self, *args, **kwargs)
        with top_level(self.name or type(self).__name__):
            if scope := observing():
                with shield(scope):
                    _kickoffs[id(self)] = _Progress(self, scope)
                    if afresh:
                        await _keep_id(self)
            try:
                return await original(self, *args, **kwargs)
            finally:
                _kickoffs.pop(id(self), None)

    return kickoff


async def _keep_id(flow: Any) -> None:
    """Give a replayed flow its recorded id, unless it would then overwrite what was saved."""
    definition = flow._definition
    saved = definition.persist or any(method.persist for method in definition.methods.values())
    if not saved and flow.persistence is None and (made_up := flow.flow_id):
        await arrive()
        if (recorded := draw("crewai.flow_id", lambda: made_up)) != made_up:
            flow._stamp_state_id(recorded)


def _find_triggered(original: Method) -> Method:
    def find_triggered_methods(self: Any, trigger_method: Any, router_only: bool) -> Any:
        progress, scope = _kickoffs.get(id(self)), observing()
        if progress is None or scope is None:
            return original(self, trigger_method, router_only)
        seen = {name: set(signals) for name, signals in self._pending_events.items()}
        triggered = original(self, trigger_method, router_only)
        with shield(scope):
            waits = {
                name: set(_signals(condition)) & {str(trigger_method), *seen.get(name, ())}
                for name, _, condition in self._listener_methods()
                if name in triggered
            }
            progress.trigger(scope, str(trigger_method), waits)
        return triggered

    return find_triggered_methods


def _signals(condition: Any) -> Iterator[str]:
    if isinstance(condition, str):
        yield condition
    else:
        for part in condition.values() if isinstance(condition, dict) else condition:
            yield from _signals(part)


def _execute(original: Method) -> Method:
    async def execute_method(self: Any, name: Any, method: Method, *args: Any, **kw: Any) -> Any:
        progress, outer, call = _kickoffs.get(id(self)), observing(), None
        if progress and outer:
            with shield(outer):
                call = _Call(progress, outer, str(name), method)
                method = call.run_async if inspect.iscoroutinefunction(method) else call.run
        try:
            return await original(self, name, method, *args, **kw)
        finally:
            if outer and call:
                outer.strand().join(call.strand)

    return execute_method


def _emit(original: Method) -> Method:
    def emit(self: Any, *args: Any, **kwargs: Any) -> Any:
        with setting(_in_handler, True):  # a handler only looks on, at no fixed moment
            return original(self, *args, **kwargs)

    return emit


def _state(original: Method) -> Method:
    def state(self: Any) -> Any:
        value = original(self)
        return stand_in_for(value) if usercode.is_users_frame(sys._getframe(1)) else value

    return state
