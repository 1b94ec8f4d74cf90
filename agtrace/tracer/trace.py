"""`trace`: one run, as a block or as each call of a function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast, overload

from agtrace.events import Opened, Outcome
from agtrace.tracer import faults, launch, lifecycle, process, services
from agtrace.tracer.arguments import Definition
from agtrace.tracer.decorators import get_ready
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.wrapping import Begin, wrap

F = TypeVar("F", bound=Callable[..., Any])
Headers = Mapping[str, str] | None


@dataclass(frozen=True)
class RunHandle:
    """A run that is being recorded. Its id is empty where tracing is off."""

    id: str
    name: str


class RunScope(Scope):
    """The outermost scope of a run."""

    __slots__ = ("before",)

    before: Scope | None

    def yielded(self, item: Any) -> None:
        self.look()

    def end(
        self, outcome: Outcome, result: Any = None, error: Any = None, response: Any = None
    ) -> None:
        try:
            lifecycle.close(self, result, error)
        except Exception as fault:
            faults.warn(faults.describe(fault))

    def fail(self, error: BaseException) -> None:
        self.end("error", error=None if isinstance(error, GeneratorExit) else error)


def begin_run(
    name: str | None, describe: Callable[[Opened], None], headers: Headers = None
) -> RunScope | None:
    """Open a run, or return None if that cannot be done. `describe` adds to its first record."""
    try:
        this = process.start()
        opened = launch.opening(name or launch.program_name(), this.masker)
        describe(opened)
        run = this.open(opened)
        if sender := services.sender_of(headers) if headers else services.caller.get():
            services.join(run, sender.trace, sender.request)
    except Exception as error:
        faults.warn(faults.describe(error))
        return None
    return RunScope(run, run.first_strand)


class Trace:
    """What `trace(...)` returns: a context manager, sync or async, and a decorator."""

    def __init__(self, name: str | None, goal: Any, headers: Headers = None) -> None:
        self._name = None if name is None else str(name)
        self._goal = goal
        self._headers = headers
        self._open: list[RunScope] = []

    def __enter__(self) -> RunHandle:
        off = launch.is_disabled()
        scope = None if off else begin_run(self._name, self._describe, self._headers)
        if scope is None:
            return RunHandle("", self._name or "")
        scope.before = current.get()
        self._open.append(scope)
        current.set(scope)
        return RunHandle(scope.run.public_id, scope.run.opened.name)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not self._open:
            return
        # One `Trace` may be entered by several tasks, or left in another context.
        active = current.get()
        scope = next((scope for scope in self._open if scope is active), self._open[-1])
        self._open.remove(scope)
        current.set(scope.before)
        if error is None:
            scope.finish(None)
        else:
            scope.fail(error)

    async def __aenter__(self) -> RunHandle:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: F) -> F:
        return cast(F, wrap(function, self._begin_for))

    def _describe(self, opened: Opened) -> None:
        opened.goal = snapshot(self._goal)

    def _begin_for(self, function: Any) -> Begin:
        get_ready(function)
        definition = Definition(function, self._name)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope | None:
            def describe(opened: Opened) -> None:
                self._describe(opened)
                opened.arguments = snapshot(definition.bind(args, kwargs))
                if definition.location and hasattr(function, "__qualname__"):
                    module = function.__module__.replace("__mp_main__", "__main__")
                    opened.entry = f"{module}:{function.__qualname__}"
                    opened.entry_file = definition.location.rpartition(":")[0]

            return begin_run(definition.name, describe, self._headers)

        return begin


@overload
def trace(name: F) -> F: ...
@overload
def trace(name: str | None = None, goal: Any = None, *, headers: Headers = None) -> Trace: ...
def trace(name: Any = None, goal: Any = None, *, headers: Headers = None) -> Any:
    """Record one run: use with `with`, with `async with`, or as a decorator.

    Args:
        name: What to list the run as. By default, the function's or the script's name.
        goal: What the team was asked to do. The audit follows its facts from agent to agent.
        headers: Those of a request from another traced service, whose run this then joins.
    """
    if callable(name) or isinstance(name, classmethod | staticmethod):
        return Trace(None, goal)(name)
    return Trace(name, goal, headers)
