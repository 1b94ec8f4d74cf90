"""What reached each agent, and what it gave out."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from agtrace import events as e
from agtrace.audit.history import History
from agtrace.audit.text.fields import Field, Seen, fields
from agtrace.audit.text.spelling import essence, line_terms, share_known, terms_of
from agtrace.audit.text.states import CurrentStates

Way = Literal["got", "prompted", "gave"]
_RECENT_ITEMS = 30
_KEPT_BY_VENDOR = ("previous_response_id", "conversation", "prompt", "cachedContent")


class Item(NamedTuple):
    """A value that an act got, sent to its model, or gave out."""

    act: e.Agent
    way: Way
    event: e.Event
    value: Any
    key: str = ""
    owner: str = ""

    def fields(self, seen: Seen | None = None) -> Iterator[Field]:
        return fields(self.value, self.key, self.owner, seen)


class Lexicon:
    """The terms of many values, each with the position at which it first came."""

    def __init__(self) -> None:
        self.first: dict[str, int] = {}
        self._seen: Seen = {}
        self._lines: set[str] = set()

    def add(self, item: Item, position: int) -> None:
        for field in item.fields(self._seen):
            lines = {field.key, *field.text.splitlines()} - self._lines
            self._lines |= lines
            for line in lines:
                for term in line_terms(line):
                    self.first.setdefault(term, position)

    def __contains__(self, term: object) -> bool:
        return term in self.first

    def until(self, position: int) -> Container[str]:
        return _Until(self.first, position)


@dataclass(frozen=True, slots=True)
class _Until:
    first: dict[str, int]
    position: int

    def __contains__(self, term: Any) -> bool:
        return self.first.get(term, self.position + 1) <= self.position


class Knowledge:
    """Build it with `history.derived(Knowledge)`.

    What an agent gives out counts as known to it, since it may have sources that are not traced.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.position = history.order.position
        self.items: list[Item] = []
        self._by_act: dict[int, list[Item]] = defaultdict(list)
        self._by_agent: dict[str | None, list[Item]] = defaultdict(list)
        self._lexicons: dict[tuple[object, ...], Lexicon] = {}
        self._prompts: dict[int | None, list[e.Model]] = defaultdict(list)
        self._obscure: set[int | None] = set()
        states = CurrentStates()
        for event in history.events:
            states.apply(event)
            if isinstance(event, e.Model):
                self._prompts[event.act].append(event)
            if isinstance(event, e.Gap) or _is_partly_hidden(event):
                self._obscure.add(event.act)
            for item in _items(history, event, states):
                self.items.append(item)
                self._by_act[item.act.seq].append(item)
                self._by_agent[item.act.agent].append(item)

    def items_of(self, act: e.Agent, *ways: Way, until: e.Event | None = None) -> list[Item]:
        """Return an act's items. `until` keeps only the latest, as an act may serve many jobs."""
        items = self._by_act.get(act.seq, [])
        if until is not None:
            end = bisect_right(items, self.position[until.seq], key=self._position_of)
            items = items[max(0, end - _RECENT_ITEMS) : end]
        return [item for item in items if not ways or item.way in ways]

    def item_with(self, act: e.Agent, value: Any) -> Item:
        """Return the item by which an act came to know a value."""
        first, items = self.of_act(act).first, self._by_act[act.seq]
        known = ([first[form] for form in forms if form in first] for forms in essence(value))
        moment = max((min(positions) for positions in known if positions), default=0)
        start = bisect_left(items, moment, key=self._position_of)
        return max(items[start : start + 2], key=lambda i: share_known(value, terms_of(i.value)))

    def of_act(self, act: e.Agent, *ways: Way) -> Lexicon:
        return self._lexicon(("act", act.seq), self._by_act.get(act.seq, []), ways)

    def of_agent(self, agent: str | None, *ways: Way) -> Lexicon:
        return self._lexicon(("agent", agent), self._by_agent.get(agent, []), ways)

    def of_run(self, *ways: Way) -> Lexicon:
        return self._lexicon(("run",), self.items, ways)

    def known_to(self, act: e.Agent) -> Lexicon:
        """Return what an act knew: where it calls a model, that is what was really sent."""
        return self.of_act(act, "prompted", "gave") if self.prompts(act) else self.of_act(act)

    def prompts(self, act: e.Agent) -> list[e.Model]:
        return self._prompts.get(act.seq, [])

    def is_obscure(self, act: e.Agent) -> bool:
        """Say whether something may have reached an act unseen, so that no absence is sure."""
        # An imported trace may hold no content, and never holds state.
        is_imported = self.history.info.opened.source == "otel"
        return act.seq in self._obscure or (
            is_imported and not (act.arguments or self.prompts(act))
        )

    def _position_of(self, item: Item) -> int:
        return self.position[item.event.seq]

    def _lexicon(self, of: tuple[object, ...], items: list[Item], ways: tuple[Way, ...]) -> Lexicon:
        lexicon = self._lexicons.get((*of, ways))
        if lexicon is None:
            lexicon = self._lexicons[*of, ways] = Lexicon()
            for item in items:
                if not ways or item.way in ways:
                    lexicon.add(item, self._position_of(item))
        return lexicon


