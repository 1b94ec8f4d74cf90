"""Keeps the commands that a program sends around its one `trace`, so that it replays whole."""

from agtrace.events import Aside
from agtrace.tracer.run import Run, lock

_MOST_BYTES = 1 << 21
_LINE_BYTES = 200


class Asides:
    """Gives them to a process's first run. A second shows that no command line will repeat it."""

    def __init__(self) -> None:
        self._early: list[Aside] = []
        self._run: Run | None = None
        self._room = _MOST_BYTES

    @property
    def wanted(self) -> bool:
        return self._room > 0

    def add(self, aside: Aside) -> None:
        with lock:
            self._room -= _LINE_BYTES + sum(
                len(getattr(aside, name) or "") for name in aside.VALUES
            )
            if self.wanted:
                self._keep(aside)

    def opened(self, run: Run) -> None:
        with lock:
            if self._run:
                self.stop()
                return
            self._run = run
            for aside in self._early:
                self._keep(aside)
            self._early.clear()

    def stop(self) -> None:
        self._room = 0
        self._early.clear()

    def _keep(self, aside: Aside) -> None:
        if self._run:
            aside.run = self._run.id
            self._run.write(aside)
        else:
            self._early.append(aside)
