"""Stale reads of state that a server keeps."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec.structs import replace

from agtrace.audit.detectors.coordination.acts import (
    NEARBY,
    actions,
    are_siblings,
    content,
    later_events,
)
from agtrace.audit.detectors.coordination.ledger import Ledger, deeper
from agtrace.audit.detectors.coordination.servers import Servers, is_partial
from agtrace.audit.detectors.coordination.stale_read.stale import Stale, change_to
from agtrace.audit.detectors.coordination.values import holds, is_empty, is_telling, shows
from agtrace.audit.detectors.coordination.versions import versions
from agtrace.audit.history import History
from agtrace.events import PART, Agent, Event, Handoff, Read, Receive, Return, Write


def stale_on_servers(history: History) -> Iterator[Stale]:
    servers, known = history.derived(Servers), history.derived(versions)
    for read in servers.reads:
        act, ledger = history.act_of(read), history.derived(Ledger)
        if act is None or act.outcome == "cancelled" or is_partial(read):
            continue
        # An agent that also writes the key is for `overwrite` to judge.
        if ledger.writes.has((read.state, read.agent), read.path):
            continue
        later = ledger.writes.after(read.state, read.path, history.by_seq.get(read.version or 0))
        for write in islice(later, NEARBY // 8):
            change = change_to(ledger, read, write) if _dates(servers, write) else None
            if change and known(read.state, deeper(read, write)).missed(read, write):
                if stale := _judge(history, act, read, write, change):
                    yield stale
                break


def proven(history: History, stale: Stale) -> Stale | None:
    """Return what is left of a finding that took the order of a server's writes from the clock."""
    servers, write = history.derived(Servers), stale.current
    if not write.external:
        return stale
    if not (stale.acted and _dates(servers, write) and servers.precedes(write, stale.acted)):
        return None
    is_message = stale.message and stale.message.via == "bus"
    return replace(stale, severity="error") if is_message else stale


def _dates(servers: Servers, write: Write) -> bool:
    """Say whether a write puts readers out of date. Those of a counter or a cache expect to be."""
    return write.via == "set" and not write.deleted and not servers.is_passing(write)


def _judge(
    history: History, act: Agent, read: Read, write: Write, change: tuple[Any, Any]
) -> Stale | None:
    servers, ledger = history.derived(Servers), history.derived(Ledger)
    again = next(ledger.reads.after((read.state, read.act), deeper(read, write), read), None)
    done = [] if _was_told(history, act, read, change[1]) else actions(history, act, read, again)
    late = [event for event in done if servers.precedes(write, event)]
    acted = next((event for event in late if _uses(event, change[0])), None)
    is_last_look = history.derived(_last_looks)[_look(read)] is read
    # A flag, such as one to stop or pause, is also polled by an agent that is called again.
    keeps_looking = (
        again
        or ledger.reads.last((read.state, read.act), read.path, read)
        or (not is_last_look and all(map(_is_flag, change)))
    )
    if servers.informs(read, write):  # the reader may have asked for the change
        if isinstance(acted, Return):
            acted = None
        unused = all(_is_signal(event) for event in done if not servers.precedes(write, event))
        if unused and not (acted or keeps_looking or is_empty(change[0])):  # so it was for later
            acted = next((event for event in late if not _is_signal(event)), None)
        if not acted or history.order.before(read, _start(history, write)):
            return None
    elif not acted and not keeps_looking:
        acted = next(iter(late), None)
    if acted:
        return Stale("changed", "error", read, write, change, acted)
    if keeps_looking or not done or not is_last_look:
        return None
    side_by_side = _started_together(history, read, write)
    if are_siblings(history, read, write) or (side_by_side and is_empty(read.value)):
        return Stale("sibling", "error", read, write, change)
    if write.tick and write.run == read.run and not side_by_side:  # it is known to be later
        return None
    acted = next((event for event in done if _uses(event, change[0])), done[0])
    return Stale("unordered", "warning", read, write, change, acted)


def _is_signal(action: Event) -> bool:
    """Say whether an action only tells others how far its agent is, and so uses no value."""
    if isinstance(action, Write) and action.external and action.external.added:
        return True
    return isinstance(action, (Write, Handoff, Return)) and all(map(_is_flag, content(action)))


def _is_flag(value: Any) -> bool:
    return is_empty(value) or value in (0, 1) or (isinstance(value, str) and value.isalpha())


def _started_together(history: History, one: Event, other: Event) -> bool:
    """Say whether two events are from programs of one act each, which one strand started."""
    starters = history.derived(_starters)
    first, second = (starters.get(event.seq // PART) for event in (one, other))
    return first is not None and first == second


def _starters(history: History) -> dict[int, tuple[str, str]]:
    """Return the part and the strand that started each program which made one outermost act."""
    acts = Counter(act.seq // PART for act in history.of(Agent) if not act.parent)
    return {
        process.number: (process.run, process.origin.rpartition(".")[0])
        for process in history.recording.processes
        if acts[process.number] == 1 and process.origin
    }


def _start(history: History, write: Write) -> Event:
    return history.act_of(write) or write


def _uses(event: Event, old: Any) -> bool:
    return not is_empty(old) and (holds(content(event), old) or shows(content(event), old))


def _was_told(history: History, act: Agent, read: Read, new: Any) -> bool:
    later = islice(later_events(history, act, read), NEARBY) if is_telling(new) else ()
    return any(isinstance(event, Receive) and holds(content(event), new) for event in later)


def _look(read: Read) -> object:
    return read.agent, read.seq // PART, read.state, read.path


def _last_looks(history: History) -> dict[object, Read]:
    return {_look(read): read for read in history.derived(Servers).reads}
