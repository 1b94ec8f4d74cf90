"""Where each handoff arrived, and who handed how much to whom."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from agtrace.events import Agent, Event, Handoff, Receive
from agtrace.recording import Recording


@dataclass(frozen=True, slots=True)
class Delivery:
    """A handoff, and the event at which it reached one receiver, if it did."""

    handoff: Handoff
    arrival: Event | None

    @property
    def receiver(self) -> str:
        return (self.arrival and self.arrival.agent) or self.handoff.to


@dataclass(frozen=True)
class Route:
    """All that one agent handed to another."""

    sender: str | None
    receiver: str
    deliveries: list[Delivery]
    size: int


def deliveries(recording: Recording) -> list[Delivery]:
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
    return [
        Delivery(event, arrival)
        for event in recording.events
        if isinstance(event, Handoff)
        for arrival in arrivals.get(event.id or "") or arrivals.get(event.seq) or [None]
    ]


def routes(delivered: Iterable[Delivery]) -> list[Route]:
    """Return the routes in the order of their first use."""
    between: dict[tuple[str | None, str], list[Delivery]] = defaultdict(list)
    for delivery in delivered:
        between[delivery.handoff.agent, delivery.receiver].append(delivery)
    return [
        Route(sender, receiver, own, sum(size(delivery.handoff) for delivery in own))
        for (sender, receiver), own in between.items()
    ]


def contents(message: Handoff | Receive) -> dict[str, object]:
    """Return the fields that a message really carries."""
    fields = {name: getattr(message, name) for name in message.VALUES}
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}


def size(handoff: Handoff) -> int:
    """Return the bytes that a handoff carries, as JSON."""
    return sum(len(msgspec.json.encode(value)) for value in contents(handoff).values())
