"""The stand-in for a watched dict."""

import sys
from collections import OrderedDict, defaultdict
from copy import deepcopy
from functools import partial
from types import FrameType
from typing import Any

from agtrace.tracer.state import access
from agtrace.tracer.state.access import ABSENT
from agtrace.tracer.state.place import Place, places
from agtrace.values.unfold import STAND_INS


class WatchedDict(dict[Any, Any]):
    """Reads and writes the real dict, and reports each access.

    C code reads a dict's own storage without asking, so that is kept as a true copy.
    """

    __slots__ = ("_place",)

    _place: Place

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return dict(*args, **kwargs)  # `type(state)(...)` must give an ordinary dict

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._place.obj)

    def __getattr__(self, name: str) -> Any:
        # What a subclass of dict adds, such as `move_to_end`, may read or change anything.
        found = getattr(self._place.obj, name)
        access.read_whole(self._place, hands_out=True)
        return found

    def _mirror(self) -> None:
        real = self._place.obj
        if list(dict.keys(self)) != list(real):
            dict.clear(self)
        dict.update(self, dict.items(real))

    def _whole(self, hands_out: bool = False) -> Any:
        access.read_whole(self._place, hands_out)
        self._mirror()
        return self._place.obj

    def _read(self, key: Any, frame: FrameType, how: str = "()", hands_out: bool = True) -> Any:
        fetch = partial(dict.get, self._place.obj, key, ABSENT)
        return access.read(self._place, key, fetch, frame, how, hands_out)

    def _write(self, key: Any, value: Any) -> None:
        real = self._place.obj

        def change() -> None:
            if value is ABSENT:
                del real[key]
                dict.pop(self, key, None)
            else:
                real[key] = value
                dict.__setitem__(self, key, dict.get(real, key, value))

        access.write(self._place, key, lambda: dict.get(real, key, ABSENT), change)

    def __getitem__(self, key: Any) -> Any:
        real = self._place.obj
        if getattr(real, "default_factory", None) and key not in real:
            self._write(key, real.default_factory())
        value = self._read(key, sys._getframe(1), "[]")
        return real[key] if value is ABSENT else value

    def get(self, key: Any, default: Any = None, /) -> Any:
        value = self._read(key, sys._getframe(1))
        return default if value is ABSENT else value

    def __contains__(self, key: object) -> bool:
        return self._read(key, sys._getframe(1), hands_out=False) is not ABSENT

    def __setitem__(self, key: Any, value: Any) -> None:
        self._write(key, access.unwrap(value))

    def __delitem__(self, key: Any) -> None:
        self._write(key, ABSENT)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        with access.atomically():
            if key not in self._place.obj:
                self[key] = default
            return self._read(key, sys._getframe(1))

    def pop(self, key: Any, /, *default: Any) -> Any:
        with access.atomically():
            value = self._read(key, sys._getframe(1), hands_out=False)
            if value is ABSENT:
                return self._place.obj.pop(key, *default)
            del self[key]
            return value

    def popitem(self, last: bool = True) -> tuple[Any, Any]:
        with access.atomically():
            real = self._place.obj
            key = next(reversed(real) if last else iter(real)) if real else real.popitem()
            return key, self.pop(key)

    def update(self, /, *args: Any, **kwargs: Any) -> None:
        items = dict(*args, **kwargs)
        with access.atomically():
            for key, value in items.items():
                self[key] = value

    def clear(self) -> None:
        with access.atomically():
            for key in list(self._place.obj):
                del self[key]

    def __ior__(self, other: Any) -> "WatchedDict":
        self.update(other)
        return self

    def __len__(self) -> int:
        return len(self._place.obj)

    def __iter__(self) -> Any:
        return iter(self._whole())

    def __reversed__(self) -> Any:
        return reversed(self._whole())

    def keys(self) -> Any:
        return self._whole().keys()

    def values(self) -> Any:
        return self._whole(hands_out=True).values()

    def items(self) -> Any:
        return self._whole(hands_out=True).items()

    def copy(self) -> Any:
        return self._whole(hands_out=True).copy()

    __copy__ = copy

    def __or__(self, other: Any) -> Any:
        return self._whole(hands_out=True) | other

    def __ror__(self, other: Any) -> Any:
        return other | self._whole(hands_out=True)

    def __eq__(self, other: object) -> bool:
        return bool(self._whole() == access.unwrap(other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = None

    def __repr__(self) -> str:
        return repr(self._whole())

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return deepcopy(self._whole(), memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        real = self._whole()
        if type(real) is dict:
            return dict, (), None, None, iter(real.items())
        return real.__reduce_ex__(protocol)


def watch_dict(place: Place) -> WatchedDict | None:
    kind = type(place.obj)
    # Another subclass may define operators of its own, which a stand-in would not have.
    standard = kind is dict or kind is defaultdict or kind is OrderedDict
    if not standard:
        return None
    stand_in: WatchedDict = dict.__new__(WatchedDict)
    stand_in._place = place
    stand_in._mirror()
    place.watched = True
    places.put(stand_in, place)
    return stand_in


STAND_INS[WatchedDict] = lambda stand_in: stand_in._place.obj
access.watchers.append(watch_dict)
