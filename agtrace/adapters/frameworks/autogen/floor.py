"""Who speaks after whom in one run of a team.

AutoGen's runtime passes every message through one task, so its own order would put even parallel
turns one after the other. Each turn gets a strand that follows only the team's earlier steps.
"""

from contextvars import ContextVar

from agtrace.tracer.scope import Scope, current
from agtrace.tracer.strands import Strand


class Floor:
    """The steps of a team. In each, the manager picks speakers and waits for them all."""

    def __init__(self, scope: Scope, home: Strand) -> None:
        self.scope, self.home = scope, home
        self.step = ""
        self.previous: list[Scope] = []
        """The turns of the step before."""
        self.speakers: list[Scope] = []
        self._waiting: list[Strand] = []
        self._taken: list[Strand] = []

    def next_step(self, speakers: int) -> None:
        self.gather()
        self.previous, self.speakers = self.speakers or self.previous, []
        self.step = f"{self.home.name}:{self.home.count('step')}"
        self._waiting = [self.home.spawn("turn") for _ in range(speakers)]

    def take(self) -> Strand:
        """Return the strand of a turn that begins. One that nobody picked is a step by itself."""
        if not self._waiting:
            self.next_step(1)
        self._taken.append(self._waiting.pop(0))
        return self._taken[-1]

    def gather(self) -> Strand:
        """Return the team's own strand, after every turn so far."""
        for strand in self._taken:
            self.home.join(strand)
        self._taken.clear()
        return self.home


active: ContextVar[Floor | None] = ContextVar("agtrace_autogen_floor", default=None)


def floor_here() -> Floor | None:
    """Return the floor of the team that is calling. An agent's own helpers are no part of it."""
    floor = active.get()
    return floor if floor and current.get() is floor.scope else None
