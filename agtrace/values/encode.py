"""Takes a snapshot of any value, within a budget and without ever raising."""

import dataclasses
import datetime as dt
import enum
import math
import re
import threading
import types
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from gc import get_referents
from itertools import islice
from typing import Any

import orjson

from agtrace.usercode import is_users_class
from agtrace.values.tags import TAG, tagged

MAX_NODES = 2_000_000
MAX_DEPTH = 60

Encoder = Callable[[Any], Any]

STAND_INS: dict[type, Encoder] = {}
"""For a type that is recorded as something else, the function that returns that."""

_SCALARS = frozenset({str, int, float, bool, type(None)})
_only_json = (_SCALARS | {dict, list}).issuperset
_TAG_KEY = f'"{TAG}"'.encode()
_WIDE = 512
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_CODE = (type, types.FunctionType, types.MethodType, types.ModuleType, types.BuiltinFunctionType)
_TEXTUAL = {
    "decimal:Decimal": "decimal",
    "fractions:Fraction": "fraction",
    "uuid:UUID": "uuid",
    "builtins:complex": "complex",
}


class _Inspection(threading.local):
    active = False


inspection = _Inspection()
"""Active while the tracer itself runs code of the program, which is then not traced."""


class Verbatim(dict[str, Any]):
    """A tree that is in the stored form already."""


def encode(value: Any) -> bytes:
    """Return a value as tagged JSON."""
    if _looks_like_json(value):
        try:
            text = orjson.dumps(value)
        except TypeError:  # a huge integer, a lone surrogate or a key that is not text
            pass
        else:
            # orjson writes NaN as null. Looking for one byte is far quicker than for a word.
            tag_clash = 36 in text and _TAG_KEY in text
            if not tag_clash and (b"null" not in text or not _has_odd_float(value)):
                return text
    return orjson.dumps(to_tree(value))


def to_tree(value: Any) -> Any:
    """Return a value as the data that `encode` would write."""
    was_active, inspection.active = inspection.active, True
    try:
        return _Walk().tree(value, 0)
    finally:
        inspection.active = was_active


def class_name(cls: type) -> str:
    # A script that is imported rather than run goes by the name that multiprocessing gives it.
    return f"{str(cls.__module__).replace('__mp_main__', '__main__')}:{cls.__qualname__}"


def attributes(value: Any) -> dict[str, Any]:
    """Return an object's own attributes, running none of its code."""
    try:
        found = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        found = {}
    for cls in type(value).__mro__:
        if "__slots__" in cls.__dict__:
            for name, slot in cls.__dict__.items():
                if isinstance(slot, types.MemberDescriptorType) and not name.startswith("__"):
                    try:
                        found[name] = slot.__get__(value)
                    except AttributeError:
                        continue
    return found


def is_model(cls: type) -> bool:
    return hasattr(cls, "__pydantic_validator__") and hasattr(cls, "model_fields")


def _looks_like_json(value: Any) -> bool:
    """Check every type in a value, a level at a time, at the speed of C.

    The limits send cyclic and exponentially shared values to the slow walk.
    """
    level, depth, budget = [value], MAX_DEPTH, MAX_NODES
    while level:
        if not depth or not _only_json(map(type, level)):
            return False
        depth -= 1
        if len(level) <= _WIDE:
            level = get_referents(*level)
        else:
            parents, level = level, []
            for at in range(0, len(parents), _WIDE):
                level += get_referents(*parents[at : at + _WIDE])
                if len(level) > budget:
                    return False
            budget -= len(level)
    return True


def _has_odd_float(value: Any) -> bool:
    level = [value]
    while level:
        if not math.isfinite(sum([item for item in level if type(item) is float])):
            return True
        level = get_referents(*level)
    return False


