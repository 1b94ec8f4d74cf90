"""The stages that run their children side by side."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from google.adk.workflow import START

from agtrace.adapters.frameworks.adk.stages import Stage
from agtrace.adapters.frameworks.relay import Arrival, new_step
from agtrace.tracer.scope import Scope
from agtrace.tracer.strands import Strand


class Parallel(Stage):
    """Starts its children together."""

    def __init__(self, name: str, outer: Scope, strand: Strand, arrival: Arrival) -> None:
        super().__init__(name, outer, strand, replace(arrival, step=new_step(outer)))
        self._branches = strand.spawn("branch")

    def admit(self, name: str) -> tuple[Arrival, Strand]:
        return self._arrival, self._branches.spawn("turn")

    def release(self, child: Stage) -> None:
        finished = () if self.exits is self._arrival.senders else self.exits
        self.exits = (*finished, *child.exits)


class Graph(Stage):
    """A workflow. A node follows those that triggered it, not all that happen to have ended."""

    def __init__(self, name: str, outer: Scope, strand: Strand, arrival: Arrival) -> None:
        super().__init__(name, outer, strand, arrival)
        self._joins: set[str] = set()
        self._branches = strand.spawn("branch")
        self._ended: dict[str, tuple[Scope, ...]] = {}
        self._triggers: dict[str, list[Arrival]] = defaultdict(list)
        self._steps: dict[str, str | None] = {}
        self._last: dict[Scope, None] = {}

    def lay_out(self, graph: Any) -> None:
        self._joins = {node.name for node in graph.nodes if node._requires_all_predecessors}
        if sum(edge.from_node.name == START.name for edge in graph.edges) > 1:
            self._arrival = replace(self._arrival, step=new_step(self.outer))

    def trigger(self, source: str, targets: list[str]) -> None:
        senders = self._ended.get(source, ())
        step = new_step(self.outer) if len(targets) > 1 else self._steps.get(source)
        arrival = Arrival(senders, "send", step)
        for target in targets if source in self._ended else ():
            self._triggers[target].append(arrival)
        if not targets:
            self._last |= dict.fromkeys(senders)
            self.exits = tuple(self._last)

    def admit(self, name: str) -> tuple[Arrival, Strand]:
        waiting, strand = self._triggers[name], self._branches.spawn("turn")
        if senders := self._transfers.pop(name, None):
            arrival = Arrival(senders, "transfer")
        elif name in self._joins and waiting:
            arrival = Arrival(tuple(s for one in self._triggers.pop(name) for s in one.senders))
        elif waiting:
            arrival = waiting.pop(0)
        else:  # a first node, or one that is tried again
            arrival = self._arrival
        for earlier in (*arrival.senders, *self._ended.get(name, ())):
            strand.follow(earlier.home.frontier())
        self._steps[name] = arrival.step
        return arrival, strand

    def release(self, child: Stage) -> None:
        self._ended[child.name] = self._transfers[child.transfer] = child.exits
