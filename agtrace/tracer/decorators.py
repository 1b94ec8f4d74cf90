"""`@agent` and `@tool`."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, overload

from agtrace import usercode
from agtrace.events import Agent, Contract
from agtrace.tracer import faults, process, schemas
from agtrace.tracer.acts import begin_act
from agtrace.tracer.arguments import Definition
from agtrace.tracer.effects import begin_tool
from agtrace.tracer.scope import Scope
from agtrace.tracer.wrapping import Begin, wrap

F = TypeVar("F")
Names = Iterable[str] | None

_OWN_FRAMES = 4
"""What begins a call, `start`, `begin` and the wrapper lie between `here` and the caller."""


@overload
def agent(function: str, /) -> Callable[[F], F]: ...
@overload
def agent(function: F, /) -> F: ...
@overload
def agent(
    *,
    name: str | None = None,
    reads: Names = None,
    writes: Names = None,
    requires: Names = None,
    omits: Names = None,
    state: type | None = None,
    payload: type | None = None,
) -> Callable[[F], F]: ...
def agent(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    reads: Names = None,
    writes: Names = None,
    requires: Names = None,
    omits: Names = None,
    state: type | None = None,
    payload: type | None = None,
) -> Any:
    """Mark a function as an agent. Each call is recorded as one act.

    Args:
        name: What findings call it. By default, the function's name.
        reads: The top-level keys of state that it may read.
        writes: The top-level keys of state that it may write.
        requires: Names that must reach it, not empty.
        omits: Names or values that it withholds on purpose.
        state: A Pydantic model that its writes to state must fit.
        payload: A Pydantic model that what it is handed must fit.
    """
    declared = Contract(_names(reads), _names(writes), _names(requires) or (), _names(omits) or ())
    contract = None if declared == Contract() else declared
    models = schemas.declared(state, payload)

    def start(outer: Scope, definition: Definition, arguments: dict[str, Any]) -> Scope:
        event = Agent(agent=definition.name, location=definition.location, contract=contract)
        return begin_act(outer, event, arguments, definition.usage, models, _OWN_FRAMES)

    return _decorate(function, name, start)


@overload
def tool(function: str, /) -> Callable[[F], F]: ...
@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Mark a function as a call to the outside world.

    Replay serves its result or exception, reapplies its writes to state, and skips its body.
    """

    def start(outer: Scope, definition: Definition, arguments: dict[str, Any]) -> Scope:
        name, location = definition.name, definition.location
        usage, optional = definition.usage, definition.optional
        return begin_tool(outer, name, arguments, location, usage, optional, own_frames=_OWN_FRAMES)

    return _decorate(function, name, start)


def get_ready(function: Any) -> None:
    """Hook in before the program starts the threads and tasks that will call `function`."""
    try:
        if code := getattr(inspect.unwrap(function), "__code__", None):
            usercode.adopt(code.co_filename)
        process.start()
    except Exception as error:
        faults.warn(faults.describe(error))


def _decorate(
    function: Any, name: str | None, start: Callable[[Scope, Definition, dict[str, Any]], Scope]
) -> Any:
    if function is None or isinstance(function, str):
        return lambda later: _decorate(later, name or function, start)

    def begin_for(inner: Any) -> Begin:
        get_ready(inner)
        definition = Definition(inner, name)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope | None:
            outer = None
            try:
                outer = process.tracing()
                return outer and start(outer, definition, definition.bind(args, kwargs))
            except Exception as error:
                if outer:
                    outer.gap(error)
                faults.warn(faults.describe(error))
                return None

        return begin

    return wrap(function, begin_for)


def _names(given: Names) -> tuple[str, ...] | None:
    if given is None:
        return None
    if isinstance(given, set | frozenset):
        return tuple(sorted(map(str, given)))
    return (given,) if isinstance(given, str) else tuple(map(str, given))
