"""Which work of a run is that of its own web servers, on requests that named no sender."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from agtrace.events import Turn

REQUEST = "request"
"""The turn in which a strand begins on such a request."""

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Serving:
    """Holds the strands that handled requests, and those that they started."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        # The program's first strand only ever calls an application directly, as a test does.
        self._strands = {turn.strand for turn in turns if turn.what == REQUEST} - {"0"}

    def __bool__(self) -> bool:
        return bool(self._strands)

    def __contains__(self, strand: str) -> bool:
        while strand and strand not in self._strands:
            strand = strand.rpartition(".")[0]
        return bool(strand)


def is_local(url: str) -> bool:
    try:
        return urlsplit(url).hostname in _LOOPBACK
    except ValueError:
        return False
