"""What plain data was made of when it was encoded, which shows quickly that it has not changed."""

from gc import get_referents
from typing import Any

import orjson

from agtrace.values.classes import inspection


class Makeup:
    """`held` is what the lists and dicts in `holders`, the value first, referred to."""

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
