"""The lines of a long run, which stream from the log and so are never all in memory."""

from collections.abc import Callable, Iterator
from typing import Any

from agtrace.progress import tracked


class Unfetched:
    def __init__(self, fetch: Callable[[], Iterator[str]], about: int) -> None:
        self._fetch, self._about = fetch, about

    def __iter__(self) -> Iterator[str]:
        return iter(tracked(self._fetch(), "Reading records", self._about))

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the lines themselves, since another machine cannot open the log."""
        return list, (list(self._fetch()),)

    def for_this_machine(self) -> tuple[Any, ...]:
        """Do as `__reduce__`, for a process that can fetch the lines itself."""
        return Unfetched, (self._fetch, self._about)
