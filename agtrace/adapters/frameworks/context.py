"""The user's own object that a framework hands to tools. It stays the very same object.

A dataclass, a model or an object of the user's class reports its reads and writes. So does a dict
that the adapter has lent. Any other is compared around each tool, like a plain argument.
"""

from typing import Any

from agtrace.adapters.frameworks.dicts import lent
from agtrace.tracer.arguments import take
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope
from agtrace.tracer.state.place import Place, watched_root
from agtrace.tracer.state.shared import shared
from agtrace.values.classes import is_structured


def watch_context(scope: Scope, name: str, obj: Any) -> str | None:
    """Start watching an object, and return the name of its state if its reads can be seen."""
    if isinstance(obj, Place):
        with lock:
            versions = obj.state.enter(scope)
            obj.settle(scope, absent=bool(obj.holders))
        return versions.name
    if not watched_root(obj) and _reports_accesses(type(obj)):
        shared(obj, name)
    if root := watched_root(obj):
        return root.state.enter(scope).name
    glance = Scope(scope.run, scope.strand(), scope)
    with lock:
        if state := hold_context(glance, name, obj):
            scope.run.states[state].enter(scope)
        for place in glance.held:
            place.release(glance)
    # The audit would take a named argument with no known look-ups to be written blindly.
    return None


def hold_context(scope: Scope, name: str, obj: Any) -> str | None:
    """Credit a call with the changes that comparing an object shows until the call ends."""
    if root := lent.find(obj):
        with lock:
            root.state.enter(scope)
            root.settle(scope.outer or scope, absent=bool(root.holders))
            root.hold(scope, scope.location)
        return None
    if obj is None or watched_root(obj):
        return None
    return take(scope, {name: obj})[1].get(name)


def _reports_accesses(kind: type) -> bool:
    if issubclass(kind, dict | list | tuple | type):
        return False
    return is_structured(kind)
