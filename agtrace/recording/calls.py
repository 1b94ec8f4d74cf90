"""Finds who set an agent to work in another process, where no message or header said so."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from agtrace.events import PART, Agent, Command, Event, Handoff, Http, Receive, Tool
from agtrace.recording.external.credit import is_made_of, leaves
from agtrace.recording.run import Recording

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_MOST_UNDER_WAY = 256


class _Call(NamedTuple):
    cause: Event
    payload: Any
    act: Agent


def link_calls(whole: Recording, moment: Callable[[Event], float]) -> None:
    """Add a handoff to each such act. `moment` is by the clock of the one host that they share."""
    fed = {event.seq // PART for event in whole.events if isinstance(event, Receive | Command)}
    acts = [
        event
        for event in whole.events
        if isinstance(event, Agent) and event.arguments and not (event.parent or event.handoffs)
    ]
    served = list(_by_request(whole, acts, moment))
    fed.update(call.act.seq // PART for call in served)
    started = _by_start(whole, [act for act in acts if act.seq // PART not in fed])
    lane = max(event.seq for event in whole.events) // PART + 1 if acts else 0
    for seq, (cause, payload, act) in enumerate([*served, *started], lane * PART + 1):
        hand_over(whole, seq, cause, payload, act)
        reply = whole.by_seq.get(cause.end or 0) if isinstance(cause, Http) else None
        ending = whole.by_seq.get(act.end or 0)
        if reply and ending and moment(ending) < moment(reply):
            reply.after = (*reply.after, ending.seq)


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
    """Yield each act that began, with its data, during just one request to this host."""
    requests: dict[str, list[Http]] = defaultdict(list)
    for event in whole.events if acts else ():
        if isinstance(event, Http) and event.body and is_local(event.url):
            requests[event.run].append(event)
    for own in requests.values():
        own.sort(key=moment)
    for act in acts:
        begun = bisect(requests[act.run], moment(act), key=moment)
        fitting = [
            request
            for request in requests[act.run][max(0, begun - _MOST_UNDER_WAY) : begun]
            if request.seq // PART != act.seq // PART
            and (reply := whole.by_seq.get(request.end or 0))
            and moment(act) < moment(reply)
            and brings(request, act)
        ]
        if len(fitting) == 1:
            yield _Call(fitting[0], fitting[0].body, act)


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


def brings(request: Http, act: Agent) -> bool:
    return is_made_of(leaves(request.body), leaves(act.arguments))


def is_local(url: str) -> bool:
    try:
        return urlsplit(url).hostname in _LOOPBACK
    except ValueError:
        return False
