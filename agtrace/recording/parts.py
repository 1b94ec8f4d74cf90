"""Makes one run of what several processes and services recorded, each on its own.

A *part* is what one service opened, with its own id and numbers. Each of its processes counts from
its own multiple of `PART`.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from agtrace.events import (
    PART,
    REFERENCES,
    Access,
    Agent,
    Event,
    Handoff,
    Http,
    Read,
    Receive,
    Return,
    State,
    offset_of,
)
from agtrace.recording.calls import hand_over, link_calls
from agtrace.recording.run import Recording
from agtrace.recording.same_secrets import unify_masks
from agtrace.recording.timeline import interleave


def weave(whole: Recording, parts: list[Recording]) -> None:
    """Fill an empty recording with the events of its parts, causes before effects."""
    clocks: dict[int, float] = {}
    for part in parts:
        offset = offset_of(part.info.opened.run) if part.info.joined else 0
        if offset:
            _renumber(part, offset)
        whole.events.extend(part.events)
        whole.turns.extend(part.turns)
        whole.joins.update(part.joins)
        whole.stuck.extend(part.stuck)
        whole.processes.extend(part.processes)
        clocks.update((event.seq // PART, part.info.opened.clock) for event in part.events)
        clocks.update((process.number, process.clock) for process in part.processes)
    _keep_states_apart(whole.events)
    _link_messages(whole.events)
    served = [(request, part) for part in parts if (request := _request_of(whole, part))]
    for request, part in served:
        _link_request(whole, request, part)
    _align(clocks, whole, parts)
    for request, part in served:
        _hand_over(whole, request, part)
    if len(parts) > 1:
        unify_masks(whole.events, _crossings(whole))

    def moment(event: Event) -> float:
        return event.time - clocks.get(event.seq // PART, inf)

    link_calls(whole, moment)
    whole.events[:] = interleave(whole.events, whole.joins, moment)


def _renumber(part: Recording, offset: int) -> None:
    def moved(seq: int) -> int:
        return seq + offset if seq >= 0 else seq - offset

    prefix = f"{part.info.opened.run}:"
    for event in part.events:
        event.strand = prefix + event.strand
        for name in ("seq", "end", *REFERENCES):
            if value := getattr(event, name, None):
                many = isinstance(value, tuple)
                setattr(event, name, tuple(map(moved, value)) if many else moved(value))
    for wait in part.stuck:
        wait.strand, wait.holder = prefix + wait.strand, wait.holder and moved(wait.holder)
        wait.sharers = tuple(act and moved(act) for act in wait.sharers)
        wait.holding = tuple(strand and prefix + strand for strand in wait.holding)
        wait.awaits = tuple(prefix + strand for strand in wait.awaits)
        wait.act, wait.follows = wait.act and moved(wait.act), moved(wait.follows)
    for turn in part.turns:
        turn.strand, turn.follows = prefix + turn.strand, moved(turn.follows)
    if closed := part.info.closed:
        closed.last += offset
    for process in part.processes:
        process.number, process.strand = process.number + offset // PART, prefix + process.strand
    joins = {moved(join): tuple(map(moved, causes)) for join, causes in part.joins.items()}
    part.joins.clear()
    part.joins.update(joins)


def _keep_states_apart(events: list[Event]) -> None:
    """Processes share no memory, so equal names are different states. A server's is a URL."""
    holders: dict[str, dict[int, str]] = defaultdict(dict)

    def own(name: str, event: Event) -> str:
        if "://" in name:
            return name
        names = holders[name]
        return names.setdefault(event.seq // PART, f"{name}@{len(names) + 1}" if names else name)

    for event in events:
        if isinstance(event, State | Access) and not (isinstance(event, Read) and event.message):
            event.state = own(event.state, event)
        elif isinstance(event, Agent) and event.states:
            event.states = {name: own(state, event) for name, state in event.states.items()}


def _link_messages(events: list[Event]) -> None:
    sent = {event.id: event.seq for event in events if isinstance(event, Handoff) and event.id}
    for event in events:
        if isinstance(event, Receive) and (seq := sent.get(event.id)) and seq not in event.after:
            event.after = (*event.after, seq)


def _request_of(whole: Recording, part: Recording) -> Http | None:
    joined = part.info.joined
    request = whole.by_seq.get(joined.request) if joined and joined.request else None
    return request if isinstance(request, Http) else None


def _link_request(whole: Recording, request: Http, part: Recording) -> None:
    """Put a part that served a request between that request and its reply."""
    closed = part.info.closed
    first: dict[str, Event] = {}
    for event in part.events:
        first.setdefault(event.strand, event)
    for event in first.values():
        event.after = event.after or (request.seq,)
    reply = whole.by_seq.get(request.end or 0)
    if isinstance(reply, Return) and reply.outcome == "ok" and closed:
        last = {event.strand: event.seq for event in part.events if event.seq <= closed.last}
        reply.after = (*reply.after, *last.values())


def _hand_over(whole: Recording, request: Http, part: Recording) -> None:
    """Make a request the handoff to each agent that its handler calls, unless it held a message."""
    if any(isinstance(event, Receive) for event in part.events):
        return
    acts = [e for e in part.events if isinstance(e, Agent) and not (e.parent or e.handoffs)]
    # Neither side knew both ends, so neither could record these. They get a lane of their own.
    for seq, act in enumerate(acts, offset_of(part.info.opened.run) - PART + 1):
        hand_over(whole, seq, request, request.body, act)


def _crossings(whole: Recording) -> Iterator[tuple[Event, Event]]:
    """Yield each handoff that reached another part, with the event at which it did."""
    for got in whole.events:
        if isinstance(got, Receive | Agent):
            for sent in map(whole.by_seq.get, got.after):
                is_its = isinstance(sent, Handoff) and sent.id == getattr(got, "id", None)
                if sent and is_its and sent.run != got.run:
                    yield sent, got


def _align(clocks: dict[int, float], whole: Recording, parts: list[Recording]) -> None:
    """Set each part's clock by the first message between it and one that is set already.

    The processes of a part share a host, and so a monotonic clock. Hosts share nothing.
    """
    if len(parts) < 2:
        return
    part_of = {event.seq // PART: at for at, part in enumerate(parts) for event in part.events}
    links: dict[int, dict[int, tuple[Event, Event]]] = defaultdict(dict)
    for event in whole.events:
        for cause in filter(None, map(whole.by_seq.get, event.after)):
            here, there = part_of[event.seq // PART], part_of[cause.seq // PART]
            links[here].setdefault(there, (event, cause))
            links[there].setdefault(here, (cause, event))
    skews: dict[int, float] = {}

    def moment(event: Event) -> float:
        return event.time - clocks[event.seq // PART]

    for start, part in enumerate(parts):
        waiting = [] if start in skews or not part.events else [start]
        skews.setdefault(start, moment(part.events[0]) if part.events else 0.0)
        for known in waiting:
            for other, (ours, theirs) in links[known].items():
                if other not in skews:
                    skews[other] = moment(theirs) - moment(ours) + skews[known]
                    waiting.append(other)
    for number, at in part_of.items():
        clocks[number] += skews[at]
