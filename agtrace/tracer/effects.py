"""Effects: calls to the outside world, which a replay serves from its recording."""

from collections.abc import Callable
from typing import Any, TypeVar

import orjson

from agtrace import usercode
from agtrace.events import Call, Draw, Path, Tool
from agtrace.tracer import arguments as call_arguments
from agtrace.tracer.process import observing
from agtrace.tracer.returns import await_return
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.state.code import Usage
from agtrace.tracer.state.parts import path_to, place_of
from agtrace.tracer.state.place import IMMUTABLE, places, watched_root
from agtrace.tracer.state.plain import refer_to_state
from agtrace.tracer.state.tracked import Tracked
from agtrace.values.encode import encode, to_tree
from agtrace.values.tags import tagged

T = TypeVar("T")

_RECENT = 7


class Effect(Scope):
    """One call of a tool, a model or a web service."""

    __slots__ = ("_touched", "arguments")

    def __init__(self, outer: Scope, arguments: dict[str, Any]) -> None:
        outer.settle()
        Scope.__init__(self, outer.run, outer.strand(), outer)
        self.arguments = arguments
        self._touched: tuple[tuple[Tracked, Path], ...] = ()

    def touch(self, state: Tracked, path: Path) -> None:
        self._touched = (*self._touched[-_RECENT:], (state, path))

    @property
    def is_tool(self) -> bool:
        return self.call == self.seq

    def stored_result(self, result: Any) -> Any:
        # Replay must give back the very object that the tool was given, not a copy.
        if type(result) not in IMMUTABLE:
            if id(result) in places and (root := watched_root(result)):
                return call_arguments.reference(root.state.enter(self).name)
            for name, argument in self.arguments.items():
                if argument is result:
                    return tagged("argument", orjson.loads(encode(result)), name=name)
            if self._touched and (where := self._find_in_state(result)):
                return tagged("part", orjson.loads(encode(result)), **where)
        return snapshot(result, refer_to_state)

    def _find_in_state(self, result: Any) -> dict[str, Any] | None:
        """Say where a result lies in state that the tool touched. The caller then holds that."""
        for state, near in reversed(self._touched):
            path = state.name in self.run.states and path_to(result, state.root.obj, near)
            if path and self.outer:
                with lock:
                    place_of(state.root, path).hold(self.outer, self.outer.location)
                return {"state": state.enter(self).name, "path": path}
        return None


def begin_tool(
    outer: Scope,
    name: str,
    arguments: dict[str, Any],
    location: str | None = None,
    usage: Usage | None = None,
    optional: tuple[str, ...] = (),
    called_here: bool = True,
    own_frames: int = 1,
) -> Effect:
    """Start a tool call. Run its body with `perform`.

    Its event is located at the user's calling line, or without `called_here` at `location`.
    `own_frames` is for `usercode.here`.
    """
    effect = Effect(outer, arguments)
    effect.usage, effect.location = usage, location
    if outer.held:
        effect.inherit()
    stored, _ = call_arguments.take(effect, arguments)
    called_at = usercode.here(own_frames) if called_here else None
    event = Tool(name=name, arguments=stored, optional=optional, location=called_at or location)
    effect.seq = effect.call = outer.emit(event, effect.home)
    return _started(effect)


def begin_request(outer: Scope, event: Call) -> Effect:
    """Start a model or HTTP request."""
    effect = Effect(outer, {})
    effect.seq = outer.emit(event, effect.home)
    if outer.held and outer.usage:
        await_return(outer)
    return _started(effect)


def draw(name: str, live: Callable[[], T], arguments: Any = None) -> T:
    """Return a clock reading, a random number, an id or a line of input, and record it."""
    scope = observing()
    if scope is None or scope.run.closed:
        return live()
    strand = scope.strand()
    scope.look()
    value: T = scope.run.source.draw(strand, name, live, arguments and to_tree(arguments))
    try:
        event = Draw(name=name, arguments=snapshot(arguments), value=snapshot(value))
        event.location = usercode.here()
        scope.emit(event, strand)
    except Exception as error:
        scope.gap(error)
    return value


def _started(effect: Effect) -> Effect:
    effect.answer = effect.run.source.answer(effect)
    effect.home.muted = effect.seq
    return effect
