"""A run, indexed for detectors."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, overload

from agtrace.audit.order import Order
from agtrace.audit.settings import Settings
from agtrace.events import Agent, Contract, Event
from agtrace.recording import Recording

E = TypeVar("E", bound=Event)
F = TypeVar("F", bound=Event)
G = TypeVar("G", bound=Event)
T = TypeVar("T")

_NO_CONTRACT = Contract()


class History:
    """The events of one run with their causal order. Values are plain data: do not change them."""

    def __init__(self, recording: Recording, settings: Settings | None = None) -> None:
        self.recording = recording
        self.info = recording.info
        self.events = recording.events
        self.by_seq = recording.by_seq
        self.settings = settings or Settings()
        self._by_type: dict[type, list[Event]] = defaultdict(list)
        self._by_act: dict[int | None, list[Event]] = defaultdict(list)
        for event in self.events:
            self._by_type[type(event)].append(event)
            self._by_act[event.act].append(event)
        self.acts: dict[int | None, Agent] = {act.seq: act for act in self.of(Agent)}
        self._derived: dict[Callable[[History], Any], Any] = {}

    @cached_property
    def order(self) -> Order:
        return Order(self.recording)

    def of(self, kind: type[E]) -> list[E]:
        """Return the events of exactly this type, in timeline order."""
        found: list[Any] = self._by_type.get(kind, [])
        return found

    @overload
    def among(self, one: type[E], other: type[F], /) -> list[E | F]: ...
    @overload
    def among(self, one: type[E], other: type[F], third: type[G], /) -> list[E | F | G]: ...
    @overload
    def among(self, *kinds: type[Event]) -> list[Event]: ...
    def among(self, *kinds: type[Event]) -> list[Any]:
        """Return the events of any of these types, in timeline order."""
        present = self._by_type.keys() & kinds
        if len(present) < 2:
            return self._by_type[present.pop()] if present else []
        return [event for event in self.events if type(event) in present]

    def act_of(self, event: Event) -> Agent | None:
        return self.acts.get(event.act)

    def events_of(self, act: Agent) -> list[Event]:
        """Return an act's own events, from its start, without those of the acts that it called."""
        return self._by_act.get(act.seq, [])

    def contract_of(self, act: Agent) -> Contract:
        return act.contract or self.settings.agents.get(act.agent or "") or _NO_CONTRACT

    def forget_derived(self) -> None:
        """Let the indexes go. They refer back here, so else only the cycle collector frees them."""
        self._derived.clear()

    def derived(self, build: "Callable[[History], T]") -> T:
        """Return an index that several detectors share, building it once."""
        if build not in self._derived:
            self._derived[build] = build(self)
        index: T = self._derived[build]
        return index
