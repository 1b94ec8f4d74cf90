"""Links what the processes of a run did on a server: which write a read saw, which push a pop took.

No process knows that as it records. The links come of playing the commands against a model of the
server, in the order given wherever the values allow it, and in another where they do not.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

from agtrace.events import PART, Access, Carry, Command, Event, Handoff, Receive, Return
from agtrace.recording.external.credit import credit_agents, receive_the_unreceived
from agtrace.recording.external.keys import Keys
from agtrace.recording.external.messages import Message, Messages
from agtrace.recording.external.servers import name_servers
from agtrace.recording.timeline import Guide, Want, interleave


def link_external(events: list[Event], joins: Mapping[int, Sequence[int]]) -> None:
    """Fill in versions, ids and causes, and put the events in an order that agrees with them."""
    if Command not in map(type, events):
        return
    links = _Links(events)
    position = {event.seq: at for at, event in enumerate(events)}
    events[:] = interleave(events, joins, lambda event: position[event.seq], links)
    receive_the_unreceived(events)
    credit_agents(events)


class _Links(Guide):
    """Guides the merge of a run's processes, and links each event as it is placed.

    A reply is recorded some time after the server gave it, and may be overtaken by that of another
    thread. So what follows each command is a lane of its own, which can be placed early.
    """

    def __init__(self, events: list[Event]) -> None:
        self._lanes: dict[int, int] = {}
        self._earlier: dict[int, list[int]] = {}
        accesses: list[Access] = []
        messages: list[tuple[Message, str]] = []
        servers = name_servers(events)
        latest: dict[str, Command] = {}
        passed: dict[int, list[int]] = defaultdict(list)
        for event in events:
            process, command = event.seq // PART, latest.get(event.strand)
            external = getattr(event, "external", None)
            if command and (external or (isinstance(event, Return) and event.of == command.seq)):
                self._lanes[event.seq], self._earlier[event.seq] = -command.seq, [command.seq]
                passed[process].append(event.seq)
            elif replies := passed.pop(process, None):
                self._earlier[event.seq] = replies
            if isinstance(event, Command):
                latest[event.strand] = event
            elif command and external and isinstance(event, Access | Handoff | Receive | Carry):
                external.command = command.seq
                if not isinstance(event, Access):
                    messages.append((event, servers[command.server]))
                elif event.path:
                    event.state = servers[command.server]
                    accesses.append(event)
        self._keys, self._messages = Keys(accesses), Messages(messages)

    def lane(self, event: Event) -> int:
        return self._lanes.get(event.seq, event.seq // PART)

    def earlier(self, event: Event) -> Sequence[int]:
        return self._earlier.get(event.seq, ())

    def wanted(self, event: Event) -> Want | None:
        return self._keys.wanted(event) or self._messages.wanted(event)

    def place(self, event: Event) -> Iterable[Hashable]:
        return (*self._keys.place(event), *self._messages.place(event))
