"""The user's own object that a framework hands to tools. It stays the very same object.

A dataclass, a model or an object of the user's class reports its reads and writes. A dict or a
list cannot without a stand-in, so it is compared around each tool, like a plain argument.
"""

import dataclasses
from typing import Any

from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope
from agtrace.tracer.state import plain
from agtrace.tracer.state.place import watched_root
from agtrace.tracer.state.shared import shared
from agtrace.usercode import is_users_class
from agtrace.values.encode import encode, is_model


def watch_context(scope: Scope, name: str, obj: Any) -> str | None:
    """Start watching an object, and return the name of its state, or None if it holds none."""
    if not watched_root(obj) and _reports_accesses(type(obj)):
        shared(obj, name)
    if root := watched_root(obj):
        return root.state.enter(scope).name
    glance = Scope(scope.run, scope.strand(), scope)
    with lock:
        state = hold_context(glance, name, obj)
        if state:
            scope.run.states[state].enter(scope)
        for place in glance.held:
            place.release(glance)
    return state


def hold_context(scope: Scope, name: str, obj: Any) -> str | None:
    """Credit a call with the changes that comparing an object shows until the call ends."""
    if obj is None or watched_root(obj):
        return None
    return plain.watch(scope, name, obj, encode(obj))


def _reports_accesses(kind: type) -> bool:
    if issubclass(kind, dict | list | tuple | type):
        return False
    return dataclasses.is_dataclass(kind) or is_model(kind) or is_users_class(kind)
