"""Compares recorded values: what one keeps of another, and where a copy of one turns up."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from agtrace.audit.trees import ABSENT
from agtrace.events import Path

_SEARCHED_PARTS = 2000
_FEW_ITEMS = 4
_sorted_json = msgspec.json.Encoder(enc_hook=str, order="sorted").encode


def is_empty(value: Any) -> bool:
    return value is None or value is ABSENT or (isinstance(value, (str, list, dict)) and not value)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def is_telling(value: Any) -> bool:
    """Say whether a value is too particular to turn up somewhere else by chance."""
    if is_number(value):
        return bool(abs(value) > 256 or value % 1)
    return (
        len(value) >= 6
        if isinstance(value, str)
        else isinstance(value, (list, dict)) and bool(value)
    )


def fingerprint(value: Any) -> str:
    """Return text that is equal for equal values."""
    return _sorted_json(value).decode()


def items_missing(items: list[Any], among: list[Any]) -> list[Any]:
    """Return the items that another list lacks."""
    if among[: len(items)] == items:
        return []
    # The versions of a long list hold the same objects, which need no comparing.
    kept = set(map(id, among))
    others = [item for item in items if id(item) not in kept]
    if len(others) <= _FEW_ITEMS:
        return [item for item in others if item not in among]
    present = set(map(fingerprint, among))
    return [item for item in others if fingerprint(item) not in present]


def keeps(new: Any, old: Any) -> bool:
    """Say whether a value holds all that another held."""
    if is_empty(old) or new == old:
        return True
    if isinstance(old, list) and isinstance(new, list):
        return not items_missing(old, new) or old in new
    if isinstance(old, dict) and isinstance(new, dict):
        return all(keeps(new.get(key), part) for key, part in old.items()) or old in new.values()
    if isinstance(new, str):
        return isinstance(old, str) and _mentions(new, old)
    return isinstance(new, (list, dict)) and holds(new, old)


def vanished(old: Any, new: Any) -> list[Any]:
    """Return the items of a collection, or the text, of which a new value has nothing."""
    if isinstance(old, list):
        return items_missing(old, new) if isinstance(new, list) else old
    if isinstance(old, dict):
        kept = new if isinstance(new, dict) else {}
        gone = [{key: part} for key, part in old.items() if key not in kept and not is_empty(part)]
        return gone + [item for key in old if key in kept for item in vanished(old[key], kept[key])]
    return [old] if isinstance(old, str) and old and is_empty(new) else []


def added(old: Any, new: Any) -> Any:
    """Return what a new value brings that the old one did not have."""
    if isinstance(old, list) and isinstance(new, list):
        return items_missing(new, old)
    if isinstance(old, dict) and isinstance(new, dict):
        return {
            key: added(old.get(key), part)
            for key, part in new.items()
            if key not in old or old[key] != part
        }
    return new


def only_grew(old: Any, new: Any) -> bool:
    """Say whether a collection or a log that was not empty has only been added to."""
    if is_empty(old) or type(old) is not type(new):
        return False
    if isinstance(old, str):
        return new.startswith(old) and "\n" in new[len(old) - 1 :]
    if isinstance(old, dict):
        return all(
            key in new and (new[key] == part or only_grew(part, new[key]))
            for key, part in old.items()
        )
    return isinstance(old, list) and not items_missing(old, new)


def parts(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield a value and what it holds, with their paths, outermost first and up to a limit."""
    found = [(path, value)]
    for where, part in found:
        yield where, part
        if isinstance(part, (dict, list)):
            inner = part.items() if isinstance(part, dict) else enumerate(part)
            for key, item in islice(inner, _SEARCHED_PARTS - len(found)):
                found.append(((*where, key), item))


def holds(whole: Any, value: Any) -> bool:
    """Say whether a value is a part of another, or is written out in its text."""
    text = value if isinstance(value, str) else str(value) if is_number(value) else ""
    return any(
        (part == value and isinstance(part, bool) == isinstance(value, bool))
        or (text and isinstance(part, str) and _mentions(part, text))
        for _, part in parts(whole)
    )


def shows(whole: Any, value: Any) -> bool:
    """Say whether something particular to a value turns up in another."""
    leaves = (part for _, part in parts(value) if not isinstance(part, (list, dict)))
    return (is_telling(value) and holds(whole, value)) or any(
        holds(whole, leaf) for leaf in islice(filter(is_telling, leaves), 4) if leaf is not value
    )


def _mentions(text: str, phrase: str) -> bool:
    """Say whether a text has a phrase in it, other than inside a longer word or number."""
    at = text.find(phrase)
    while at >= 0:
        end = at + len(phrase)
        edges = text[max(at - 1, 0) : at + 1] if at else "", text[end - 1 : end + 1]
        if not any(re.fullmatch(r"[A-Za-z0-9]{2}", edge) for edge in edges):
            return True
        at = text.find(phrase, end)
    return False
