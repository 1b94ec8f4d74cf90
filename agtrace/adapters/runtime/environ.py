"""`os.environ`: a secret that replaces a variable's value is masked from then on."""

import os
from collections.abc import Callable
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.tracer import process


def install(posix: Any) -> None:
    @patch(os._Environ, "__setitem__")
    def _(original: Callable[..., None]) -> Callable[..., None]:
        def __setitem__(self: Any, key: Any, value: Any) -> None:
            original(self, key, value)
            process.start().masker.doubt_environment()

        return __setitem__
