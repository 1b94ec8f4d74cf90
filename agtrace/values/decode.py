"""Rebuilds a stored value for replay, from classes that the program has itself imported."""

import datetime as dt
import enum
import pathlib
import sys
import types
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn
from uuid import UUID
from zoneinfo import ZoneInfo

from agtrace.values.classes import class_name, is_model
from agtrace.values.special import SPECIAL
from agtrace.values.tags import TAG, short_name
from agtrace.values.unfold import STAND_INS, Verbatim

_SIMPLE: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "float": float,
    "int": lambda text: int(text, 0),
    "str": lambda text: text.encode().decode("unicode_escape"),
    "date": dt.date.fromisoformat,
    "timedelta": lambda parts: dt.timedelta(*parts),
    "range": lambda parts: range(*parts),
    "decimal": Decimal,
    "fraction": Fraction,
    "uuid": UUID,
    "complex": complex,
}


class Unfaithful(Exception):
    """A stored value cannot be turned back into what it was."""


class Unrecorded:
    """Takes the place of an object that was not stored, where the program may never touch it."""

    def __init__(self, tree: dict[str, Any], touched: Callable[[Unfaithful], NoReturn]) -> None:
        self._tree, self._touched = tree, touched

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # only Python asking what it can do
            raise AttributeError(name)
        self._touched(_problem(self._tree))

    def __repr__(self) -> str:
        return str(self._tree["value"] or f"<unrecorded {self._tree.get('class')}>")


STAND_INS[Unrecorded] = lambda unrecorded: Verbatim(unrecorded._tree)


def decode(tree: Any, known: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """Return a fresh copy of the value that a tree was made from.

    `known` supplies what no tree can hold, such as shared state, or raises `Unfaithful`.
    """
    if type(tree) is list:
        return [decode(item, known) for item in tree]
    if type(tree) is not dict:
        return tree
    if TAG not in tree:
        return {key: decode(item, known) for key, item in tree.items()}
    if tree[TAG] in ("opaque", "cut", "state", "argument", "part"):
        return (known or refuse)(tree)
    node = {key: decode(item, known) for key, item in tree.items() if key != "cause"}
    try:
        built = _build(node[TAG], node["value"], node)
        if "cause" in tree:
            with suppress(Unfaithful):  # often from a library that only the tool's body imports
                built.__cause__ = decode(tree["cause"], known)
        return built
    except Unfaithful:
        raise
    except Exception as error:
        raise Unfaithful(f"a {node.get('class', node[TAG])} that cannot be rebuilt") from error


def refuse(tree: dict[str, Any]) -> NoReturn:
    raise _problem(tree)


def _problem(tree: dict[str, Any]) -> Unfaithful:
    if tree[TAG] == "opaque":
        return Unfaithful(f"a {short_name(tree['class'])} object, which cannot be stored")
    return Unfaithful(f"a value that was not stored whole ({tree['value']})")


def _build(tag: str, value: Any, node: dict[str, Any]) -> Any:
    if simple := _SIMPLE.get(tag):
        return simple(value)
    if tag in ("bytes", "bytearray"):
        data = value.encode("latin-1" if "encoding" in node else "utf-8")
        return data if tag == "bytes" else bytearray(data)
    if tag in ("datetime", "time"):
        moment = getattr(dt, tag).fromisoformat(value).replace(fold=node.get("fold", 0))
        return moment.replace(tzinfo=ZoneInfo(node["zone"])) if node.get("zone") else moment
    if tag == "deque":
        return deque(value, node["maxlen"])
    if tag == "path":
        return getattr(pathlib, node["name"])(value)
    if special := SPECIAL.get(node["class"]):
        return special.rebuild(node.get("parts", value))
    cls = _imported(node["class"])
    if tag == "enum" and issubclass(cls, enum.Enum):
        return cls(value)
    if tag == "secret" and hasattr(cls, "get_secret_value"):
        return cls(value)
    if tag == "numpy":
        array = sys.modules["numpy"].array(value, node["dtype"]).reshape(node["shape"])
        return array if cls is type(array) else array[()]
    if tag == "model" and is_model(cls):
        return _model(cls, value, node)
    if tag == "exception" and issubclass(cls, BaseException):
        return _exception(cls, node)
    if tag == "subclass":
        return _subclass(cls, value, node)
    return _fill(cls() if cls is types.SimpleNamespace else object.__new__(cls), value)


def _imported(name: str) -> Any:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    if isinstance(found, type):
        return found
    # Classes defined in a function, or made by subscripting, have no path in their module.
    unseen: list[type] = [object]
    while unseen:
        if class_name(cls := unseen.pop()) == name:
            return cls
        unseen += type.__subclasses__(cls)
    raise Unfaithful(f"a {name.replace(':', '.')}, which the program has not imported")


def _fill(instance: Any, fields: dict[str, Any]) -> Any:
    for name, value in fields.items():
        if isinstance(getattr(type(instance), name, None), types.MemberDescriptorType):
            object.__setattr__(instance, name, value)
        else:
            vars(instance)[name] = value
    return instance


def _model(cls: Any, fields: dict[str, Any], node: dict[str, Any]) -> Any:
    model, put = object.__new__(cls), object.__setattr__
    extra = None
    if cls.model_config.get("extra") == "allow":
        extra = {name: value for name, value in fields.items() if name not in cls.model_fields}
    put(model, "__dict__", {name: fields[name] for name in fields if name not in (extra or ())})
    put(model, "__pydantic_extra__", extra)
    put(model, "__pydantic_fields_set__", fields.keys() - node.get("unset", ()))
    put(model, "__pydantic_private__", node.get("private"))
    return model


def _exception(cls: Any, node: dict[str, Any]) -> Any:
    """Rebuild an exception without its own `__init__`, whose parameters are unknown."""
    base = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    arguments = node["args"] + ([node["filename"]] if "filename" in node else [])
    error = base.__new__(cls, *arguments)
    base.__init__(error, *arguments)
    return _fill(error, node["fields"])


def _subclass(cls: Any, content: Any, node: dict[str, Any]) -> Any:
    base = type(content)
    instance: Any
    if base in (dict, list, set):
        instance = base.__new__(cls)
        standard = next(c for c in cls.__mro__ if c.__module__ in ("builtins", "collections"))
        if isinstance(instance, defaultdict):
            instance.default_factory = node["factory"] and _imported(node["factory"])
            dict.update(instance, content)
        else:
            standard.__init__(instance, content)
    else:
        instance = base.__new__(cls, content)
    return _fill(instance, node.get("fields", {}))