class _Walk:
    """One pass over a value that holds more than JSON can say."""

    def __init__(self) -> None:
        self._budget = MAX_NODES
        self._open: set[int] = set()
        self._seen: dict[int, tuple[Any, Any, int]] = {}

    def tree(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._budget -= 1
        if kind is str:
            self._budget -= len(value) >> 8
            return value if value.isascii() else _text(value)
        if kind in _SCALARS:
            return _number(value)
        identity = id(value)
        if seen := self._seen.get(identity):
            # A shared part costs its size again, but is not walked again.
            self._budget -= seen[2]
            return seen[1] if self._budget > 0 else tagged("cut", "too large")
        if identity in self._open:
            return tagged("cut", "refers to itself")
        if depth > MAX_DEPTH or self._budget < 0:
            return tagged("cut", "too deep" if depth > MAX_DEPTH else "too large")
        before = self._budget
        self._open.add(identity)
        try:
            tree = self._compound(value, kind, depth + 1)
        except Exception:
            tree = tagged("opaque", None, **{"class": class_name(kind)})
        self._open.discard(identity)
        self._seen[identity] = value, tree, before - self._budget
        return tree

    def _items(self, items: Iterable[Any], depth: int) -> list[Any]:
        allowed = max(self._budget, 0) + 1
        taken = list(islice(items, allowed))
        trees = [self.tree(item, depth) for item in taken]
        if len(taken) == allowed:
            trees.append(tagged("cut", "too large"))
        return trees

    def _mapping(self, mapping: dict[Any, Any], depth: int) -> Any:
        pairs = list(dict.items(mapping))
        if all(type(key) is str and key != TAG and _text(key) is key for key, _ in pairs):
            return {key: self.tree(item, depth) for key, item in pairs}
        return tagged("dict", [self._items(pair, depth + 1) for pair in pairs])

    def _compound(self, value: Any, kind: type, depth: int) -> Any:
        if kind is dict:
            return self._mapping(value, depth)
        if kind is list:
            return self._items(value, depth)
        if kind is Verbatim:
            return dict(value)
        if stand_in := STAND_INS.get(kind):
            return self.tree(stand_in(value), depth - 1)
        if kind is tuple:
            return tagged("tuple", self._items(value, depth))
        if kind is set or kind is frozenset:
            return tagged(kind.__name__, sorted(self._items(value, depth), key=orjson.dumps))
        if kind is deque:
            return tagged("deque", self._items(value, depth), maxlen=value.maxlen)
        return _standard(value, kind) or self._instance(value, kind, depth)

    def _instance(self, value: Any, kind: type, depth: int) -> Any:
        about: dict[str, Any] = {"class": class_name(kind)}
        if issubclass(kind, enum.Enum):
            return tagged("enum", self.tree(value._value_, depth), **about)
        if issubclass(kind, BaseException):
            about["args"] = self._items(value.args, depth)
            if issubclass(kind, OSError) and value.filename is not None:
                about["filename"] = self.tree(value.filename, depth)
            fields = attributes(value)
            fields.pop("__notes__", None)
            about["fields"] = self._mapping(fields, depth)
            return tagged("exception", _printable(str(value)), **about)
        if kind.__module__ == "numpy" and hasattr(value, "tolist"):
            if value.size > self._budget:
                return tagged("cut", "too large")
            about |= {"dtype": value.dtype.str, "shape": list(value.shape)}
            return tagged("numpy", self.tree(value.tolist(), depth), **about)
        if hasattr(kind, "get_secret_value"):
            return tagged("secret", self.tree(value.get_secret_value(), depth), **about)
        if is_model(kind):
            return self._model(value, about, depth)
        for base in (dict, list, tuple, set, frozenset, str, int, float, bytes):
            if issubclass(kind, base):
                return self._subclass(value, base, about, depth)
        structured = dataclasses.is_dataclass(kind) or kind is types.SimpleNamespace
        if structured or is_users_class(kind):
            return tagged("object", self._mapping(attributes(value), depth), **about)
        return tagged("opaque", _label(value), **about)

    def _model(self, value: Any, about: dict[str, Any], depth: int) -> Any:
        own = object.__getattribute__
        fields = own(value, "__dict__") | (own(value, "__pydantic_extra__") or {})
        if unset := sorted(fields.keys() - own(value, "__pydantic_fields_set__")):
            about["unset"] = unset
        if private := own(value, "__pydantic_private__"):
            about["private"] = self._mapping(private, depth)
        return tagged("model", self._mapping(fields, depth), **about)

    def _subclass(self, value: Any, base: Any, about: dict[str, Any], depth: int) -> Any:
        fields = attributes(value)
        if isinstance(value, defaultdict):
            factory: Any = value.default_factory
            about["factory"] = factory and class_name(factory)
            fields.pop("default_factory", None)
        if fields:
            about["fields"] = self._mapping(fields, depth)
        content: Any
        if base is dict:
            # An OrderedDict keeps its order apart from the storage that it inherits.
            ordered = hasattr(value, "move_to_end")
            content = dict(value.items() if ordered else dict.items(value))
        else:
            content = str.__str__(value) if base is str else base(value)
        return tagged("subclass", self.tree(content, depth), **about)


def _standard(value: Any, kind: type) -> Any:
    """Return the tree of a standard type that has no parts, or None."""
    if kind is bytes or kind is bytearray:
        # Text, not base64, so that masking can see into it.
        try:
            return tagged(kind.__name__, value.decode())
        except UnicodeDecodeError:
            return tagged(kind.__name__, value.decode("latin-1"), encoding="latin-1")
    if kind is dt.datetime or kind is dt.time:
        zone = getattr(value.tzinfo, "key", None)
        details = {"zone": zone, "fold": value.fold} if zone or value.fold else {}
        return tagged(kind.__name__, value.isoformat(), **details)
    if kind is dt.date:
        return tagged("date", value.isoformat())
    if kind is dt.timedelta:
        return tagged("timedelta", [value.days, value.seconds, value.microseconds])
    if kind is range:
        return tagged("range", [_number(end) for end in (value.start, value.stop, value.step)])
    if name := _TEXTUAL.get(class_name(kind)):
        return tagged(name, str(value))
    if kind.__module__.startswith("pathlib"):
        return tagged("path", _text(str(value)), name=kind.__name__)
    return None


def _number(value: Any) -> Any:
    if type(value) is float and not math.isfinite(value):
        return tagged("float", repr(value))
    if type(value) is int and not -(2**63) <= value < 2**64:
        # Python refuses to print very long integers in decimal.
        return tagged("int", str(value) if value.bit_length() < 2000 else hex(value))
    return value


def _text(value: str) -> Any:
    try:
        value.encode()
    except UnicodeEncodeError:
        return tagged("str", value.encode("unicode_escape").decode())
    return value


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _label(value: Any) -> str | None:
    """Return a repr that says what an object holds. One like `<Lock at 0x...>` does not."""
    if isinstance(value, _CODE):
        return f"<{getattr(value, '__qualname__', value.__name__)}>"
    text = repr(value)
    return None if text.startswith("<") else _printable(_ADDRESS.sub("", text))
