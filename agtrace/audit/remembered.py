"""Caches that a long run can fill, and that do not grow with the number of runs."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_KEPT_BETWEEN_RUNS = 1 << 10
_caches: list[Any] = []


def remembered(answers: int) -> Callable[[F], F]:
    """Return a decorator by which a pure function remembers its latest answers."""

    def decorate(function: F) -> F:
        _caches.append(cached := lru_cache(answers)(function))
        return cast(F, cached)

    return decorate


def forget_most() -> None:
    """Empty the caches that have grown. What runs have in common soon comes back."""
    for cache in _caches:
        if cache.cache_info().currsize > _KEPT_BETWEEN_RUNS:
            cache.cache_clear()
