"""Finds a place by the identity of an object, without keeping either alive."""

import weakref
from typing import Generic, TypeVar

T = TypeVar("T")


class Registry(dict[int, "weakref.ref[T]"], Generic[T]):
    """Unlike `WeakValueDictionary`, it answers `in` at the speed of a dict."""

    def find(self, obj: object) -> T | None:
        reference = self.get(id(obj))
        return reference() if reference else None

    def put(self, obj: object, entry: T) -> None:
        identity = id(obj)

        def expire(reference: object) -> None:
            if self.get(identity) is reference:
                self.pop(identity, None)

        self[identity] = weakref.ref(entry, expire)

    def entries(self) -> list[T]:
        return [entry for reference in list(self.values()) if (entry := reference()) is not None]
