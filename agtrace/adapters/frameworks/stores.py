"""State that a framework keeps for its agents, such as a session's or a flow's.

The framework goes on using the real object, unseen. Only the user's code gets what reports.
"""

import sys
from typing import Any

from agtrace import usercode
from agtrace.events import Path, State
from agtrace.tracer import process
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.state.place import Place, places
from agtrace.tracer.state.shared import watch
from agtrace.tracer.state.tracked import Tracked, Versions
from agtrace.values.classes import attributes
from agtrace.values.stretch import Text


class Store(Tracked):
    """One such state. Subclasses say which of its keys are the framework's own."""

    follows_aliases = False
    is_request = False
    """Whether it starts as the input that the framework was invoked with."""

    def __init__(self, name: str = "state") -> None:
        super().__init__(name, process.observing)

    def adopt(self, obj: Any) -> Place:
        """Take this object for the state. It is watched for as long as its place is kept."""
        watch(self, obj)
        place = self.root
        place.keeps_identity = True
        places.put(obj, place)
        return place

    def is_bookkeeping(self, key: Any) -> bool:
        return str(key).startswith("_")

    def content(self, obj: Any) -> dict[Any, Any]:
        """Return the user's part of the state."""
        fields = obj if isinstance(obj, dict) else attributes(obj)
        return {key: value for key, value in fields.items() if not self.is_bookkeeping(key)}

    def read(
        self, scope: Scope, path: Path, value: Text | None, location: str | None, **flags: Any
    ) -> int:
        if path and self.is_bookkeeping(path[0]):
            return 0
        return super().read(scope, path, value, location, **flags)

    def write(self, scope: Scope, path: Path, *args: Any, **kwargs: Any) -> None:
        if not (path and self.is_bookkeeping(path[0])):
            super().write(scope, path, *args, **kwargs)

    def _introduce(self, scope: Scope) -> Versions:
        name = scope.run.name_state(self.name)
        scope.run.states[name] = self
        event = State(state=name, value=snapshot(self.content(self.root.obj)), call=scope.call)
        event.request = self.is_request
        return Versions(name, scope.run.emit(event, scope.strand()))


def stand_in_for(obj: Any) -> Any:
    """Return what reports the accesses to an adopted object, and any other object as it is."""
    place = places.find(obj)
    if place is None or place.stand_in is None or not isinstance(place.state, Store):
        return obj
    place.refresh()  # the framework may have changed the real one
    return place.stand_in


def report_attribute(cls: type, attribute: str) -> None:
    """Have the user's code, and no other, get the stand-in when it takes this attribute."""
    get: Any = cls.__getattribute__

    def __getattribute__(self: Any, name: str) -> Any:
        value = get(self, name)
        if name == attribute and usercode.is_users_frame(sys._getframe(1)):
            return stand_in_for(value)
        return value

    type.__setattr__(cls, "__getattribute__", __getattribute__)
