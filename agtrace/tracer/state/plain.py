"""Plain arguments: no reads can be seen, but comparing shows every change that a call makes."""

from functools import lru_cache
from gc import get_referents
from typing import Any, NamedTuple

from msgspec import Raw

from agtrace.events import Path, State
from agtrace.tracer import process, schemas
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.state.blocks import Block, surveyed
from agtrace.tracer.state.place import IMMUTABLE, Place, places, watched_root
from agtrace.tracer.state.tracked import Tracked, Versions
from agtrace.usercode import is_users_module
from agtrace.values.classes import attributes, is_model, is_structured
from agtrace.values.encode import encode
from agtrace.values.makeup import Makeup
from agtrace.values.stretch import Text
from agtrace.values.survey import Refer
from agtrace.values.tags import tagged

_KEPT = 1024
_SEARCHED = 64
_QUIET_LOOKS = 2
_only_builtin = (IMMUTABLE - {frozenset} | {dict, list}).issuperset


class Argument(Tracked):
    """A mutable argument. It has events, and is remembered, only once something changes it."""

    follows_aliases = False
    _initial: Text | None = None

    def __init__(self, name: str, obj: Any, text: bytes, makeups: list[Makeup]) -> None:
        self.name = name
        self.versions: Versions | None = None
        self._writers = {}
        self.root = root = _Root(self, obj)
        root.seen, root.makeup = text, makeups[0] if makeups else None
        root.quiet_looks = 0

    @property
    def schema(self) -> Any:
        kind: type = type(self.root.obj)
        is_own_model = is_model(kind) and is_users_module(kind.__module__)
        return schemas.types_of(kind) if is_own_model else None

    def prepare_for_change(self, scope: Scope) -> None:
        """Leave the first event to the author, since in a replay another may find the change."""
        self._initial = self._initial or self.root.seen

    def enter(self, scope: Scope) -> Versions:
        if self.versions is None:
            text, self._initial = self._initial or self.root.seen or b"", None
            event = State(state=self.name, value=Raw(bytes(text)), watched=False, call=scope.call)
            strand = scope.home if scope.seq and not scope.spawned else scope.strand()
            self.versions = Versions(self.name, scope.run.emit(event, strand))
        return self.versions


class _Surveyed(NamedTuple):
    """Does for a value with other objects in it what a `Makeup` does."""

    text: bytes
    block: Block

    def is_unchanged(self) -> bool:
        return self.block.matches(self.block.items)


class _Root(Place):
    __slots__ = ("makeup", "quiet_looks")

    state: Argument
    makeup: Makeup | _Surveyed | None
    """That of the latest encoding, which shows quickly that nothing has changed."""
    quiet_looks: int
    """How many times running it was encoded to no purpose."""

    @property
    def refer(self) -> Refer | None:
        # An argument that the call itself has shared must not turn into its own name.
        return None if id(self.obj) in places else refer_to_state

    def encoded(self) -> bytes:
        # Objects are slow to encode, but a survey of them pays only if they stay as they are.
        is_quiet = self.quiet_looks == _QUIET_LOOKS
        block = surveyed(self.obj, budget=len(self.seen or b"")) if is_quiet else None
        makeups: list[Makeup] = []
        text = encode(self.obj, self.refer, makeups)
        self.makeup = makeups[0] if makeups else _Surveyed(text, block) if block else None
        self.quiet_looks = self.quiet_looks + 1 if text == self.seen else 0
        return text

    def settle(self, scope: Scope, absent: bool = False, recorded: Path | None = None) -> None:
        if self.makeup and self.makeup.text is self.seen and self.makeup.is_unchanged():
            return
        self.makeup = None
        # A last look need not prepare for later ones, as that at a long list does.
        is_last = scope.ended and len(self.holders) == 1 and not self.long
        if not (is_last and encode(self.obj, self.refer) == self.seen):
            super().settle(scope, absent, recorded)

    def rest(self, run: Run) -> None:
        self.makeup = None
        if self.state.versions is None:
            run.arguments.pop(id(self.obj), None)
            run.states.pop(self.state.name, None)
            del self.state.root  # no cycle may keep the program's object alive
        elif len(run.arguments) > _KEPT:
            oldest = next(place for place in run.arguments.values() if not place.holders)
            del run.arguments[id(oldest.obj)]
            run.retire_state(oldest.state.name)


def watch(
    scope: Scope, parameter: str, value: Any, text: bytes, makeups: list[Makeup]
) -> str | None:
    """Have a call hold one of its arguments. Return the name of the state that this is."""
    kind: type = type(value)
    run = scope.run
    if kind is not dict and kind is not list and not _is_mutable(kind):
        return None
    with lock:
        known = run.arguments.get(id(value))
        nested = known is None and ((scope.outer and scope.outer.held) or id(value) in places)
        if nested and (part := places.find(value) or _part_of_held(scope, value)):
            if not part.watched or part.obj is value:
                part.hold(scope, scope.location)
            return None
        if known is None:
            state = Argument(run.name_state(parameter), value, text, makeups)
            run.states[state.name] = state
            known = run.arguments[id(value)] = state.root
        elif text != known.seen:
            known.settle(scope.outer or scope, absent=bool(known.holders))
        scope.held[known] = None
        known.holders[scope] = [*scope.usage.stores.get(parameter, ())] if scope.usage else []
        return known.state.name


def refer_to_state(part: Any) -> dict[str, Any] | None:
    """Return what stands for watched state in an argument or a result, as on `self`."""
    if (
        id(part) in places
        and (root := watched_root(part))
        and (scope := current.get() or process.root())
    ):
        return tagged("state", root.state.enter(scope).name)
    return None


@lru_cache(maxsize=1024)
def _is_mutable(kind: type) -> bool:
    if issubclass(kind, dict | list | set | bytearray) or kind.__name__ == "deque":
        return True
    if is_model(kind):
        return not kind.__module__.startswith("agtrace.tracer")
    return is_structured(kind) or kind.__name__ == "SimpleNamespace"


def _part_of_held(scope: Scope, value: Any) -> Place | None:
    """Find the caller's own argument that a value lies in, so that a change is recorded once."""
    for place in list(scope.outer.held) if scope.outer else ():
        level = [place.obj]
        for _ in range(3):
            wholes = level[:_SEARCHED]
            if not _only_builtin(map(type, wholes)):
                wholes = list(map(_opened, wholes))
            level = get_referents(*wholes)
            if id(value) in map(id, level):
                return place
    return None


def _opened(whole: Any) -> Any:
    kind = type(whole)
    if kind is dict or kind is list:
        return whole
    return attributes(whole) if kind.__module__ != "builtins" else None
