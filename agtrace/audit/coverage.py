"""What an audit could not see."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from agtrace.audit.detectors.coordination.servers import Servers, is_partial
from agtrace.audit.history import History
from agtrace.audit.text.knowledge import Knowledge
from agtrace.events import Agent, Command, Draw, Gap, Handoff, Model, Receive, State, Tool, Write

_NAMED = 4
_SIGNALS = ("Acquirer", "Barrier", "Condition", "Event")
_IMPORTED = {
    "transcript": "It was imported from a transcript, which shows no state and no model inputs. "
    "Every agent is taken to know every earlier message.",
    "otel": "It was imported from OpenTelemetry spans, which show no reads or writes of state.",
}
_UNFINISHED = {
    "running": "It is still running, so what happens at its end is not judged yet.",
    "crashed": "It was cut off, so what would have happened after its last event is unknown.",
    "error": "It ended with an error, so the work that it never reached is not judged.",
}


def blind_spots(history: History) -> list[str]:
    """Return one sentence or two for each thing in a run that the detectors could not judge."""
    notes = [
        _UNFINISHED.get(history.info.status),
        _IMPORTED.get(history.info.opened.source),
        *_missing_events(history),
        *_missing_parts(history),
        *_missing_agents(history),
        *_unwatched_state(history),
        *_unjudged_keys(history),
        *_hidden_inputs(history),
    ]
    return [note for note in notes if note]


def _missing_events(history: History) -> Iterator[str]:
    if lost := history.recording.lost:
        yield f"{lost:,} of its events are missing from the store."
    for reason in dict.fromkeys(gap.reason for gap in history.of(Gap)):
        yield f"Part of it could not be recorded: {reason.rstrip('.')}."


def _missing_parts(history: History) -> Iterator[str]:
    if history.info.joined:
        yield "It began in another service, whose part is not here. `agtrace archive` joins them."
    elif arrivals := history.of(Receive):
        sent = {handoff.id for handoff in history.of(Handoff)}
        if senders := [str(got.sender) for got in arrivals if got.sender and got.id not in sent]:
            yield f"Messages came from {_some(senders)}, whose own events are not in this run."
    proxies = (d.name.split(".")[1] for d in history.of(Draw) if d.name.endswith(".callmethod"))
    if unjudged := [proxy for proxy in proxies if not proxy.startswith(_SIGNALS)]:
        yield f"What its processes share through a manager's {_some(unjudged)} is not audited."


def _missing_agents(history: History) -> Iterator[str]:
    if not history.of(Agent) and not any(event.agent for event in history.events):
        yield "No agent acted in it, so nothing could be judged. Mark each with @agtrace.agent."
        return
    # A strand that calls agents, or starts one that does, is the program itself. Work outside any
    # act on another may be a lost agent's.
    mains = {"0", history.events[0].strand, *(p.strand for p in history.recording.processes)}
    mains.update(f"{part.opened.run}:0" for part in history.info.parts)
    for strand in {act.strand for act in history.of(Agent) if not act.parent}:
        mains.update(accumulate(strand.split("."), "{}.{}".format))
    strays = [
        event.key if isinstance(event, Write) else event.kind
        for kind in (Write, Tool, Model, Handoff)
        for event in history.of(kind)
        if event.agent is None and event.strand not in mains
    ]
    if strays:
        yield f"Some work in threads or tasks belongs to no agent: {_some(strays)}."


def _unwatched_state(history: History) -> Iterator[str]:
    changed = {write.state for write in history.of(Write)}
    plain = [s.state for s in history.of(State) if not s.watched and s.state in changed]
    if plain:
        yield (
            f"Reads of plain objects ({_some(plain)}) are only inferred from the agents' code. "
            "agtrace.shared() would record them."
        )
    if held := list(_changed_through_names(history)):
        yield (
            f"Concurrent acts changed {_some(held)} in an object that they had taken out of the "
            "state, so their reads of it are unknown. Indexing from the state would record them."
        )
    if guessed := [write.key for write in history.of(Write) if write.via == "guess"]:
        yield f"Several threads could have made some of the changes to {_some(guessed)}."


def _changed_through_names(history: History) -> Iterator[str]:
    watched = {state.state for state in history.of(State) if state.watched}
    for write in history.of(Write):
        is_in_doubt = write.via == "diff" and not write.unaware
        if is_in_doubt and write.state in watched and not isinstance(write.value, list):
            before = history.by_seq.get(write.replaces or 0)
            is_same_key = isinstance(before, Write) and before.path == write.path
            if before and is_same_key and history.order.concurrent(before, write):
                yield write.key


def _unjudged_keys(history: History) -> Iterator[str]:
    if libraries := [command.library for command in history.of(Command) if command.library]:
        yield f"What {_some(libraries)} did on Redis is recorded, but not judged."
    servers = history.derived(Servers)
    read = {read.path[0] for read in servers.reads if not is_partial(read)}
    if changed := [w.key for w in servers.writes if w.via == "opaque" and w.path[0] in read]:
        yield f"Scripts or other commands gave {_some(changed)} values that are not known."
    info = history.recording.info
    if (info.opened.child or info.opened.forked) and not info.several and servers.writes:
        yield (
            f"A child process opened this run, so what other processes did to "
            f"{_some([write.key for write in servers.writes])} is not in it. Without a `trace` of "
            "its own, it joins their run."
        )
    if keys := list(servers.changed_outside()):
        yield f"Something outside the run changed {_some(keys)}."


def _hidden_inputs(history: History) -> Iterator[str]:
    is_obscure = history.derived(Knowledge).is_obscure
    if agents := [str(act.agent) for act in history.of(Agent) if is_obscure(act)]:
        yield f"Not all that reached {_some(agents)} was recorded, so no absence there is judged."


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:_NAMED]) + (" and more" if len(distinct) > _NAMED else "")
