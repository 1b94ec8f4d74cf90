"""The stand-in for a list that is a whole state."""

import sys
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from agtrace import usercode
from agtrace.tracer.state import access
from agtrace.tracer.state.bytecode import BLIND_CHANGES
from agtrace.tracer.state.collections import change_whole
from agtrace.tracer.state.place import Place, Whole
from agtrace.tracer.state.routes import Stop
from agtrace.values.classes import inspecting
from agtrace.values.stretch import Text
from agtrace.values.unfold import STAND_INS

_READERS = (
    "__add__", "__contains__", "__eq__", "__getitem__", "__iter__", "__mul__", "__ne__",
    "__repr__", "__reversed__", "__rmul__", "copy", "count", "index", "pop",
)  # fmt: skip
_CHANGERS = (
    "__delitem__", "__iadd__", "__setitem__", "pop", "remove", "reverse", "sort",
    *(BLIND_CHANGES & set(dir(list))),
)  # fmt: skip


class WatchedList(list[Any]):
    """The list itself from here on, so that C code such as `heapq` cannot lose an item.

    What such code changes is found by comparing. The list that it was made from is kept equal.
    """

    __slots__ = ("_original", "_place")

    _original: list[Any]
    _place: Place

    def __new__(cls, *args: Any) -> Any:
        return list(*args)  # `type(state)(...)` must give an ordinary list

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return list

    def _mirror(self, since: int = 0) -> None:
        self._original[since:] = list.__getitem__(self, slice(since, None))

    def __radd__(self, other: Any) -> Any:
        """Report `other + state`, for which the other list then takes the items unseen."""
        access.read_whole(self._place, hands_out=True)
        return NotImplemented

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        memo[id(self)] = copied = []  # type: ignore[var-annotated]
        copied += (deepcopy(item, memo) for item in self)
        return copied

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (), None, iter(self)

    __hash__ = None


class WholeList(Whole):
    """While nobody has read the list and it equals its copy, its old items are not looked into."""

    __slots__ = ()

    def text(self) -> Text:
        if self.long and not self.long.is_open:
            self.long.is_open = not self._equals_its_copy()
        return super().text()

    def is_out_of_reach(self) -> bool:
        return not self.holders and self._equals_its_copy()

    def _equals_its_copy(self) -> bool:
        try:
            with inspecting():
                return list.__eq__(self.obj, self.obj._original) is True
        except Exception:  # an item has moved, and has a strange `==`
            return False


def _start(state: WatchedList) -> Stop:
    return Stop(state._place, state, (), usercode.here())


def _assign(state: WatchedList, index: int, item: Any) -> None:
    list.__setitem__(state, index, item)
    if len(state._original) == len(state):
        state._original[index] = item


def _watched(name: str) -> Callable[..., Any]:
    method = getattr(list, name)

    def watched(self: WatchedList, *args: Any, **kwargs: Any) -> Any:
        if name == "__getitem__" and type(args[0]) is int:
            return _start(self).get(args[0], method, access.site_of(sys._getframe(1), "[]"))
        if name == "__setitem__" and type(args[0]) is int:
            return _start(self).put(args[0], args[1], _assign)
        if name in _READERS:
            access.read_whole(self._place, hands_out=True)
        if name not in _CHANGERS:
            return method(self, *args, **kwargs)
        length = list.__len__(self)
        result = change_whole(self._place, method.__get__(self), args, kwargs)
        grew = name in ("append", "extend") and len(self._original) == length
        self._mirror(length if grew else 0)
        return result

    return watched


for _name in {*_READERS, *_CHANGERS}:
    setattr(WatchedList, _name, _watched(_name))


def watch_list(original: list[Any], place_for: Callable[[Any], Place]) -> WatchedList:
    stand_in: WatchedList = list.__new__(WatchedList)
    list.extend(stand_in, original)
    stand_in._original, stand_in._place = original, place_for(stand_in)
    stand_in._place.stand_in = stand_in
    return stand_in


STAND_INS[WatchedList] = list.copy
