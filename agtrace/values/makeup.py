"""What a value was made of when it was encoded, which shows quickly that it has not changed."""

from collections.abc import Iterable
from gc import get_referents
from itertools import chain
from operator import is_
from typing import Any

import orjson

from agtrace.values.classes import inspection

_FENCE = [object()]
"""Stands between holders, or an item could move unseen from the end of one to the next."""


class Makeup:
    """That of plain data. `held` is what the lists and dicts in `holders` referred to."""

    __slots__ = ("_held", "_holders", "text")

    def __init__(self, text: bytes, holders: list[Any], held: list[Any]) -> None:
        self.text, self._holders, self._held = text, holders, held

    def is_unchanged(self) -> bool:
        """Say whether the value is sure to be encoded as `text` still. False proves nothing."""
        holders = self._holders
        was_active, inspection.active = inspection.active, True
        try:
            # Equal parts make it safe to write again, which tells 1 from True and shows the keys.
            return get_referents(*holders) == self._held and orjson.dumps(holders[0]) == self.text
        except Exception:  # something new is in it, with a strange `==`
            return False
        finally:
            inspection.active = was_active


class MakeupOfObjects(Makeup):
    """Objects are slow to write again, so this asks for the very same parts and keys."""

    __slots__ = ("_dicts", "_keys")

    def __init__(self, text: bytes, containers: list[Any], objects: list[Any]) -> None:
        fields = [part for part in get_referents(*objects) if type(part) is dict]
        holders = list({id(part): part for part in (*containers, *objects, *fields)}.values())
        fenced: list[Any] = [_FENCE] * (2 * len(holders))
        fenced[::2] = holders
        super().__init__(text, fenced, get_referents(*fenced))
        self._dicts = [holder for holder in holders if issubclass(type(holder), dict)]
        self._keys = list(self._keys_now())

    def is_unchanged(self) -> bool:
        held = get_referents(*self._holders)
        try:
            return (
                len(held) == len(self._held)
                and all(map(is_, held, self._held))
                and all(map(is_, self._keys_now(), self._keys))
            )
        except RuntimeError:  # another thread is changing it
            return False

    def _keys_now(self) -> Iterable[Any]:
        # The collector passes over keys that are text.
        return chain.from_iterable(map(dict.keys, self._dicts))
