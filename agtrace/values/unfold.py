"""Opens up one object that JSON cannot say, a single level deep, as a tagged node."""

import dataclasses
import datetime as dt
import enum
import re
import types
from collections import defaultdict, deque
from collections.abc import Callable
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

from agtrace.usercode import is_users_class
from agtrace.values.classes import attributes, class_name, is_model
from agtrace.values.special import SPECIAL
from agtrace.values.tags import TAG, tagged

Node = dict[str, Any]

LARGEST_ARRAY = 1_000_000

STAND_INS: dict[type, Callable[[Any], Any]] = {}
"""For a type that is recorded as something else, the function that returns that."""

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_CODE = (type, types.FunctionType, types.MethodType, types.ModuleType, types.BuiltinFunctionType)
_BASES = (dict, list, tuple, set, frozenset, str, int, float, bytes)
_TEXTUAL = {
    "decimal:Decimal": "decimal",
    "fractions:Fraction": "fraction",
    "uuid:UUID": "uuid",
    "builtins:complex": "complex",
}
_own = object.__getattribute__
_OF_A_MODEL = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
_parts_of_model = attrgetter(*_OF_A_MODEL)


class Verbatim(dict[str, Any]):
    """A tree that is in the stored form already."""


@lru_cache(maxsize=1024)
def unfolder(kind: type) -> Callable[[Any], Node]:
    """Return what makes a node whose parts are still the program's own objects.

    It never raises. It may run the program's code, so call it with `inspection` active.
    """
    name = class_name(kind)
    try:
        if _of_class(kind) is _model:  # the commonest, which needs no guard
            return partial(_model, name)
        unfold = _of_kind(kind, name)
    except Exception:
        return lambda _: _unknown(name)

    def guarded(value: Any) -> Node:
        try:
            return unfold(value)
        except Exception:
            return _unknown(name)

    return guarded


def _unknown(name: str) -> Node:
    return {TAG: "opaque", "class": name, "value": None}


def _of_kind(kind: type, name: str) -> Callable[[Any], Node]:
    if standard := _STANDARD.get(kind):
        return standard
    if tag := _TEXTUAL.get(name):
        return lambda value: {TAG: tag, "value": str(value)}
    if name.startswith("pathlib"):
        return lambda value: tagged("path", str(value), name=kind.__name__)
    return partial(_of_class(kind), name)


def _of_class(kind: type) -> Callable[[str, Any], Node]:
    if issubclass(kind, enum.Enum):
        return lambda name, value: {TAG: "enum", "class": name, "value": value._value_}
    if issubclass(kind, BaseException):
        return _exception
    if kind.__module__ == "numpy" and hasattr(kind, "tolist"):
        return _array
    if hasattr(kind, "get_secret_value"):
        return lambda name, value: {TAG: "secret", "class": name, "value": value.get_secret_value()}
    if is_model(kind):
        return _model
    if issubclass(kind, _BASES):
        return _subclass
    if dataclasses.is_dataclass(kind) or kind is types.SimpleNamespace or is_users_class(kind):
        return lambda name, value: {TAG: "object", "class": name, "value": attributes(value)}
    return _opaque


def _model(name: str, value: Any) -> Node:
    try:
        if type(value).__getattribute__ is _own:  # type: ignore[comparison-overlap]
            fields, given, extra, private = _parts_of_model(value)
        else:
            fields, given, extra, private = (_own(value, part) for part in _OF_A_MODEL)
        if extra:
            fields = fields | extra
        node = {TAG: "model", "class": name, "value": fields}
        if len(given) != len(fields):
            node["unset"] = [field for field in fields if field not in given]
        if private:
            node["private"] = private
    except Exception:  # it is still being made
        return _unknown(name)
    return node


def _exception(name: str, error: BaseException) -> Node:
    fields = attributes(error)
    fields.pop("__notes__", None)
    node: Node = {TAG: "exception", "class": name, "args": list(error.args), "fields": fields}
    if isinstance(error, OSError) and error.filename is not None:
        node["filename"] = error.filename
    if error.__cause__ is not None:
        node["cause"] = error.__cause__
    if special := SPECIAL.get(name):
        node["parts"] = special.describe(error)
    return node | {"value": _printable(str(error))}


def _array(name: str, array: Any) -> Node:
    if array.size > LARGEST_ARRAY:
        return tagged("cut", "too large")
    about = {"class": name, "dtype": array.dtype.str, "shape": list(array.shape)}
    return tagged("numpy", array.tolist(), **about)


def _subclass(name: str, value: Any) -> Node:
    base: Any = next(base for base in _BASES if issubclass(type(value), base))
    node: Node = {TAG: "subclass", "class": name}
    if isinstance(value, defaultdict):
        factory: Any = value.default_factory
        node["factory"] = factory and class_name(factory)
    if fields := attributes(value):
        node["fields"] = fields
    if base is dict:
        # An OrderedDict keeps its order apart from the storage that it inherits.
        ordered = hasattr(type(value), "move_to_end")
        return node | {"value": dict(value.items() if ordered else dict.items(value))}
    if base in (str, int, float, bytes):
        return node | {"value": getattr(base, f"__{base.__name__}__")(value)}
    return node | {"value": base(base.__iter__(value))}


def _opaque(name: str, value: Any) -> Node:
    """Keep a repr that says what the object holds. One like `<Lock at 0x...>` does not."""
    if special := SPECIAL.get(name):
        return {TAG: "object", "class": name, "value": special.describe(value)}
    if isinstance(value, _CODE):
        label = f"<{getattr(value, '__qualname__', value.__name__)}>"
    else:
        text = repr(value)
        label = "" if text.startswith("<") else _printable(_ADDRESS.sub("", text))
    return {TAG: "opaque", "class": name, "value": label or None}


def _bytes(value: bytes) -> Node:
    # Text, not base64, so that masking can see into it.
    try:
        return tagged(type(value).__name__, value.decode())
    except UnicodeDecodeError:
        return tagged(type(value).__name__, value.decode("latin-1"), encoding="latin-1")


def _moment(value: dt.datetime | dt.time) -> Node:
    zone = getattr(value.tzinfo, "key", None)
    details = {"zone": zone, "fold": value.fold} if zone or value.fold else {}
    return {TAG: type(value).__name__, **details, "value": value.isoformat()}


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


_STANDARD: dict[type, Callable[[Any], Node]] = {
    tuple: lambda value: {TAG: "tuple", "value": [*value]},
    set: lambda value: tagged("set", list(value)),
    frozenset: lambda value: tagged("frozenset", list(value)),
    deque: lambda value: tagged("deque", list(value), maxlen=value.maxlen),
    range: lambda value: tagged("range", [value.start, value.stop, value.step]),
    bytes: _bytes,
    bytearray: _bytes,
    dt.datetime: _moment,
    dt.time: _moment,
    dt.date: lambda value: tagged("date", value.isoformat()),
    dt.timedelta: lambda value: tagged(
        "timedelta", [value.days, value.seconds, value.microseconds]
    ),
}
