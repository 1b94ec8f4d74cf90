"""Watches a plain dict that a framework hands to tools as a field, such as `ctx.context`.

The program must get its own dict back, so a stand-in is given only to code that does nothing but
look into it, as `ctx.context["seats"]` does. Other code gets the dict, which is then compared.
"""

import dis
import inspect
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from agtrace import usercode
from agtrace.adapters.frameworks.hooks import intercept
from agtrace.tracer.process import observing
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.state.access import watcher_for
from agtrace.tracer.state.code import usage_of
from agtrace.tracer.state.place import Place, watched_root
from agtrace.tracer.state.registry import Registry
from agtrace.tracer.state.sites import Use, site_at
from agtrace.tracer.state.tracked import Tracked, Versions
from agtrace.values.encode import encode

lent: Registry[Place] = Registry()
"""By the identity of the dict. A run that has used one keeps it alive."""


class _Lent(Tracked):
    def _introduce(self, scope: Scope) -> Versions:
        self.root.seen = encode(self.root.obj)
        return super()._introduce(scope)


class _Root(Place):
    __slots__ = ()

    def rest(self, run: Run) -> None:
        """Keep the snapshot: the program changes its dict between turns too."""


def lend_through(cls: type, field: str) -> None:
    """Watch the dicts of `lend` wherever the user's code takes one from this field."""

    def take(_: Any, value: Any, frame: FrameType) -> Any:
        root = lent.find(value)
        if root is None or not usercode.is_users_frame(frame) or not (scope := root.state.scope()):
            return value
        with shield(scope):
            if _only_looks_into(frame, field):
                return root.stand_in
            with lock:
                root.state.enter(scope)
                root.settle(scope, absent=scope not in root.holders)
                root.state.read(scope, (), None, usercode.here(), live=True)
                root.hold(scope, usercode.here())
        return value

    intercept(cls, field, take)


def lend(scope: Scope, name: str, obj: Any) -> Any:
    """Return what to put in a turn's `context`: for a dict that nothing else watches, its place."""
    if root := lent.find(obj):
        return root
    if not isinstance(obj, dict) or id(obj) in scope.run.arguments or watched_root(obj):
        return obj
    state = _Lent(name, observing)
    state.root = _Root(state, obj)
    if watcher_for(state.root) is None:
        return obj
    lent.put(obj, state.root)
    return state.root


def _only_looks_into(frame: FrameType, field: str) -> bool:
    use = site_at(frame, field).use
    if use is Use.BIND:
        return _stays_local(frame.f_code, frame.f_lasti)
    return use in (Use.PASS_THROUGH, Use.MEMBERSHIP, Use.BLIND_CHANGE)


@lru_cache(maxsize=1024)
def _stays_local(code: CodeType, offset: int) -> bool:
    """Say whether the variable that is bound after `offset` is only ever indexed."""
    binding = next(step for step in dis.get_instructions(code) if step.offset > offset)
    if binding.opname != "STORE_FAST":
        return False
    # `usage_of` follows parameters, so present every local as one.
    flags = code.co_flags & ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    usage = usage_of(code.replace(co_argcount=code.co_nlocals, co_kwonlyargcount=0, co_flags=flags))
    return all(load.path for load in usage.loads if load.argument == binding.argval)
