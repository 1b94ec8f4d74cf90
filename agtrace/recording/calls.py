"""Finds who set an agent to work in a server or a child, where no message or header said so."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from agtrace.events import PART, Agent, Command, Event, Handoff, Http, Receive, Tool
from agtrace.recording.external.credit import is_made_of, leaves
from agtrace.recording.run import Recording

SERVED = "served-"
"""The label of a strand that `is_served`."""

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_MOST_UNDER_WAY = 256


class _Call(NamedTuple):
    cause: Event
    payload: Any
    act: Agent


def is_served(strand: str) -> bool:
    """Say whether a strand works on a request that came to a web server and named no sender."""
    return f".{SERVED}" in strand


def link_calls(whole: Recording, moment: Callable[[Event], float]) -> None:
    """Add a handoff to each such act. `moment` is by the clock of the one host that they share."""
    acts = [e for e in whole.events if isinstance(e, Agent) and not (e.parent or e.handoffs)]
    if not acts:
        return
    fed = {event.seq // PART for event in whole.events if isinstance(event, Receive | Command)}
    receiving = {event.strand for event in whole.events if isinstance(event, Receive)}
    served = _by_request(whole, [act for act in acts if is_served(act.strand)], moment)
    calls = [call for call in served if call.act.strand not in receiving]
    calls += _by_start(whole, [act for act in acts if act.arguments and act.seq // PART not in fed])
    lane = max(event.seq for event in whole.events) // PART + 1
    for seq, call in enumerate(calls, lane * PART + 1):
        hand_over(whole, seq, *call)


def hand_over(whole: Recording, seq: int, cause: Event, payload: Any, act: Agent) -> None:
    """Add a handoff that neither end could record, since neither knew the other."""
    handoff = Handoff(to=str(act.agent), via="call", payload=payload, after=(cause.seq,))
    handoff.seq, handoff.run, handoff.strand, handoff.time = seq, cause.run, str(seq), cause.time
    handoff.agent, handoff.act, handoff.location = cause.agent, cause.act, cause.location
    act.parent, act.handoffs, act.after = cause.act, (seq,), (*act.after, seq)
    whole.events.append(whole.by_seq.setdefault(seq, handoff))


def _by_request(
    whole: Recording, acts: list[Agent], moment: Callable[[Event], float]
) -> Iterator[_Call]:
    """Put each act between the request that it may be for and its reply. Yield the sure ones."""
    requests: dict[str, list[Http]] = defaultdict(list)
    for event in whole.events if acts else ():
        if isinstance(event, Http) and _is_local(event.url):
            requests[event.run].append(event)
    for own in requests.values():
        own.sort(key=moment)
    for act in acts:
        begun = bisect(requests[act.run], moment(act), key=moment)
        under_way = [
            (request, reply)
            for request in requests[act.run][max(0, begun - _MOST_UNDER_WAY) : begun]
            if (reply := whole.by_seq.get(request.end or 0)) and moment(act) < moment(reply)
        ]
        given = leaves(act.arguments)
        fitting = [pair for pair in under_way if is_made_of(leaves(pair[0].body), given)]
        ending = whole.by_seq.get(act.end or 0)
        for request, reply in fitting or under_way:
            act.after = (*act.after, request.seq)
            if ending and moment(ending) < moment(reply):
                reply.after = (*reply.after, ending.seq)
        if len(fitting) == 1:
            yield _Call(fitting[0][0], fitting[0][0].body, act)


def _by_start(whole: Recording, acts: list[Agent]) -> Iterator[_Call]:
    """Yield each act of a program that an agent started, and that fetched nothing by itself.

    Its arguments can only have come by its command line, its standard input or a file.
    """
    first: dict[int, Event] = {}
    fetching = set()
    for event in whole.events if acts else ():
        first.setdefault(event.seq // PART, event)
        if isinstance(event, Tool | Http) and event.act is None:
            fetching.add(event.seq // PART)
    for act in acts:
        opening = first[act.seq // PART]
        causes = (whole.by_seq.get(seq) for seq in opening.after)
        starts = (e for e in causes if e and opening.strand.startswith(f"{e.strand}.program"))
        if (start := next(starts, None)) is None or act.seq // PART in fetching:
            continue
        starter = whole.by_seq.get(start.act or 0)
        is_acting = isinstance(starter, Agent) and starter.end != start.seq
        if is_acting and start.agent != act.agent and act.strand == opening.strand:
            yield _Call(start, act.arguments, act)


def _is_local(url: str) -> bool:
    try:
        return urlsplit(url).hostname in _LOOPBACK
    except ValueError:
        return False