def shown_as(history: History, event: e.Event) -> e.Event:
    """Return the event to cite: the end of a call has no line of code, so its start."""
    return history.by_seq.get(event.of, event) if isinstance(event, e.Return) else event


def content_of(message: e.Handoff | e.Receive) -> dict[str, Any]:
    """Return the fields of a message that are filled in."""
    return {name: part for name in message.VALUES if (part := getattr(message, name)) is not None}


def _items(history: History, event: e.Event, states: CurrentStates) -> Iterator[Item]:
    act = history.act_of(event)
    if act is None:
        return
    match event:
        case e.Agent():
            yield Item(act, "got", event, _arguments(event))
            for handoff in map(history.by_seq.get, event.handoffs):
                if isinstance(handoff, e.Handoff) and handoff.via in ("send", "transfer"):
                    yield Item(act, "got", event, content_of(handoff))
        case e.Receive():
            yield Item(act, "got", event, content_of(event))
        case e.Read() if not event.missing:
            whole = not event.path and event.message is None
            value = states.value(event.state) if whole else event.value
            yield Item(act, "got", event, value, *_names(event))
        case e.Draw():
            yield Item(act, "got", event, event.value)
        case e.Model():
            yield Item(act, "prompted", event, event.messages)
            yield Item(act, "prompted", event, _instructions(event))
        case e.Tool():
            yield Item(act, "gave", event, event.arguments)
        case e.Http():
            yield Item(act, "gave", event, [event.url, event.body])
        case e.Write() | e.Propose() if getattr(event, "via", None) != "reducer":
            yield Item(act, "gave", event, event.value, *_names(event))
        case e.Handoff() if event.via in ("message", "call", "send"):
            yield Item(act, "gave", event, content_of(event))
        case e.Claim() | e.Resolve():
            yield Item(act, "gave", event, event.value, event.subject)
        case e.Return() | e.Yield():
            yield from _outcome(history, act, event)


def _outcome(history: History, act: e.Agent, event: e.Return | e.Yield) -> Iterator[Item]:
    call = history.by_seq.get(event.of)
    value = event.value if isinstance(event, e.Yield) else event.result
    if isinstance(call, e.Agent):
        yield Item(act, "gave", event, value)
        caller = history.by_seq.get(call.parent or 0)
        if isinstance(caller, e.Agent):
            yield Item(caller, "got", event, value)
    elif isinstance(call, e.Model):
        yield Item(act, "gave", event, value)
    elif isinstance(call, e.Tool):
        yield Item(act, "got", event, value, owner=call.name)
    elif isinstance(event, e.Return) and isinstance(event.response, dict):
        yield Item(act, "got", event, event.response.get("body"))


def _arguments(act: e.Agent) -> Any:
    if not isinstance(act.arguments, dict):
        return act.arguments
    held = {f"<shared {state}>" for state in act.states.values()}
    return {
        name: value
        for name, value in act.arguments.items()
        if not (isinstance(value, str) and value in held)
    }


def _names(event: e.Access) -> tuple[str, str]:
    """Return the last key of a path, and the one above it."""
    *_, owner, key = "", "", *(part for part in event.path if isinstance(part, str))
    return key, owner


def _instructions(model: e.Model) -> Any:
    """Return the tools' descriptions and the like, which the model reads too."""
    return model.options.get("tools") if isinstance(model.options, dict) else None


def _is_partly_hidden(event: e.Event) -> bool:
    if not isinstance(event, e.Model):
        return False
    options = event.options if isinstance(event.options, dict) else {}
    return not event.messages or any(options.get(name) for name in _KEPT_BY_VENDOR)
