"""`input()`."""

import sys
from collections.abc import Callable
from typing import Any

from agtrace.adapters.patching import replace_builtin
from agtrace.adapters.runtime.draws import asked_by_user
from agtrace.tracer.effects import draw


def install(builtins: Any) -> None:
    replace_builtin(builtins, "input", _input)


def _input(original: Callable[..., str], prompt: object = "", /) -> str:
    if not asked_by_user(sys._getframe().f_back):
        return original(prompt)
    asked = False

    def live() -> str | None:
        nonlocal asked
        asked = True
        try:
            return original(prompt)
        except EOFError:
            return None

    line = draw("input", live, [str(prompt)])
    if not asked:
        print(prompt, end="", flush=True)
    if line is None:
        raise EOFError("EOF when reading a line")
    return line
