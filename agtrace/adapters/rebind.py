"""Reaches the names that the user's modules bound before tracing began.

`from time import time` at the top of a file runs before the first decorator does.
"""

import _thread
import sys
from contextlib import suppress
from types import FunctionType
from typing import Any

from agtrace.adapters.patching import replaced
from agtrace.adapters.runtime.clocks import traced_now
from agtrace.adapters.runtime.locks import TracedLock
from agtrace.usercode import is_users_module
from agtrace.values.classes import is_model


def rebind_early_imports() -> None:
    locks: dict[int, TracedLock] = {}
    for name in [name for name in list(sys.modules) if is_users_module(name)]:
        namespace = vars(sys.modules[name])
        stale_models = False
        for key, value in list(namespace.items()):
            if type(value) in (_thread.LockType, _thread.RLock):
                namespace[key] = locks.setdefault(id(value), TracedLock(value))
            elif replacement := _replacement(value):
                namespace[key] = replacement
            elif issubclass(type(value), type) and value.__module__ == name:
                with suppress(Exception):
                    stale_models = _rebind_defaults(value, stale_models)


def _replacement(value: Any) -> Any:
    known = replaced.get(id(value))
    return known[1] if known else traced_now(value)


def _rebind_defaults(cls: Any, stale_models: bool) -> bool:
    """Replace default factories such as `datetime.now`. Say whether later models may be stale."""
    if is_model(cls):
        for field in cls.model_fields.values():
            if replacement := _replacement(field.default_factory):
                field.default_factory, stale_models = replacement, True
        if stale_models and cls.__pydantic_complete__:  # it may hold an earlier one
            cls.model_rebuild(force=True)
    elif isinstance(initialiser := vars(cls).get("__init__"), FunctionType):
        for cell in initialiser.__closure__ or ():  # where a dataclass keeps its factories
            if replacement := _replacement(cell.cell_contents):
                cell.cell_contents = replacement
    return stale_models
