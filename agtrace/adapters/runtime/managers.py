"""A manager's dicts, namespaces and values, and `multiprocessing.Value`: state, like Redis's."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from agtrace import usercode
from agtrace.adapters.runtime.children import count_writes, then_catch_up
from agtrace.events import Access, Command, External, Read, Via, Write, spell
from agtrace.tracer.effects import begin_request
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.wrapping import perform

SERVER = "manager://"
STATE_PROXIES = ("DictProxy", "NamespaceProxy", "ValueProxy")

is_audited = True
"""False in the replay of a run that has no such commands: an older one holds them as draws."""


def install(sharedctypes: Any) -> None:
    plain = sharedctypes.Synchronized.value

    def access(self: Any, live: Callable[..., Any], method: str, *value: Any) -> Any:
        scope = observing()
        # Outside agents, such a number may be counted up millions of times.
        is_wanted = scope and (scope.act or (scope.run.has_children and not value))
        if not (scope and is_wanted and is_audited and usercode.is_users_frame(sys._getframe(2))):
            return live(self, *value)
        name = "value"
        with shield(scope):
            (arena, start, _), _ = self._obj._wrapper._state
            name = f"value-{os.fstat(arena.fd).st_ino}-{start}"
        if value and scope.run.replaying:  # for the readers that are not served
            live(self, *value)
        return _call(scope, name, method, ("value", *value), partial(live, self, *value))

    sharedctypes.Synchronized.value = property(
        lambda self: access(self, plain.fget, "__getitem__"),
        lambda self, value: access(self, plain.fset, "__setitem__", value),
    )


def call_proxy(scope: Scope, proxy: Any, method: str, args: Any, live: Callable[[], Any]) -> Any:
    if type(proxy).__name__ == "ValueProxy":
        method, args = f"__{method}item__", ("value", *args)
    name = f"{proxy._token.typeid}-{proxy._token.id}"
    return _call(scope, name, method, args, then_catch_up(live))


def _call(scope: Scope, name: str, method: str, args: Any, live: Callable[[], Any]) -> Any:
    """Make one call on a shared object, and record what it read and wrote."""
    effect, location, server = None, usercode.here(), SERVER + name
    with shield(scope):
        event = Command(name=method, server=server, arguments=snapshot(args), location=location)
        effect = begin_request(scope, event)
        count_writes(scope.run)
    reply = perform(effect, live) if effect else live()
    with shield(scope):
        for access in _accesses(method, args, reply):
            access.location = location
            scope.emit(access)
    return reply


def _accesses(method: str, args: Any, reply: Any) -> Iterator[Access]:
    match method, args:
        case "__getitem__" | "__getattribute__", [key]:
            yield _read(key, reply)
        case "get", [key, *default]:
            yield _read(key, reply, missing=[reply] == (default or [None]))
        case "__contains__", [key]:
            yield _read(key, reply or None, missing=not reply, partial=reply)
        case "copy" | "items", _:
            yield from (_read(key, value) for key, value in dict(reply).items())
        case "__setitem__" | "__setattr__", [key, value]:
            yield _write(key, value)
        case "update", [dict() as values]:
            yield from (_write(key, value) for key, value in values.items())
        case "setdefault", [key, *default]:
            is_new = [reply] == (default or [None])
            yield _write(key, reply, "atomic") if is_new else _read(key, reply)
        case "__delitem__" | "__delattr__" | "pop", [key, *_]:
            yield _write(key, None, "atomic", deleted=True)


def _about(key: Any, value: Any) -> dict[str, Any]:
    path = (str(key),)
    return {"state": SERVER, "key": spell(path), "path": path, "value": snapshot(value)}


def _read(key: Any, value: Any, missing: bool = False, partial: bool = False) -> Read:
    about = _about(key, None if missing else value)
    return Read(**about, missing=missing, external=External(partial=partial))


def _write(key: Any, value: Any, via: Via = "set", deleted: bool = False) -> Write:
    return Write(**_about(key, value), via=via, deleted=deleted, external=External())
