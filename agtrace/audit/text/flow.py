"""How work passed from act to act."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator

from msgspec import Struct

from agtrace.audit.history import History
from agtrace.audit.text.fields import Seen, fields
from agtrace.audit.text.items import items_of_acts
from agtrace.audit.text.spelling import essence, has_all
from agtrace.events import Agent, Event, Handoff, Read, Receive, Return, State, Write

_FARTHEST = 40
_RECENT_ACTS = 8


class Link(Struct, frozen=True, gc=False):
    """Work passed from one act to another."""

    sender: Agent
    receiver: Agent
    sent: Event
    arrived: Event
    assumed: bool = False
    """True where nothing is known to have passed: the receiver merely ran next."""

    @property
    def is_signal(self) -> bool:
        """Whether the receiver only waited, perhaps on a queue, whose items are not seen."""
        return self.assumed and self.arrived is not self.receiver

    @property
    def ends(self) -> tuple[Agent, Agent]:
        return self.sender, self.receiver


Route = tuple[Link, ...]
_Onward = tuple[dict[int, Agent], set[str | None]]


class Flow:
    """Build it with `history.derived(Flow)`."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.links: list[Link] = []
        self._into: dict[int, list[Link]] = defaultdict(list)
        self._out_of: dict[int, list[Link]] = defaultdict(list)
        self._onward: dict[int, _Onward] = {}
        self._seen: dict[str | None, Seen] = defaultdict(dict)
        self._pairs: set[tuple[int, int]] = set()
        messages = {handoff.id: handoff for handoff in history.of(Handoff) if handoff.id}
        # Reads of a plain object cannot be seen: being given it stands for reading it.
        plain = {state.state for state in history.of(State) if not state.watched}
        last_writes: dict[str, Write] = {}
        for event in history.among(Agent, Read, Receive, Write):
            if isinstance(event, Agent):
                for seq in event.handoffs:
                    self._join(history.by_seq.get(seq), event)
                for state in event.states.values():
                    self._join(last_writes.get(state), event)
            elif isinstance(event, Read):
                if isinstance(version := history.by_seq.get(event.version or 0), (Write, Handoff)):
                    self._join(version, event)
            elif isinstance(event, Receive):
                self._join(messages.get(event.id), event)
            elif isinstance(event, Write) and event.state in plain:
                last_writes[event.state] = event
        self._join_the_rest()
        self._join_by_signals()
        del self._pairs, self._seen
        self.routes = {(x.sender.agent, x.receiver.agent) for x in self.links if not x.assumed}

    def into(self, act: Agent) -> list[Link]:
        return self._into.get(act.seq, [])

    def out_of(self, act: Agent) -> list[Link]:
        return self._out_of.get(act.seq, [])

    def fans_out(self, act: Agent) -> bool:
        links = self.out_of(act)
        return any(link.receiver is not links[0].receiver for link in links)

    def upstream(self, act: Agent, until: Event) -> Iterator[Route]:
        """Yield a route from each act whose work had led to this event, the nearest first."""
        position = self._history.order.position
        seen = {act.seq}
        waiting: deque[tuple[Agent, Event, Route]] = deque([(act, until, ())])
        while waiting and len(seen) < _FARTHEST:
            receiver, moment, route = waiting.popleft()
            links = self.into(receiver)
            arrived = bisect_right(
                links, position[moment.seq], key=lambda x: position[x.arrived.seq]
            )
            # Whose version of a server's key an act read is often chance, so messages come first.
            latest = reversed(links[max(0, arrived - _FARTHEST) : arrived])
            for link in sorted(latest, key=_is_through_a_server):
                # An agent's earlier turn with nothing to tie it to this one was another job.
                if link.sender.seq in seen or (link.assumed and link.sender.agent == act.agent):
                    continue
                seen.add(link.sender.seq)
                waiting.append((link.sender, link.sent, (link, *route)))
                yield (link, *route)

    def returns_to_sender(self, link: Link) -> bool:
        """Say whether the receiver's work comes back to the agent that gave it out."""
        reached, seen = [link.receiver], {link.receiver.seq}
        for act in reached:
            onward, agents = self._onward.get(act.seq) or self._next_after(act)
            if link.sender.agent in agents:
                return True
            if len(seen) < _FARTHEST:
                reached += [other for seq, other in onward.items() if seq not in seen]
                seen.update(onward)
        return False

    def _next_after(self, act: Agent) -> _Onward:
        """Return the acts that one gave work to, and their agents along with its caller."""
        links, caller = self.out_of(act), self._history.by_seq.get(act.parent or 0)
        onward = {link.receiver.seq: link.receiver for link in links if not link.assumed}
        found = onward, {other.agent for other in (caller, *onward.values()) if other}
        if len(links) > _RECENT_ACTS:  # a hub is asked about for each link into it
            self._onward[act.seq] = found
        return found

    def _join(self, sent: Event | None, arrived: Event, assumed: bool = False) -> None:
        if sent is None:
            return
        sender, receiver = self._history.acts.get(sent.act), self._history.acts.get(arrived.act)
        if sender is None or receiver is None or sender is receiver:
            return
        if isinstance(arrived, Receive) or (sender.seq, receiver.seq) not in self._pairs:
            self._pairs.add((sender.seq, receiver.seq))
            link = Link(sender, receiver, sent, arrived, assumed)
            self.links.append(link)
            self._into[receiver.seq].append(link)
            self._out_of[sender.seq].append(link)

    def _join_the_rest(self) -> None:
        """Tie each act that was handed nothing to the act before it, or else to its caller."""
        history = self._history
        ended: dict[int | None, deque[Return]] = defaultdict(lambda: deque(maxlen=_RECENT_ACTS))
        parents = {act.parent for act in history.of(Agent) if act.seq not in self._into}
        for event in history.among(Agent, Return):
            if isinstance(event, Return):
                if (act := history.acts.get(event.of)) and act.parent in parents:
                    ended[act.parent].appendleft(event)
            elif isinstance(event, Agent) and event.seq not in self._into:
                causes = (end for end in ended[event.parent] if history.order.before(end, event))
                if last := next(causes, None):
                    self._join(last, event, assumed=not self._builds_on(event, last))
                elif caller := history.by_seq.get(event.parent or 0):
                    self._join(caller, event)

    def _join_by_signals(self) -> None:
        """Tie an act that was told nothing to those it waited for: a queue's items are not seen."""
        history = self._history
        waits = [event for event in history.events if event.after and event.act != event.seq]
        waiters = {act.seq: act for act in map(history.act_of, waits) if act}
        untold = {seq: act for seq, act in waiters.items() if self._was_told_nothing(act)}
        for event in waits:
            if act := untold.get(event.act or 0):
                for cause in filter(None, map(history.by_seq.get, event.after)):
                    other = history.act_of(cause)
                    if other and other.parent == act.parent and other.agent != act.agent:
                        self._join(cause, event, assumed=True)

    def _was_told_nothing(self, act: Agent) -> bool:
        if any(link.arrived is not act for link in self.into(act)):
            return False
        return all(field.text[:1] in "<" for field in fields(act.arguments))

    def _builds_on(self, act: Agent, earlier: Return) -> bool:
        """Say whether an act was given another's result inside a larger value, such as a prompt."""
        if earlier.result is None or len(wanted := essence(earlier.result)) < 2:
            return False
        items = (item for item in items_of_acts(self._history, [act]) if item.way != "gave")
        fresh = (field for item in items for field in item.fields(self._seen[act.agent]))
        return has_all([field.text for field in fresh if field.text], wanted)


def _is_through_a_server(link: Link) -> bool:
    return isinstance(link.arrived, Read) and link.arrived.external is not None
