"""What differs between two runs: the first real difference, and what followed from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from xxhash import xxh3_128_digest

from agtrace import events as e
from agtrace.audit.audit import audit
from agtrace.audit.configuration import load_settings
from agtrace.audit.usage import tokens_used
from agtrace.progress import tracked
from agtrace.recording import Recording
from agtrace.replay.align import Pair, align
from agtrace.replay.compare import ABSENT, Comparer, comparable
from agtrace.replay.explain import side_by_side
from agtrace.replay.neutral import Neutral
from agtrace.summary import summarise
from agtrace.uncollected import uncollected

_ASPECTS: dict[type, str] = {
    **dict.fromkeys((e.State, e.Read, e.Write, e.Discard), "state"),
    **dict.fromkeys((e.Handoff, e.Receive), "handoff"),
    **dict.fromkeys((e.Tool, e.Http, e.Command), "tool"),
    e.Model: "prompt",
    e.Return: "result",
}
_ALSO_COMPARED = ("missing", "deleted", "outcome", "url", "type", "confidence", "strategy", "keys")
_MOST_PER_EVENT = 5


@dataclass(frozen=True)
class Difference:
    """One thing that differs. `left` or `right` is None where only one run has the event."""

    aspect: str
    message: str
    agent: str | None = None
    subject: str = ""
    path: str = ""
    left: e.Event | None = None
    right: e.Event | None = None
    before: Any = None
    after: Any = None

    def to_json(self) -> dict[str, Any]:
        seqs = {"left": self.left and self.left.seq, "right": self.right and self.right.seq}
        return vars(self) | seqs


@dataclass(frozen=True)
class Diff:
    """The differences in timeline order, then those of the whole runs."""

    differences: list[Difference]
    pairs: list[Pair] = field(repr=False)

    @property
    def identical(self) -> bool:
        return not self.differences


@uncollected()
def diff(left: Recording, right: Recording) -> Diff:
    """Compare two runs, ignoring ids, times and the interleaving of independent work."""
    sides = _Side(left), _Side(right)
    pairs = align(left, right, (sides[0].fingerprint, sides[1].fingerprint))
    comparer = Comparer(foreign=True, live=False)  # their stores may mask differently
    differences = list(_between("request", sides[0].request(), sides[1].request(), comparer))
    for one, other in tracked(pairs, "Comparing events"):
        if one and other:
            differences += _in_pair(sides, one, other, comparer)
        elif lone := one or other:
            differences += _alone(sides[one is None], lone, one, other)
    differences += _between("final state", sides[0].last_writes(), sides[1].last_writes(), comparer)
    differences += _between("outcome", sides[0].outcome(), sides[1].outcome(), comparer)
    differences += _findings(left, right)
    if differences:
        differences += _tokens(left, right)
    return Diff(differences, pairs)


class _Side:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._neutral = Neutral(recording)

    def content(self, event: e.Event) -> dict[str, Any]:
        return {name: self._neutral(value) for name, value in self.recorded(event).items()}

    def recorded(self, event: e.Event) -> dict[str, Any]:
        fields = {name: getattr(event, name) for name in _compared(type(event))}
        if isinstance(event, e.Model):
            fields = {"model": event.name, "messages": event.messages, "options": event.options}
        if isinstance(event, e.Return):
            fields |= self._reply(event)
        return comparable(fields)

    def fingerprint(self, event: e.Event) -> Any:
        return event.agent, xxh3_128_digest(msgspec.json.encode(self.content(event)))

    def subject(self, event: e.Event) -> str:
        if isinstance(event, e.Return):
            event = self.recording.by_seq.get(event.of, event)
        names = (getattr(event, name, None) for name in ("key", "to", "subject", "name", "state"))
        return str(next(filter(None, names), event.agent or event.kind))

    def request(self) -> dict[str, Any]:
        opened = self.recording.info.opened
        return dict(self._neutral({"goal": opened.goal, "arguments": opened.arguments}))

    def last_writes(self) -> dict[str, Any]:
        writes = (event for event in self.recording.events if isinstance(event, e.Write))
        return dict(self._neutral({write.key: write.value for write in writes}))

    def outcome(self) -> dict[str, Any]:
        info = self.recording.info
        ending = {name: getattr(info.closed, name, None) for name in e.Closed.VALUES}
        return dict(self._neutral({"status": info.status} | ending))

    def _reply(self, event: e.Return) -> dict[str, Any]:
        """Leave out what a reply says about itself, such as its date and token counts."""
        call = self.recording.by_seq.get(event.of)
        if isinstance(call, e.Model) and isinstance(event.result, dict):
            said = {key: value for key, value in event.result.items() if key != "usage"}
            return {"result": said, "response": None}
        response = event.response if isinstance(event.response, dict) else {}
        return {"response": {key: response.get(key) for key in ("status", "body")}}


@cache
def _compared(kind: type[e.Event]) -> list[str]:
    names = [name for name in (*kind.VALUES, *_ALSO_COMPARED) if name in kind.__struct_fields__]
    # The outcome of a call is compared at its `Return`.
    return [name for name in names if name != "outcome" or not issubclass(kind, e.Call)]


def _in_pair(
    sides: tuple[_Side, _Side], one: e.Event, other: e.Event, comparer: Comparer
) -> Iterator[Difference]:
    if sides[0].recorded(one) == sides[1].recorded(other):
        return
    before, after = sides[0].content(one), sides[1].content(other)
    if before == after:
        return
    subject, aspect = sides[0].subject(one), _ASPECTS.get(type(one), one.kind)
    found = comparer.differences(before, after, ())
    for _, (path, old, new) in zip(range(_MOST_PER_EVENT), found, strict=False):
        where, values = e.spell(path), side_by_side(old, new)
        what = one.kind if subject == one.kind else f"{one.kind} {subject}"
        message = f"{_who(one)}: {what}, {where}: {values[0]} -> {values[1]}"
        yield Difference(aspect, message, one.agent, subject, where, one, other, old, new)


def _alone(
    side: _Side, event: e.Event, one: e.Event | None, other: e.Event | None
) -> Iterator[Difference]:
    if not isinstance(event, e.Return):  # its call is listed
        which = "first" if one else "second"
        message = f"{_who(event)}: only in the {which} run: {event.kind} {summarise(event)}"
        aspect = _ASPECTS.get(type(event), event.kind)
        yield Difference(aspect, message, event.agent, side.subject(event), "", one, other)


def _between(
    aspect: str, before: dict[str, Any], after: dict[str, Any], comparer: Comparer
) -> Iterator[Difference]:
    for key in before | after:
        old, new = before.get(key, ABSENT), after.get(key, ABSENT)
        if next(comparer.differences(old, new, ()), None):
            message = f"{aspect}, {key}: {' -> '.join(side_by_side(old, new))}"
            yield Difference(aspect, message, subject=key, before=old, after=new)


def _findings(left: Recording, right: Recording) -> Iterator[Difference]:
    before, after = (
        {found.id: found for found in audit(run, load_settings()).findings} for run in (left, right)
    )
    for verb, own, others in (("lost", before, after), ("gained", after, before)):
        for found in own.values():
            if found.id not in others:
                message = f"finding {verb}: {found.kind}: {found.message}"
                values = (found.id, None) if own is before else (None, found.id)
                yield Difference("findings", message, None, found.subject, "", None, None, *values)


def _tokens(left: Recording, right: Recording) -> Iterator[Difference]:
    before, after = map(tokens_used, (left, right))
    if before != after:
        yield Difference("tokens", f"tokens: {before:,} -> {after:,}", before=before, after=after)


def _who(event: e.Event) -> str:
    return event.agent or "the program"
