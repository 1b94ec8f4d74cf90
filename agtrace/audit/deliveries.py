"""Who handed what to whom: by a handoff, or by writing what another agent then read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from agtrace.events import Agent, Event, Handoff, Read, Receive, Write
from agtrace.recording import Recording
from agtrace.values.growth import shared_start


@dataclass(frozen=True, slots=True)
class Delivery:
    """A handoff or a write, and the event at which it reached one agent, if it did."""

    sent: Handoff | Write
    arrival: Event | None

    @property
    def receiver(self) -> str | None:
        addressee = self.sent.to if isinstance(self.sent, Handoff) else None
        return (self.arrival and self.arrival.agent) or addressee

    @property
    def contents(self) -> dict[str, Any]:
        """The fields that a message really carried, or the key that was read."""
        if isinstance(self.arrival, Read) and self.arrival.path:
            return {self.arrival.key: self.arrival.value}
        if isinstance(self.sent, Write):
            return {self.sent.key: self.sent.value}
        fields = {name: getattr(self.sent, name) for name in self.sent.VALUES}
        return {name: value for name, value in fields.items() if value not in (None, {}, [])}

    @property
    def size(self) -> int:
        """The bytes of the contents, as JSON."""
        return sum(map(_Scale(), self.contents.values()))


@dataclass(frozen=True)
class Route:
    """All that went from one agent to another."""

    sender: str | None
    receiver: str | None
    deliveries: list[Delivery]
    size: int


def handoffs(recording: Recording) -> list[Delivery]:
    """Return each handoff once for each arrival, or once with none."""
    arrivals: dict[int | str, list[Event]] = defaultdict(list)
    transfers: dict[str | None, list[int]] = defaultdict(list)
    for event in recording.events:
        if isinstance(event, Receive):
            arrivals[event.id].append(event)
        elif isinstance(event, Handoff) and event.via == "transfer":
            transfers[event.to].append(event.seq)  # a conversation goes to the receiver's next act
        elif isinstance(event, Agent):
            for seq in {*event.handoffs, *transfers.pop(event.agent, ())}:
                arrivals[seq].append(event)
    deliveries = []
    for event in recording.events:
        if isinstance(event, Handoff):
            arrived = arrivals.get(event.id or "") or arrivals[event.seq]
            deliveries += [Delivery(event, at) for at in arrived] or [Delivery(event, None)]
    return deliveries


def through_state(recording: Recording) -> list[Delivery]:
    """Return each write with the first read of it by each other agent."""
    first: dict[tuple[int, str], Delivery] = {}
    for read in recording.events:
        if isinstance(read, Read) and read.agent and not read.missing:
            write = recording.by_seq.get(read.version or 0)
            if isinstance(write, Write) and write.agent not in (None, read.agent):
                first.setdefault((write.seq, read.agent), Delivery(write, read))
    return list(first.values())


def routes(deliveries: Iterable[Delivery]) -> list[Route]:
    """Return the routes in the order of their first use."""
    between: dict[tuple[str | None, str | None], list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        between[delivery.sent.agent, delivery.receiver].append(delivery)
    size = _Scale()
    return [
        Route(*ends, own, sum(size(value) for each in own for value in each.contents.values()))
        for ends, own in between.items()
    ]


class _Scale:
    """Gives the bytes of values as JSON. Of a list that has grown, it weighs only what is new."""

    def __init__(self) -> None:
        self._lists: dict[int, Any] = {}
        self._sizes: dict[int, int] = {}

    def __call__(self, value: Any) -> int:
        if isinstance(value, dict) and value:
            return 1 + sum(self(key) + self(item) + 2 for key, item in value.items())
        if not isinstance(value, list) or not value:
            return len(msgspec.json.encode(value))
        earlier, shared = shared_start(value, self._lists)
        if not shared or shared < len(earlier):
            size = len(msgspec.json.encode(value))
        else:
            size = self._sizes[id(earlier)] + sum(self(item) + 1 for item in value[shared:])
        self._sizes[id(value)] = size
        return size
