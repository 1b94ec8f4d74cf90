"""The ways in which ADK's state is reached: contexts, the session, templates and events."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, MappingProxyType
from typing import Any

from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.flows.llm_flows.prompt import _instructions_utils as templates
from google.adk.sessions.base_session_service import BaseSessionService
from google.adk.sessions.session import Session
from google.adk.sessions.state import State

from agtrace import usercode
from agtrace.adapters.frameworks.adk.state import SessionState, visits
from agtrace.adapters.frameworks.stores import report_attribute, stand_in_for
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing
from agtrace.tracer.scope import shield
from agtrace.tracer.state import access
from agtrace.tracer.state.access import ABSENT
from agtrace.tracer.state.place import Place, places
from agtrace.values.encode import encode

Method = Callable[..., Any]

_lookup, _has = State.__getitem__, State.__contains__


def install() -> None:
    for name in ("__getitem__", "get"):
        patch(State, name)(_get)
    patch(State, "__contains__")(_contains)
    patch(State, "__setitem__")(_set)
    patch(State, "setdefault")(_setdefault)
    patch(State, "update")(_update)
    for name in ("to_dict", "__iter__"):
        patch(State, name)(_whole)
    report_attribute(Session, "state")
    ReadonlyContext.state = property(_read_only(vars(ReadonlyContext)["state"].fget))  # type: ignore[assignment,method-assign]
    patch(templates, "_render_with_regex")(partial(_render, _placeholders))
    patch(templates, "_render_with_jinja2")(partial(_render, _variables))
    patch(BaseSessionService, "_apply_temp_state")(partial(_commit, True))
    patch(BaseSessionService, "_update_session_state")(partial(_commit, False))


def _place(state: Any, caller: FrameType) -> Place | None:
    """Return the watched place, where the caller is the user or fills a node's parameters."""
    place = places.find(state._value)
    if place is None or not isinstance(place.state, SessionState):
        return None
    binds = caller.f_globals.get("__name__", "").startswith("google.adk.workflow.")
    return place if binds or usercode.is_users_frame(caller) else None


def _fetch(state: Any, key: str) -> Any:
    return _lookup(state, key) if _has(state, key) else ABSENT


def _get(original: Method) -> Method:
    def get(self: Any, key: str, *default: Any, **named: Any) -> Any:
        caller, value = sys._getframe(1), ABSENT
        if place := _place(self, caller):
            value = access.read(place, key, partial(_fetch, self, key), caller)
        return original(self, key, *default, **named) if value is ABSENT else value

    return get


def _contains(original: Method) -> Method:
    def contains(self: Any, key: str) -> bool:
        caller, found = sys._getframe(1), bool(original(self, key))
        place = _place(self, caller)
        if place and usercode.is_users_frame(caller):
            fetch = partial(self._value.get, key, ABSENT)
            access.read(place, key, fetch, caller, hands_out=False)
        elif place and not found:  # a parameter that falls back on its default
            _read_keys(place, lambda: iter([key]))
        return found

    return contains


def _write(place: Place, key: str, change: Callable[[], Any]) -> None:
    access.write(place, key, partial(place.obj.get, key, ABSENT), change)


def _set(original: Method) -> Method:
    def set_item(self: Any, key: str, value: Any) -> None:
        change = partial(original, self, key, access.unwrap(value))
        place = _place(self, sys._getframe(1))
        _write(place, key, change) if place else change()

    return set_item


def _setdefault(original: Method) -> Method:
    def setdefault(self: Any, key: str, default: Any = None) -> Any:
        caller = sys._getframe(1)
        place = _place(self, caller)
        if place is None:
            return original(self, key, default)
        if not _has(self, key):
            _write(place, key, partial(original, self, key, default))
        return access.read(place, key, partial(_fetch, self, key), caller)

    return setdefault


def _update(original: Method) -> Method:
    def update(self: Any, delta: dict[str, Any]) -> None:
        place = _place(self, sys._getframe(1))
        before = dict(self._value) if place else {}
        original(self, delta)  # all at once, as a schema may refuse it all
        if place and (scope := observing()):
            with shield(scope):
                for key, value in dict(delta).items():
                    text = encode(value)
                    place.state.write(scope, (key,), text, usercode.here(), "set", key in before)

    return update


def _whole(original: Method) -> Method:
    def whole(self: Any) -> Any:
        caller = sys._getframe(1)
        if (place := _place(self, caller)) and usercode.is_users_frame(caller):
            access.read_whole(place, hands_out=False)
        return original(self)

    return whole


def _read_only(original: Method) -> Method:
    def state(self: Any) -> Any:
        if usercode.is_users_frame(sys._getframe(1)):
            return MappingProxyType(stand_in_for(self._invocation_context.session.state))
        return original(self)

    return state


def _render(keys_in: Callable[[str], Iterator[str]], original: Method) -> Method:
    async def render(template: str, context: Any) -> Any:
        text = await original(template, context)
        if visit := visits.get(id(context.session.state)):
            _read_keys(visit.place, partial(keys_in, template))
        return text

    return render


def _placeholders(template: str) -> Iterator[str]:
    found = templates._TEMPLATE_VAR_PATTERN.findall(template)
    names = (placeholder.strip("{}").strip().removesuffix("?") for placeholder in found)
    return filter(templates._is_valid_state_name, names)


def _variables(template: str) -> Iterator[str]:
    from jinja2 import Environment, meta, nodes

    tree = Environment().parse(template)
    yield from sorted(meta.find_undeclared_variables(tree) - {"state", "artifact"})
    for lookup in tree.find_all((nodes.Getitem, nodes.Getattr)):
        if getattr(getattr(lookup, "node", None), "name", None) == "state":
            key = getattr(lookup, "attr", None) or getattr(getattr(lookup, "arg", 0), "value", None)
            yield from [key] if isinstance(key, str) and key != "get" else []


def _read_keys(place: Place, keys: Callable[[], Iterator[str]]) -> None:
    if scope := observing():
        with shield(scope):
            for key in dict.fromkeys(keys()):
                value = encode(place.obj[key]) if key in place.obj else None
                place.state.read(scope, (key,), value, None, missing=value is None)


def _commit(temporary: bool, original: Method) -> Method:
    def commit(self: Any, session: Any, event: Any) -> None:
        delta = event.actions.state_delta if event.actions else ()
        keys = [key for key in delta if key.startswith(State.TEMP_PREFIX) == temporary]
        before = {key: session.state[key] for key in keys if key in session.state}
        original(self, session, event)
        if keys and (visit := visits.get(id(session.state))) and (scope := observing()):
            with shield(scope):
                visit.commit(scope, event, keys, before)

    return commit
