"""Copies of state that a message carried, and that were out of date when they were used."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from agtrace.audit.detectors.coordination.acts import NEARBY, actions, content, is_within
from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.stale_read.stale import Stale, change_to
from agtrace.audit.detectors.coordination.values import holds, is_empty, is_telling, parts, shows
from agtrace.audit.history import History
from agtrace.events import Agent, Handoff, Read, Receive, Write


class _Copy(NamedTuple):
    source: Read | Write
    message: Handoff


def stale_copies(history: History) -> Iterator[Stale]:
    ledger, mail = history.derived(Ledger), history.derived(Mail)
    copies = list(_copies(history)) if history.of(Write) else []
    # An agent that sends one value after another is using the key as its own cursor.
    first_sent: dict[object, object] = {}
    cursors = {
        route
        for source, message in copies
        for route in [(message.agent, source.state, source.path)]
        if first_sent.setdefault(route, source.value) != source.value
    }
    for copy in copies:
        source, sender = copy.source, copy.message.agent
        write = next(ledger.writes.after(source.state, source.path, source), None)
        if write is None or (
            write.agent == sender and (sender, source.state, source.path) in cursors
        ):
            continue
        for delivery in mail.deliveries(copy.message):
            if stale := _judge(history, copy, write, delivery):
                yield stale


def _copies(history: History) -> Iterator[_Copy]:
    """Yield the parts of each message that are what its sender last saw in the state."""
    by_name: dict[tuple[int | None, object], Read | Write] = {}
    by_value: dict[int | None, dict[object, Read | Write]] = defaultdict(dict)
    senders = {sent.act for sent in history.of(Handoff) if sent.payload is not None}
    for event in history.among(Read, Write, Handoff) if senders else ():
        if event.act not in senders:
            continue
        if isinstance(event, (Read, Write)) and event.path and not getattr(event, "message", None):
            by_name[event.act, event.path[-1]] = event
            if not isinstance(event.value, (list, dict)) and is_telling(event.value):
                by_value[event.act][event.value] = event
        elif isinstance(event, Handoff) and event.payload is not None:
            for path, part in islice(parts(event.payload), 8 * NEARBY):
                source = by_name.get((event.act, path[-1])) if path else None
                if (not source or source.value != part) and not isinstance(part, (list, dict)):
                    source = by_value[event.act].get(part)
                latest = source and by_name[event.act, source.path[-1]]
                if source and latest and latest.value == part and not is_empty(part):
                    yield _Copy(latest if latest.path == source.path else source, event)


def _judge(history: History, copy: _Copy, write: Write, delivery: Receive | Agent) -> Stale | None:
    ledger, source = history.derived(Ledger), copy.source
    act, change = history.act_of(delivery), change_to(ledger, source, write)
    if act is None or change is None or is_empty(change[1]) or is_within(history, write, act.seq):
        return None
    old, new = change
    if write.agent == act.agent or (is_telling(new) and holds(content(act), new)):
        return None
    done = actions(history, act, delivery, history.derived(Mail).next_delivery(delivery))
    late = [event for event in done if ledger.is_earlier(write, event)]
    acted = next((event for event in late if shows(content(event), old)), None)
    if acted is None and late and late[0] is done[0]:
        acted = late[0]
    if acted is None:
        return None
    fresh = ledger.reads.last((source.state, act.seq), source.path, acted)
    if (fresh and ledger.saw(fresh, write)) or shows(content(acted), new):
        return None
    # An argument may be meant as the value of its moment, such as the draft before an edit.
    sure = copy.message.via == "message" and write.via != "guess"
    return Stale("copy", "error" if sure else "warning", source, write, change, acted, copy.message)
