"""One generated run, and what the rules of docs/findings.md say that it should show."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import Any

import agtrace

from .story import Story


@dataclass(frozen=True)
class Planted:
    """The finding that a fault should give."""

    kind: str
    severity: str
    agents: Collection[str]
    """It must name all of these."""
    others: Collection[str] = ()
    """It may also name these, where the rules leave the other end open."""

    def fits(self, named: Collection[str]) -> bool:
        return set(self.agents) <= set(named) <= {*self.agents, *self.others}


def error(kind: str, *agents: str, others: Collection[str] = ()) -> Planted:
    return Planted(kind, "error", agents, others)


def warning(kind: str, *agents: str, others: Collection[str] = ()) -> Planted:
    return Planted(kind, "warning", agents, others)


class Case:
    """What a pattern needs to build its team. `fault` is None for a healthy one."""

    def __init__(self, wording: str, seed: int, pattern: str, fault: str | None) -> None:
        self.name = f"{pattern}/{fault or 'healthy'}/{seed}"
        self.fault = fault
        self.chance = Random(f"{wording}/{self.name}")
        self.story = Story(wording, self.chance)
        self.run = ""
        """The id of the run to judge, which is the last one."""

    def either(self, *choices: Any) -> Any:
        return self.chance.choice(choices)

    def coin(self) -> bool:
        return self.chance.random() < 0.5

    @contextmanager
    def trace(self, goal: str | None = None) -> Iterator[None]:
        with agtrace.trace(self.name, goal=goal) as run:
            self.run = run.id
            yield
