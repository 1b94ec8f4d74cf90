"""Messages that reached their receiver with no `receive()`: returned, wrapped or unpacked."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from agtrace.audit.detectors.coordination.acts import NEARBY, carried, content, later_events
from agtrace.audit.detectors.coordination.values import (
    fingerprint,
    holds,
    is_empty,
    is_telling,
    parts,
)
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.items import answers_by_caller
from agtrace.audit.trees import part_at
from agtrace.events import Agent, Event, Handoff, Read, Receive

_IN_JSON = regex(r'"id": ?"([^"]+)", ?"sender"')


class Unannounced:
    """Build it with `history.derived(Unannounced)`."""

    def __init__(self, history: History) -> None:
        self._position = history.order.position
        self._last_given: dict[tuple[str | None, str], int] = {}
        self._acts: dict[str | None, list[Agent]] = defaultdict(list)
        self._held: set[tuple[str | None, str]] = set()
        announcing = {delivery.act for delivery in history.of(Receive)}
        for event in history.among(Agent, Read):
            if event.act not in announcing:
                self._note(event)
        for seq, answers in history.derived(answers_by_caller).items():
            if caller := history.acts.get(seq):
                for answer in answers:
                    self._held.update((caller.agent, each) for each in _ids(content(answer)))
        receivers = {delivery.agent for delivery in history.of(Receive)}
        self._woken = {
            (cause.agent, cause.to)
            for event in history.events
            if event.after and event.agent not in receivers and not isinstance(event, Agent)
            for cause in map(history.by_seq.get, event.after)
            if isinstance(cause, Handoff)
            and cause.to == event.agent
            and _uses(history, event, cause)
        }

    def arrived(self, sent: Handoff) -> bool:
        """Say whether the receiver had the message, its content, or each value in that."""
        if (sent.to, sent.id) in self._held:
            return True
        if is_empty(value := carried(sent)):
            return False
        at, acts = self._position[sent.seq], self._acts[sent.to]
        if self._last_given.get((sent.to, fingerprint(value)), -1) > at:
            return True
        leaves = _leaves(value)
        later = bisect(acts, at, key=lambda act: self._position[act.seq])
        return (len(leaves) > 1 or any(map(is_telling, leaves))) and any(
            all(holds(_looked_at(act), leaf) for leaf in leaves[:NEARBY])
            for act in acts[later : later + NEARBY // 8]
        )

    def may_have_arrived(self, sent: Handoff) -> bool:
        """Say whether its sender's messages woke an agent that announces none, and used one."""
        return (sent.agent, sent.to) in self._woken

    def _note(self, event: Agent | Read) -> None:
        for path, part in islice(parts(content(event)), 2 * NEARBY):
            if 0 < len(path) <= 3:
                self._last_given[event.agent, fingerprint(part)] = self._position[event.seq]
        if isinstance(event, Agent):
            self._acts[event.agent].append(event)
            self._held.update((event.agent, identity) for identity in _ids(_looked_at(event)))


def _leaves(value: Any) -> list[Any]:
    return [p for _, p in parts(value) if not (is_empty(p) or isinstance(p, (list, dict)))]


def _uses(history: History, woken: Event, sent: Handoff) -> bool:
    """Say whether something of a message turns up in what an act did once it was woken."""
    act = history.act_of(woken)
    later = islice(later_events(history, act, woken), NEARBY) if act else ()
    done = [content(event) for event in (woken, *later)]
    return any(holds(done, leaf) for leaf in _leaves(content(sent))[: NEARBY // 4])


def _looked_at(act: Agent) -> list[Any]:
    """Return an act's arguments, but of a plain object only the parts that its code loads."""
    given = act.arguments if isinstance(act.arguments, dict) else {}
    loaded = [part_at(given, (load.argument, *load.path)) for load in act.loads]
    return [*loaded, *(value for name, value in given.items() if name not in act.states)]


def _ids(value: Any) -> Iterator[str]:
    """Yield the id of each message in a value, also of one that is there as JSON."""
    for _, part in parts(value):
        if isinstance(part, str):
            yield from _IN_JSON.findall(part)
        elif isinstance(part, dict) and "sender" in part and isinstance(part.get("id"), str):
            yield part["id"]
