"""Who sent each message, who got it, and what they did about it."""

from collections import defaultdict
from collections.abc import Sequence

from agtrace.audit.detectors.coordination.acts import lineage
from agtrace.audit.history import History
from agtrace.events import Agent, Event, Handoff, Receive, Tool


class Mail:
    """The handoffs of a run, with their deliveries."""

    def __init__(self, history: History) -> None:
        self.messages = [sent for sent in history.of(Handoff) if sent.via == "message"]
        """What `handoff()` made. The program delivers these itself, and may fail to."""
        self.by_id = {sent.id: sent for sent in history.of(Handoff) if sent.id}
        self._received: dict[str | None, list[Receive]] = defaultdict(list)
        self._called: dict[int, list[Agent]] = defaultdict(list)
        self._next: dict[int, Receive] = {}
        self.in_hand: dict[int, list[Receive]] = {}
        """For each tool call and message, the deliveries that its act was working on."""
        batches: dict[int | None, list[Receive]] = {}
        worked: set[int | None] = set()
        for act in history.of(Agent):
            for seq in act.handoffs:
                self._called[seq].append(act)
        for event in history.among(Receive, Tool, Handoff) if history.of(Receive) else ():
            if isinstance(event, Receive):
                self._received[event.id].append(event)
                if event.act in worked:
                    self._next.update((earlier.seq, event) for earlier in batches.pop(event.act))
                    worked.remove(event.act)
                batches.setdefault(event.act, []).append(event)
            elif holder := next((a for a in lineage(history, event) if a.seq in batches), None):
                self.in_hand[event.seq] = batches[holder.seq]
                worked.add(holder.seq)

    def deliveries(self, sent: Handoff) -> Sequence[Receive | Agent]:
        return self._received.get(sent.id) or self._called.get(sent.seq, ())

    def next_delivery(self, delivery: Event) -> Receive | None:
        """Return the message that an act turned to once it had worked on this one."""
        return self._next.get(delivery.seq)
