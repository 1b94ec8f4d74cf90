"""Looks at classes and objects without running any of their code."""

import dataclasses
import datetime as dt
import threading
import types
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import lru_cache
from typing import Any

from agtrace.usercode import is_users_class

_ATOMS = {
    str, int, float, bool, type(None), bytes, complex, range,
    dt.date, dt.datetime, dt.time, dt.timedelta,
}  # fmt: skip
_NAMED_ATOMS = ("decimal:Decimal", "fractions:", "pathlib", "uuid:")


class _Inspection(threading.local):
    active = False


inspection = _Inspection()
"""Active while the tracer itself runs code of the program, which is then not traced."""


@contextmanager
def inspecting() -> Iterator[None]:
    """Make `inspection` active. The hot path does this by hand, which is cheaper."""
    was_active, inspection.active = inspection.active, True
    try:
        yield
    finally:
        inspection.active = was_active


def class_name(cls: type) -> str:
    # A script that is imported rather than run goes by the name that multiprocessing gives it.
    return f"{str(cls.__module__).replace('__mp_main__', '__main__')}:{cls.__qualname__}"


def is_atom(cls: type) -> bool:
    """Say whether objects of a class, as they are recorded, cannot change."""
    return cls in _ATOMS or issubclass(cls, type | Enum) or class_name(cls).startswith(_NAMED_ATOMS)


def is_model(cls: type) -> bool:
    return hasattr(cls, "__pydantic_validator__") and hasattr(cls, "model_fields")


def is_structured(cls: type) -> bool:
    """Say whether a class is a model, a dataclass or the user's own, and so has fields."""
    return is_model(cls) or dataclasses.is_dataclass(cls) or is_users_class(cls)


def attributes(value: Any) -> dict[str, Any]:
    """Return an object's own attributes."""
    try:
        found = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        found = {}
    cls: type = type(value)
    for name, slot in _slots(cls):
        try:
            found[name] = slot.__get__(value)
        except AttributeError:
            continue
    return found


@lru_cache(maxsize=1024)
def _slots(cls: type) -> list[tuple[str, Any]]:
    return [
        (name, slot)
        for base in cls.__mro__
        if "__slots__" in base.__dict__
        for name, slot in base.__dict__.items()
        if isinstance(slot, types.MemberDescriptorType) and not name.startswith("__")
    ]
