"""Checks writes and payloads against the Pydantic models declared for them.

This happens as the program runs, because reading a run never imports anything. A failure is only
recorded: the program goes on with its value.
"""

import pkgutil
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from agtrace import pyproject
from agtrace.events import Violation, spell
from agtrace.tracer.scribe import snapshot
from agtrace.values.classes import attributes, inspecting, is_model

if TYPE_CHECKING:
    from agtrace.tracer.scope import Scope


class Schemas(NamedTuple):
    """An agent's models: for the state that it writes, and for the payloads that it receives."""

    state: Any = None
    payload: Any = None


def declared(state: Any, payload: Any = None) -> Schemas | None:
    for model in (state, payload):
        if model is not None and not (isinstance(model, type) and is_model(model)):
            raise TypeError(f"A schema must be a Pydantic model class, and {model!r} is not.")
    return Schemas(state, payload) if state or payload else None


def configured(scope: "Scope") -> Schemas | None:
    """Return the models that `[tool.agtrace.agents]` names for a scope's agent."""
    names = _configured_names().get(scope.agent)
    if not names:
        return None
    try:
        return declared(*(name and pkgutil.resolve_name(name) for name in names))
    except Exception as error:
        scope.gap(f"the model configured for {scope.agent} cannot be loaded ({error})")
        return None


def check_write(scope: "Scope", model: Any, seq: int, state: Any, key: str | int) -> None:
    """Check the value that one top-level key of a state has now."""
    fields: dict[Any, Any] = state if isinstance(state, dict) else attributes(state)
    forbids = model.model_config.get("extra") == "forbid"
    if key in fields and (key in model.model_fields or forbids):
        assign = model.__pydantic_validator__.validate_assignment
        _check(scope, model, seq, lambda: assign(_blank(model), key, fields[key]), key)


def _blank(model: Any) -> Any:
    """Return an instance with no fields. Defaults would run the program's factories."""
    blank = object.__new__(model)
    parts: dict[str, Any] = {"fields_set": set(), "extra": {}, "private": None}
    for name, part in parts.items():
        object.__setattr__(blank, f"__pydantic_{name}__", part)
    return blank


def check_payload(scope: "Scope", seq: int, payload: Any) -> None:
    if scope.schemas and (model := scope.schemas.payload):
        _check(scope, model, seq, partial(model.model_validate, payload, from_attributes=True))


@cache
def types_of(model: Any) -> Any:
    """Return a model without its validators, which the program did not ask to have run."""
    from pydantic import create_model

    fields: Any = {name: (field.annotation, field) for name, field in model.model_fields.items()}
    config: Any = model.model_config | {"frozen": False}
    return create_model(model.__name__, __config__=config, **fields)


def _check(
    scope: "Scope", model: Any, seq: int, validate: Callable[[], object], key: Any = None
) -> None:
    from pydantic import ValidationError

    if scope.answer:  # a served tool plays its own recorded events
        return
    try:
        with inspecting():
            validate()
        return
    except ValidationError as error:
        problems = [p for p in error.errors() if key is None or p["loc"][:1] == (key,)]
    except Exception:  # a validator that needs the other fields
        return
    for problem in problems[:1]:
        where = spell(problem["loc"]) or "payload"
        event = Violation(of=seq, model=model.__name__, key=where, problem=problem["msg"])
        event.value = snapshot(None if problem["type"] == "missing" else problem["input"])
        scope.emit(event)


@cache
def _configured_names() -> dict[str | None, tuple[str | None, str | None]]:
    try:
        agents = pyproject.nearest_table().get("agents", {})
        return {name: (table.get("state"), table.get("payload")) for name, table in agents.items()}
    except Exception:  # `agtrace check` validates the file, and says what is wrong with it
        return {}
