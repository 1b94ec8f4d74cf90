"""Crews and single agents. A task is handed over by the tasks whose output is its context."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import takewhile
from typing import Any

from crewai import Agent, Crew, CrewOutput, Task, TaskOutput
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.lite_agent import LiteAgent
from crewai.lite_agent_output import LiteAgentOutput
from crewai.utilities.agent_utils import is_inside_event_loop

from agtrace.adapters.frameworks.common import (
    failing,
    finish_turn,
    top_level,
)
from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.adapters.frameworks.locations import (
    built_at,
    remember_where_built,
)
from agtrace.adapters.frameworks.relay import Arrival, new_step, setting, take_over
from agtrace.adapters.frameworks.turns import turn
from agtrace.adapters.patching import patch
from agtrace.events import State
from agtrace.tracer.acts import Act
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, current, shield
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.wrapping import arrive
from agtrace.values.unfold import STAND_INS

Method = Callable[..., Any]


class _Kickoff:
    """One run of a crew."""

    def __init__(self, crew: Any, scope: Scope) -> None:
        self._crew, self._scope = crew, scope
        self._step = new_step(scope)
        self._acts: dict[int, Act] = {}
        """The last act on each task, by its place in the crew."""

    def begin(self, outer: Scope, task: Any, start: Callable[[Arrival], Act | None]) -> Act | None:
        tasks = self._crew.tasks
        at = next((at for at, own in enumerate(tasks) if own is task), None)
        if at is None:  # delegated, which is a call
            return start(Arrival())
        if not task.async_execution:
            self.join(outer)
        if act := start(self._arrival(tasks, at)):
            self._acts[at] = act
        return act

    def join(self, scope: Scope) -> None:
        """Follow the tasks that ran in threads, which the crew has waited for in its own way."""
        for act in list(self._acts.values()):
            if act.ended:
                scope.strand().follow(act.home.frontier())

    def _arrival(self, tasks: list[Any], at: int) -> Arrival:
        task, step = tasks[at], None
        done = [before for before in range(at) if before in self._acts]
        if task.async_execution:
            beside = len(list(takewhile(lambda one: one.async_execution, reversed(tasks[:at]))))
            done, step = [one for one in done if one < at - beside], f"{self._step}.{at - beside}"
        if isinstance(task.context, list):
            wanted = [one for one in done if any(tasks[one] is given for given in task.context)]
        else:
            wanted = (done[-1:] if task.async_execution else done) if task.context else []
        outputs = {self._acts[one]: tasks[one].output for one in wanted}
        context = task.prompt_context or ""
        sent: dict[Scope, Any] = {
            act: out.raw for act, out in outputs.items() if out and out.raw in context
        }
        senders = tuple(sent) or tuple(self._acts[one] for one in done[-1:])
        return Arrival(senders, "send", step, sent)


_kickoff: ContextVar[_Kickoff | None] = ContextVar("agtrace_crewai_kickoff", default=None)
_working: ContextVar[Any] = ContextVar("agtrace_crewai_work", default=None)
"""The task whose act has begun. An agent calls itself to try a task again."""


def install() -> None:
    patch(Crew, "kickoff")(partial(_sync, _kicked_off))
    patch(Crew, "akickoff")(partial(_async, _kicked_off))
    patch_subclasses(BaseAgent, "execute_task", partial(_sync, _working_on))
    patch_subclasses(BaseAgent, "aexecute_task", partial(_async, _working_on))
    patch(Agent, "kickoff")(partial(_sync, _asked))
    patch(Agent, "kickoff_async")(partial(_async, _asked))
    patch(LiteAgent, "kickoff")(partial(_sync, _asked))
    for cls in (Task, Agent):
        remember_where_built(cls)
    for output in (CrewOutput, TaskOutput, LiteAgentOutput):
        STAND_INS[output] = lambda output: output.raw


def _sync(around: Method, original: Method) -> Method:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        with around(self, *args, **kwargs) as outcome:
            outcome.append(original(self, *args, **kwargs))
        return outcome[0]

    return method


def _async(around: Method, original: Method) -> Method:
    async def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if around is not _kicked_off:
            await arrive()
        with around(self, *args, awaited=True, **kwargs) as outcome:
            outcome.append(await original(self, *args, **kwargs))
        return outcome[0]

    return method


@contextmanager
def _kicked_off(crew: Any, inputs: Any = None, *_: Any, **__: Any) -> Iterator[list[Any]]:
    if crew.stream:  # it returns at once, and kicks off again when the stream is read
        yield []
        return
    with top_level(crew.name or "crew"):
        scope, kickoff = observing(), None
        if scope:
            with shield(scope):
                kickoff = _Kickoff(crew, scope)
                if inputs and scope.act is None:
                    name = scope.run.claim_state_name("inputs")
                    scope.say(State(state=name, value=snapshot(inputs), request=True))
        try:
            with setting(_kickoff, kickoff):
                yield []
        finally:
            if scope and kickoff:
                kickoff.join(scope)


@contextmanager
def _working_on(
    agent: Any, task: Any, context: Any = None, *_: Any, **__: Any
) -> Iterator[list[Any]]:
    outer, act = observing(), None
    outcome: list[Any] = []
    if outer and _working.get() is not task:
        with shield(outer):
            given = {"input": task.description, "expected_output": task.expected_output}
            given |= {"context": context} if context else {}
            location = built_at(task) or built_at(agent)
            start = partial(take_over, outer, _name(agent), given, location=location)
            kickoff = _kickoff.get()
            act = kickoff.begin(outer, task, start) if kickoff else start(Arrival())
    if act is None:
        yield outcome
        return
    with failing(act), setting(_working, task), setting(current, act):
        yield outcome
    finish_turn(act, outcome[0])


@contextmanager
def _asked(
    agent: Any, messages: Any, *_: Any, awaited: bool = False, **__: Any
) -> Iterator[list[Any]]:
    outcome: list[Any] = []
    # Inside an event loop, an agent's `kickoff` only returns its `kickoff_async`.
    defers = not awaited and isinstance(agent, Agent) and is_inside_event_loop()
    if defers:
        yield outcome
        return
    with turn(_name(agent), messages, location=built_at(agent)) as this:
        yield outcome
        this.result = getattr(outcome[0], "raw", outcome[0])


def _name(agent: Any) -> str:
    return " ".join(agent.role.split())  # a role from YAML ends in a line break
