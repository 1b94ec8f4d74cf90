"""The queues, streams and topics of the modelled server: ties each delivery to its sending."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from agtrace.events import PART, Carry, Event, External, Handoff, Read, Receive, Write
from agtrace.recording.external.coming import Coming, identity
from agtrace.recording.timeline import Reason, Want

Message = Handoff | Receive | Carry


class _Spot(NamedTuple):
    """Where equal messages wait."""

    server: str
    place: str
    content: Any


class _Put(NamedTuple):
    id: str
    seq: int


class Messages:
    """Sees each event as it is placed. Equal messages are taken in the order of their sending."""

    def __init__(self, messages: list[tuple[Message, str]]) -> None:
        self._spots = {message.seq: _spot(message, server) for message, server in messages}
        self._coming = Coming(
            [
                (thing, _external(message).command)
                for message, _ in messages
                for thing in self._provided(message)
            ]
        )
        self._contested = self._find_contested([message for message, _ in messages])
        self._puts: dict[Hashable, list[_Put]] = defaultdict(list)
        self._taken: Counter[Hashable] = Counter()
        self._latest: dict[tuple[str, str], int] = {}
        """For each key, the last push."""
        self._parked: dict[tuple[str, str], dict[Any, str]] = defaultdict(dict)
        """For each list that messages were moved to, their ids by content."""
        self._inspected: dict[str, dict[Any, str]] = {}
        """For each strand, what it last saw in such a list."""
        self._scripts: dict[tuple[str, str], int] = {}
        """For each key, the last script that may have pushed to it unseen."""

    def wanted(self, event: Event) -> Want | None:
        if not isinstance(event, Receive | Carry) or event.seq not in self._spots:
            return None
        spot, external = self._spots[event.seq], _external(event)
        if _is_taken(event) and not self._next(event) and self._coming.can_reach(spot, event):
            return Want(spot, Reason.MESSAGE)
        first = spot, external.group
        if external.again and self._coming.can_reach(first, event):
            return Want(first, Reason.VALUE)
        return None

    def place(self, event: Event) -> Iterator[Hashable]:
        if isinstance(event, Read | Write) and event.external and event.path:
            self._notice(event)
        elif isinstance(event, Message) and event.seq in self._spots:
            self._take(event) if _is_taken(event) else self._name(event)
            for thing in self._provided(event):
                self._coming.arrive(thing, _external(event).command)
                self._puts[thing].append(_Put(str(event.id), event.seq))
                yield thing

    def _find_contested(self, messages: list[Message]) -> set[Hashable]:
        """Return where equal messages may have been taken in another order than it seems."""
        puts: Counter[Hashable] = Counter()
        users: dict[Hashable, set[tuple[bool, str]]] = defaultdict(set)
        for message in messages:
            puts.update(self._provided(message))
            users[self._spots[message.seq]].add((_is_taken(message), message.strand))
        return {spot for spot, strands in users.items() if puts[spot] > 1 and len(strands) > 2}

    def _provided(self, message: Message) -> Iterator[Hashable]:
        spot, external = self._spots[message.seq], _external(message)
        if not _is_taken(message):
            if external.listeners != 0:
                yield spot
        elif external.onward:
            yield spot._replace(place=external.onward)
        elif external.entry and external.group and not external.again:
            yield spot, external.group

    def _cursor(self, delivery: Message) -> Hashable:
        """A queue gives a message to one taker, and a topic to each subscriber."""
        spot, external = self._spots[delivery.seq], _external(delivery)
        if spot.place.startswith("topic:"):
            return spot, delivery.seq // PART, external.group, external.pattern
        return spot

    def _next(self, delivery: Message) -> _Put | None:
        puts = self._puts.get(self._spots[delivery.seq], [])
        at = 0 if _external(delivery).entry else self._taken[self._cursor(delivery)]
        return puts[at] if at < len(puts) else None

    def _name(self, sent: Message) -> None:
        spot = self._spots[sent.seq]
        sent.id = sent.id or f"{spot.place}#{sent.seq}"
        _external(sent).repeats = self._inspected.get(sent.strand, {}).pop(spot.content, None)
        self._latest[_key(spot)] = sent.seq

    def _take(self, delivery: Message) -> None:
        spot, external, put = self._spots[delivery.seq], _external(delivery), self._next(delivery)
        self._taken[self._cursor(delivery)] += put is not None
        delivery.id = put.id if put else delivery.id
        delivery.id = delivery.id or f"{spot.place}#{external.entry or delivery.seq}"
        if cause := put.seq if put else self._scripts.get(_key(spot)):
            delivery.after = (*delivery.after, cause)
            external.guessed = not put or spot in self._contested
        if external.onward:
            self._parked[_key(spot._replace(place=external.onward))][spot.content] = delivery.id

    def _notice(self, access: Read | Write) -> None:
        key = access.state, str(access.path[0])
        if isinstance(access, Write):
            if access.via == "opaque":
                self._scripts[key] = access.seq
        elif key in self._latest or key in self._parked:
            access.version = self._latest.get(key, access.version)
            if (parked := self._parked.get(key)) and isinstance(access.value, list):
                seen = (content for content in map(identity, access.value) if content in parked)
                self._inspected[access.strand] = {content: parked[content] for content in seen}


def _external(message: Message) -> External:
    return message.external or External()


def _is_taken(message: Message) -> bool:
    return message.taken if isinstance(message, Carry) else isinstance(message, Receive)


def _spot(message: Message, server: str) -> _Spot:
    external = _external(message)
    if external.place.startswith("topic:"):  # channels are common to all databases
        server = server.rpartition("/")[0]
    if external.entry:
        return _Spot(server, external.place, external.entry)
    content = (message.id,) if isinstance(message, Carry) else identity(message.payload)
    return _Spot(server, external.place, content)


def _key(spot: _Spot) -> tuple[str, str]:
    return spot.server, spot.place.partition(":")[2]
