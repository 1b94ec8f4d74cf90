"""Regular expressions that are compiled on first use. A small run needs few of them."""

import re
from typing import Any, cast


class _Pattern:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        method = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return method


def regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """Return what stands for `re.compile(source, flags)`."""
    return cast(re.Pattern[str], _Pattern(source, flags))
