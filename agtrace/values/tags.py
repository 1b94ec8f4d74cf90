"""The tagged form of a value, and the plain data that people and detectors read it as."""

import re
from typing import Any

import orjson

TAG = "$type"
MASK = re.compile(r"\[masked:([\w-]+?)/(\d{1,6}):([0-9a-f]{12})(?:@(\d+)-(\d+))?\]")
"""What a secret is stored as: its form, its length, a keyed digest, and for a part its bounds."""


def tagged(name: str, value: Any, /, **details: Any) -> dict[str, Any]:
    return {TAG: name, **details, "value": value}


def tag_of(tree: Any) -> str | None:
    return tree.get(TAG) if type(tree) is dict else None


def plain(tree: Any) -> Any:
    """Return a stored value without its tags: tuples as lists, objects as dicts, dates as text."""
    if isinstance(tree, list | tuple):
        return [plain(item) for item in tree]
    if type(tree) is not dict:
        return tree
    fields = {key: plain(item) for key, item in tree.items()}
    return untag(fields) if TAG in fields else fields


def untag(node: dict[str, Any]) -> Any:
    """Return the plain form of one tagged node whose children are plain already."""
    if "value" not in node:  # the program's own dict, made plain before
        return node
    value = node["value"]
    try:
        match node[TAG]:
            case "int":
                return int(str(value), 10)
            case "dict":
                return {_key_text(key): item for key, item in value or ()}
            case "exception":
                return f"{short_name(node['class'])}: {value}".removesuffix(": ")
            case "opaque":
                return value or f"<{short_name(node['class'])}>"
            case "state":
                return f"<shared {value}>"
            case "cut":
                return f"<not recorded: {value}>"
    except (KeyError, TypeError, ValueError, AttributeError):
        pass  # A masked, huge or damaged value is shown as it is stored.
    return value


def short_name(class_name: str) -> str:
    return class_name.rpartition(":")[2].rpartition(".")[2]


def _key_text(key: Any) -> str:
    if isinstance(key, str | int):
        return str(key)
    return orjson.dumps(key, default=str).decode()
