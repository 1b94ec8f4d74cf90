"""Credits messages and writes to the agents that they came from and went to.

A worker's loop often pops outside any agent, and then calls one with what it got.
"""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import msgspec

from agtrace.events import PART, Agent, Carry, Event, Handoff, Receive, Return, Write

_MOST_PARTS = 64


def leaves(value: Any) -> set[Hashable]:
    """Return the first texts and numbers in a value, also where it is still JSON."""
    found: set[Hashable] = set()
    parts = [value]
    for part in parts:
        if isinstance(part, str) and part[:1] in ("{", "["):
            with suppress(msgspec.DecodeError, RecursionError):
                part = msgspec.json.decode(part)
        if isinstance(part, dict | list):
            inner = part.values() if isinstance(part, dict) else part
            parts += (item for item, _ in zip(inner, range(len(parts), _MOST_PARTS), strict=False))
        elif part not in (None, "") and not isinstance(part, bool):
            found.add(str(part))
    return found


def receive_the_unreceived(events: list[Event]) -> None:
    """Make a delivery of each `handoff()` message that was taken, and not given to `receive()`."""
    received = {(event.seq // PART, event.id) for event in events if type(event) is Receive}
    for at, event in enumerate(events):
        if (
            type(event) is Carry
            and isinstance(message := event.value, dict)
            and (event.seq // PART, event.id) not in received
        ):
            events[at] = Receive(
                **{name: getattr(event, name) for name in Event.__struct_fields__},
                id=event.id,
                external=event.external,
                payload=message.get("payload"),
                goal=message.get("original_goal"),
                instructions=message.get("instructions"),
                previous_results=message.get("previous_results"),
                metadata=message.get("metadata") or None,
            )


def credit_agents(events: list[Event]) -> None:
    acts: dict[int, Agent] = {}
    ended: dict[str, Agent] = {}
    senders: dict[str | None, str | None] = {}
    unclaimed: dict[int, _Unclaimed] = defaultdict(_Unclaimed)
    for event in events:
        if isinstance(event, Agent):
            acts[event.seq] = event
            if event.parent is None and (delivery := unclaimed[event.seq // PART].claim(event)):
                delivery.agent, delivery.act = event.agent, event.seq
        elif isinstance(event, Return) and event.of in acts:
            ended[event.strand] = acts[event.of]
        elif isinstance(event, Handoff):
            act = ended.get(event.strand) if event.external and event.act is None else None
            if act and is_made_of(leaves(event.payload), leaves(act.result)):
                event.agent, event.act = act.agent, act.seq
            senders[event.id] = event.agent
        elif isinstance(event, Write) and event.external and event.act is None:
            act = ended.get(event.strand)
            if act and is_made_of(leaves(event.value), leaves(act.result)):
                event.agent = act.agent
        elif isinstance(event, Receive) and event.external:
            event.sender = senders.get(event.id)
            if event.act is None:
                unclaimed[event.seq // PART].add(event)


def is_made_of(one: set[Hashable], other: set[Hashable]) -> bool:
    """Say whether two values have at least half of the smaller in common."""
    return 2 * len(one & other) >= min(len(one), len(other)) > 0


class _Unclaimed:
    """The deliveries to one process that no agent has been given yet."""

    def __init__(self) -> None:
        self._deliveries: dict[int, tuple[Receive, set[Hashable]]] = {}
        self._holding: dict[Hashable, dict[int, None]] = defaultdict(dict)

    def add(self, delivery: Receive) -> None:
        own = leaves([delivery.payload, delivery.instructions])
        self._deliveries[delivery.seq] = delivery, own
        for leaf in own:
            self._holding[leaf][delivery.seq] = None

    def claim(self, act: Agent) -> Receive | None:
        """Return the delivery that an act's arguments have most of, and of equals the latest."""
        given = leaves(act.arguments) if self._deliveries else set()
        latest = {next(reversed(seqs)) for leaf in given if (seqs := self._holding.get(leaf))}
        best = max(latest, key=lambda seq: (len(self._deliveries[seq][1] & given), seq), default=0)
        if not best or not is_made_of(self._deliveries[best][1], given):
            return None
        delivery, own = self._deliveries.pop(best)
        for leaf in own:
            del self._holding[leaf][best]
        return delivery
