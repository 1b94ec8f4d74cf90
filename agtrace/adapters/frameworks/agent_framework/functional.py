"""Workflows written as functions: each step is an act on the state of its run."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agtrace.adapters.frameworks.agent_framework.contents import simplified
from agtrace.adapters.frameworks.common import (
    begin_turn,
    fail_turn,
    finish_turn,
)
from agtrace.adapters.frameworks.stores import Store
from agtrace.adapters.frameworks.streams import top_level_stream
from agtrace.adapters.patching import patch
from agtrace.tracer.arguments import Definition
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.state import access
from agtrace.tracer.state.access import ABSENT
from agtrace.tracer.state.place import Place
from agtrace.tracer.wrapping import arrive, within

Method = Callable[..., Any]

_places: WeakKeyDictionary[Any, Place] = WeakKeyDictionary()


def install(module: Any) -> None:
    patch(module.FunctionalWorkflow, "_run_core")(_run_core)
    patch(module.StepWrapper, "__call__")(partial(_step, module.RunContext))
    patch(module.RunContext, "get_state")(_get_state)
    patch(module.RunContext, "set_state")(_set_state)


def _run_core(original: Method) -> Method:
    def run_core(self: Any, *args: Any, **kwargs: Any) -> Any:
        return top_level_stream(self.name, original(self, *args, **kwargs))

    return run_core


def _step(context_type: type, original: Method) -> Method:
    async def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        act = None
        if outer := observing():
            await arrive()
            with shield(outer):
                definition = Definition(self.__wrapped__)
                given = definition.bind(args, kwargs).items()
                arguments = {k: simplified(v) for k, v in given if not isinstance(v, context_type)}
                act = begin_turn(outer, self.name, arguments, location=definition.location)
        if act is None:
            return await original(self, *args, **kwargs)
        try:
            result = await within(act, original(self, *args, **kwargs))
        except BaseException as error:
            # A step that asks a human for input is run again once the answer is there.
            if type(error).__name__ == "WorkflowInterrupted":
                act.end("partial")
            fail_turn(act, error)
            raise
        finish_turn(act, simplified(result))
        return result

    return call


def _place(context: Any) -> Place:
    if context not in _places or _places[context].obj is not context._state:
        _places[context] = Store().adopt(context._state)
    return _places[context]


def _get_state(original: Method) -> Method:
    def get_state(self: Any, key: str, default: Any = None) -> Any:
        fetch = partial(original, self, key, ABSENT)
        value = access.read(_place(self), key, fetch, sys._getframe(1))
        return default if value is ABSENT else value

    return get_state


def _set_state(original: Method) -> Method:
    def set_state(self: Any, key: str, value: Any) -> None:
        place = _place(self)
        fetch = partial(place.obj.get, key, ABSENT)
        access.write(place, key, fetch, partial(original, self, key, value))

    return set_state
