"""What every adapter needs to hook into code that is not ours, without harming it."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

replaced: dict[int, tuple[Any, Any]] = {}
"""For the identity of each module-level function that was replaced, it and its replacement."""


def patch(owner: Any, name: str) -> Callable[[Callable[[Any], F]], F]:
    """Replace an attribute with what the decorated function makes of the original."""

    def apply(make: Callable[[Any], F]) -> F:
        original = getattr(owner, name)
        replacement = make(original)
        functools.update_wrapper(replacement, original)
        replace(owner, name, replacement)
        return replacement

    return apply


def replace(owner: Any, name: str, replacement: Any) -> None:
    if not isinstance(owner, type):
        original = getattr(owner, name)
        replaced[id(original)] = original, replacement
    setattr(owner, name, replacement)


def replace_builtin(module: Any, name: str, function: Callable[..., Any]) -> None:
    """Replace a C function. `function` is given the original first, and sees the real caller."""
    original = getattr(module, name)
    replacement = _Builtin(function, original)
    functools.update_wrapper(replacement, original)
    replacement.__module__ = module.__name__
    replace(module, name, replacement)


class _Builtin(functools.partial[Any]):
    """Like a C function, it does not turn into a method in a class, and pickles by name."""

    def __get__(self, instance: object, owner: type | None = None) -> "_Builtin":
        return self

    def __reduce__(self) -> str:
        return str(self.args[0].__name__)

    def __repr__(self) -> str:
        return repr(self.args[0])
