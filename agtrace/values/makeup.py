"""What a value was made of when it was encoded, which shows quickly that it has not changed."""

from collections.abc import Callable
from gc import get_referents
from typing import Any

from msgspec import Struct

from agtrace.values.classes import inspection


class Makeup(Struct):
    """`write` gave `text` for the value, and `held` is what the parts in `holders` referred to."""

    text: bytes
    value: Any
    write: Callable[[Any], bytes]
    holders: list[Any]
    held: list[Any]

    def is_unchanged(self) -> bool:
        """Say whether the value is sure to be encoded as `text` still. False proves nothing."""
        was_active, inspection.active = inspection.active, True
        try:
            # Equal parts make it safe to write again, which tells 1 from True and shows the keys.
            return get_referents(*self.holders) == self.held and self.write(self.value) == self.text
        except Exception:  # something new is in it, with a strange `==`
            return False
        finally:
            inspection.active = was_active
