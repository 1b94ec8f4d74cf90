"""The `random` module. `secrets` and `os.urandom` are never recorded."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from agtrace.adapters.patching import patch, replace_builtin
from agtrace.adapters.runtime.draws import asked_by_user, drawn
from agtrace.tracer.effects import draw


def install(random: Any) -> None:
    for name in ("random", "getrandbits"):
        replace_builtin(random, name, drawn(f"random.{name}"))
    # Every other function is a method of one hidden generator, and draws through these three.
    # So `from random import choice` is covered too, and a choice is stored as its index.
    generator = random.seed.__self__
    for name, label in (
        ("random", "random"),
        ("getrandbits", "getrandbits"),
        ("_randbelow", "below"),
    ):
        setattr(generator, name, partial(drawn(f"random.{label}"), partial(_ask, generator, name)))

    @patch(random.Random, "seed")
    def _(original: Callable[..., None]) -> Callable[..., None]:
        def seed(self: Any, a: Any = None, *args: Any, **kwargs: Any) -> None:
            if a is None and self is not generator and asked_by_user(sys._getframe().f_back):
                a = draw("random.seed", lambda: int.from_bytes(os.urandom(16)))
            original(self, a, *args, **kwargs)

        return seed


def _ask(generator: Any, name: str, *args: Any) -> Any:
    """Call a generator's method as its class has it now, which a test may have mocked."""
    method = getattr(type(generator), name)
    return method(generator, *args) if hasattr(type(method), "__get__") else method(*args)
