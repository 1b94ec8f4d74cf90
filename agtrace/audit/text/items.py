"""The values that each event brings to an act, or takes from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from agtrace import events as e
from agtrace.audit.history import History
from agtrace.audit.remembered import remembered
from agtrace.audit.states import CurrentStates
from agtrace.audit.text.fields import Field, Seen, fields

Way = Literal["got", "prompted", "gave"]


class Item(Struct, frozen=True, gc=False):
    """A value that an act got, sent to its model, or gave out."""

    act: e.Agent
    way: Way
    event: e.Event
    position: int
    value: Any
    key: str = ""
    owner: str = ""

    def fields(self, seen: Seen | None = None) -> Iterator[Field]:
        return fields(self.value, self.key, self.owner, seen)


def shown_as(history: History, event: e.Event) -> e.Event:
    """Return the event to cite: the end of a call has no line of code, so its start."""
    return history.by_seq.get(event.of, event) if isinstance(event, e.Return) else event


def content_of(message: e.Handoff | e.Receive) -> dict[str, Any]:
    """Return the fields of a message that are filled in."""
    return {name: part for name in message.VALUES if (part := getattr(message, name)) is not None}


def items_of_acts(history: History, acts: Sequence[e.Agent]) -> Iterator[Item]:
    """Yield the items of some acts, in order."""
    position, answers = history.order.position, history.derived(answers_by_caller)
    events = {
        position[event.seq]: event
        for act in acts
        for event in (*history.events_of(act), *answers.get(act.seq, ()))
    }
    own = {act.seq for act in acts}
    items = items_in(history, map(events.__getitem__, sorted(events)))
    yield from (item for item in items if item.act.seq in own)


def answers_by_caller(history: History) -> dict[int, list[e.Return | e.Yield]]:
    """Return what the agents that each act called gave back to it, by `history.derived`."""
    answers: dict[int, list[e.Return | e.Yield]] = defaultdict(list)
    acts = history.acts
    for event in history.among(e.Return, e.Yield):
        if (callee := acts.get(event.of)) and callee.parent and event.act in acts:
            answers[callee.parent].append(event)
    return answers


def items_in(history: History, events: Iterable[e.Event]) -> Iterator[Item]:
    """Yield the items of these events. That of a callee's answer belongs to its caller too."""
    acts, position, wholes = history.acts, history.order.position, history.derived(_whole_states)
    for event in events:
        if (act := acts.get(event.act)) is None:
            continue
        at = position[event.seq]
        # The most frequent kinds come first.
        if type(event) is e.Return or type(event) is e.Yield:
            yield from _outcome(history, act, event, at)
        elif type(event) is e.Read:
            if not event.missing:
                value = wholes.get(event.seq, event.value)
                yield Item(act, "got", event, at, value, *_names(event.path))
        elif type(event) is e.Write or type(event) is e.Propose:
            if getattr(event, "via", None) != "reducer":
                yield Item(act, "gave", event, at, event.value, *_names(event.path))
        elif type(event) is e.Agent:
            yield Item(act, "got", event, at, _arguments(event))
            for handoff in map(history.by_seq.get, event.handoffs):
                if isinstance(handoff, e.Handoff) and handoff.via in ("send", "transfer"):
                    yield Item(act, "got", event, at, content_of(handoff))
        elif type(event) is e.Tool:
            yield Item(act, "gave", event, at, event.arguments)
        elif type(event) is e.Handoff:
            if event.via in ("message", "call", "send", "bus"):
                yield Item(act, "gave", event, at, content_of(event))
        elif type(event) is e.Receive:
            yield Item(act, "got", event, at, content_of(event))
        elif type(event) is e.Model:
            yield Item(act, "prompted", event, at, event.messages)
            yield Item(act, "prompted", event, at, _instructions(event))
        elif type(event) is e.Draw:
            yield Item(act, "got", event, at, event.value)
        elif type(event) is e.Http:
            yield Item(act, "gave", event, at, [event.url, event.body])
        elif type(event) is e.Claim or type(event) is e.Resolve:
            yield Item(act, "gave", event, at, event.value, event.subject)


def _whole_states(history: History) -> dict[int, Any]:
    """Return what each read of a whole state gave, which is not recorded with it."""
    states, found = CurrentStates(), {}
    read_whole = {read.state for read in history.of(e.Read) if _is_of_whole_state(read)}
    for event in history.among(e.State, e.Write, e.Read) if read_whole else ():
        if isinstance(event, e.Read):
            if _is_of_whole_state(event) and not event.missing and event.act in history.acts:
                found[event.seq] = states.value(event.state)
        elif event.state in read_whole:
            states.apply(event)
    return found


def _outcome(history: History, act: e.Agent, event: e.Return | e.Yield, at: int) -> list[Item]:
    call = history.by_seq.get(event.of)
    value = event.result if isinstance(event, e.Return) else event.value
    if isinstance(call, e.Agent):
        answer, caller = Item(act, "gave", event, at, value), history.acts.get(call.parent)
        return [answer, Item(caller, "got", event, at, value)] if caller else [answer]
    if isinstance(call, e.Tool):
        return [Item(act, "got", event, at, value, owner=call.name)]
    if isinstance(call, e.Command):  # no read tells what a script or a library was given
        return [Item(act, "got", event, at, value)] if isinstance(value, (str, list, dict)) else []
    if isinstance(call, e.Model):
        return [Item(act, "gave", event, at, value)]
    if isinstance(event, e.Return) and isinstance(event.response, dict):
        return [Item(act, "got", event, at, event.response.get("body"))]
    return []


def _is_of_whole_state(read: e.Read) -> bool:
    return not read.path and read.message is None


def _arguments(act: e.Agent) -> Any:
    if not act.states or not isinstance(act.arguments, dict):
        return act.arguments
    held = {f"<shared {state}>" for state in act.states.values()}
    return {
        name: value
        for name, value in act.arguments.items()
        if not (isinstance(value, str) and value in held)
    }


@remembered(1 << 12)
def _names(path: e.Path) -> tuple[str, str]:
    """Return the last key of a path, and the one above it."""
    *_, owner, key = "", "", *(part for part in path if isinstance(part, str))
    return key, owner


def _instructions(model: e.Model) -> Any:
    """Return the tools' descriptions and the like, which the model reads too."""
    return model.options.get("tools") if isinstance(model.options, dict) else None
