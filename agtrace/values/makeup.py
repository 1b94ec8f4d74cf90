"""What a value was made of when it was encoded, which shows quickly that it has not changed."""

from collections.abc import Callable
from gc import get_referents
from typing import Any

from agtrace.values.classes import inspection


class Makeup:
    """`held` is what the parts in `holders` referred to, and `write` gave `text` for the value."""

    __slots__ = ("_held", "_holders", "_value", "_write", "text")

    def __init__(
        self,
        value: Any,
        write: Callable[[Any], bytes],
        text: bytes,
        holders: list[Any],
        held: list[Any],
    ) -> None:
        self._value, self._write, self.text = value, write, text
        self._holders, self._held = holders, held

    def is_unchanged(self) -> bool:
        """Say whether the value is sure to be encoded as `text` still. False proves nothing."""
        was_active, inspection.active = inspection.active, True
        try:
            # Equal parts make it safe to write again, which tells 1 from True and shows the keys.
            is_safe = get_referents(*self._holders) == self._held
            return is_safe and self._write(self._value) == self.text
        except Exception:  # something new is in it, with a strange `==`
            return False
        finally:
            inspection.active = was_active
