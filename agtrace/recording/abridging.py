"""Spares a reader that needs no whole text the memory for each version of one that grows."""

from typing import Any

from agtrace.values.pieces import LARGE, Assembler


class Abridger(Assembler):
    """Gives only the start of a text that is too long for a line. Equal texts stay equal."""

    def __init__(self, typed: bool) -> None:
        super().__init__(typed)
        self._starts: dict[str | None, str] = {None: ""}

    def add(self, identity: str, base: str | None, value: Any) -> None:
        if type(value) is str and base in self._starts:
            start = self._starts[base]
            start = self._starts[identity] = start + value[: LARGE - len(start)]
            base, value = None, start + identity * (len(start) == LARGE)
        super().add(identity, base, value)
