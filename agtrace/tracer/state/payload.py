"""Records look-ups in the dict payload of a received handoff, misses too."""

import weakref
from typing import Any

from agtrace.events import Path, Read, spell
from agtrace.tracer import process
from agtrace.tracer.scope import Scope
from agtrace.tracer.state.shared import watch
from agtrace.tracer.state.tracked import Tracked, Versions
from agtrace.values.classes import inspection
from agtrace.values.stretch import Text, as_field

_received: dict[int, "Payload"] = {}


class Payload(Tracked):
    """What a message carried. It is the receiver's own, so changes to it are not recorded."""

    is_state = follows_aliases = False

    def __init__(self, message: str) -> None:
        super().__init__("payload", process.observing)
        self.message = message

    def watch(self, content: Any) -> Any:
        """Return what reports look-ups in the content, which may be the content itself."""
        watcher = watch(self, content)
        self.root.keeps_identity = True
        return content if watcher is None else watcher

    def enter(self, scope: Scope) -> Versions:
        return Versions(self.name)

    def read(
        self, scope: Scope, path: Path, value: Text | None, location: str | None, **flags: Any
    ) -> int:
        event = Read(state=self.name, key=spell(path), path=path, location=location, **flags)
        event.message, event.value = self.message, as_field(value)
        return scope.emit(event)

    def write(self, *args: Any, **kwargs: Any) -> None:
        pass


def watch_payload(message: Any, identity: str) -> None:
    content = vars(message)["payload"]
    if type(content) is dict and id(message) not in _received:
        _received[id(message)] = payload = Payload(identity)
        payload.watch(content)
        weakref.finalize(message, _received.pop, id(message), None)


def look_into(message: Any, content: Any) -> Any:
    """Return a message's payload, watched once the message has been received."""
    payload = _received.get(id(message))
    if payload is None or payload.root.obj is not content or inspection.active:
        return content
    payload.root.refresh()
    return payload.root.stand_in
