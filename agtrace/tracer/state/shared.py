"""`shared`: state whose reads and writes are recorded."""

import sys
from typing import Any, TypeVar, cast

from agtrace.tracer import faults, launch, process, schemas
from agtrace.tracer.scope import Scope
from agtrace.tracer.state import access, dicts, objects  # noqa: F401  (they register themselves)
from agtrace.tracer.state.lists import WholeList, watch_list
from agtrace.tracer.state.place import IMMUTABLE, Place, Whole, places, watched_root
from agtrace.tracer.state.tracked import Tracked, Versions
from agtrace.values.classes import is_model

T = TypeVar("T")


def shared(obj: T, name: str = "state", schema: type | None = None) -> T:
    """Return the state to use from here on, with every read and write recorded.

    Args:
        obj: A dict, list, dataclass, Pydantic model or object of your own class.
        name: What to call it, where a run has several states.
        schema: A Pydantic model that writes must fit. A model is its own schema.
    """
    if type(obj) in IMMUTABLE or isinstance(obj, tuple):
        kind = type(obj).__name__
        raise TypeError(f"shared() takes a dict, list, dataclass or model, and a {kind} is none.")
    schemas.declared(schema)
    if launch.is_disabled():
        return obj
    try:
        process.start()
        return cast(T, _share(obj, str(name), schema))
    except Exception as error:
        faults.warn(faults.describe(error))
        return obj


def watch(state: Tracked, obj: Any) -> Any:
    """Make `obj` the root of a state. Return what the program should use, or None if it is `obj`
    unwatched. The caller keeps the state alive for as long as it should be watched."""
    state.root = Place(state, obj)
    return access.watcher_for(state.root)


class _Compared(Tracked):
    """State that can be changed unseen as a whole, and so is compared at every call."""

    def _introduce(self, scope: Scope) -> Versions:
        versions = super()._introduce(scope)
        self.root.seen = self.root.text()
        scope.run.exposed[self.root] = None
        return versions


def _share(obj: Any, name: str, schema: Any) -> Any:
    if known := watched_root(obj):
        handed, state = obj if known.stand_in is None else known.stand_in, known.state
    else:
        obj = access.unwrap(obj)
        state = Tracked(name, process.observing)
        handed = None if type(obj) is list else watch(state, obj)
        if handed is None:
            state = _Compared(name, process.observing)

            def place_for(content: Any) -> Place:
                state.root = (WholeList if type(obj) is list else Whole)(state, content)
                return state.root

            handed = watch_list(obj, place_for) if type(obj) is list else place_for(obj).obj
        places.put(state.root.obj, state.root)
        if not isinstance(handed, dict | list) or handed is obj:
            _keep(state)
    kind: type = type(obj)
    state.schema = schema or (schemas.types_of(kind) if is_model(kind) else None)
    if scope := state.scope():
        state.enter(scope)
    return handed


_kept: list[Tracked] = []


def _keep(state: Tracked) -> None:
    """Keep an object's watcher alive for as long as the program still refers to the object."""
    _kept.append(state)
    if len(_kept) % 64 == 0:
        _kept[:] = [kept for kept in _kept if sys.getrefcount(kept.root.obj) > 3]
