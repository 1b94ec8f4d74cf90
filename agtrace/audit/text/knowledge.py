"""What reached each agent, and what it gave out."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from math import inf
from operator import attrgetter
from typing import Any, Literal, TypeVar

from msgspec import Struct

from agtrace import events as e
from agtrace.audit.history import History
from agtrace.audit.remembered import remembered
from agtrace.audit.states import CurrentStates
from agtrace.audit.text.fields import Field, Seen, fields
from agtrace.audit.text.spelling import essence, line_terms, share_known, terms_of

T = TypeVar("T")
Way = Literal["got", "prompted", "gave"]
_RECENT_ITEMS = 30
_POSITION = attrgetter("position")
_KEPT_BY_VENDOR = ("previous_response_id", "conversation", "prompt", "cachedContent")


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


class Lexicon:
    """The terms of some items. It reads no more of them than it takes to answer."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._first: dict[str, int] = {}
        self._unread = _new_terms(items)
        self._reached = -1.0

    def first(self, term: str, until: float = inf) -> int | None:
        """Return the position at which a term first came, if it had come by `until`."""
        first = self._first
        while term not in first and self._reached <= until:
            position, terms = next(self._unread, (None, frozenset()))
            if position is None:
                break
            self._reached = position
            first.update(dict.fromkeys(terms.difference(first), position))
        return first[term] if term in first and first[term] <= until else None

    def __contains__(self, term: Any) -> bool:
        return term in self._first or self.first(term) is not None

    def until(self, position: int) -> Container[str]:
        return _Until(self, position)


def _new_terms(items: Iterable[Item]) -> Iterator[tuple[int, frozenset[str]]]:
    seen: Seen = {}
    texts = {""}
    for item in items:
        for field in item.fields(seen):
            if field.text not in texts:
                texts.add(field.text)
                for line in field.text.splitlines():
                    yield item.position, line_terms(line)
            if field.key not in texts:
                texts.add(field.key)
                yield item.position, line_terms(field.key)


class _Until(Struct, frozen=True):
    lexicon: Lexicon
    position: int

    def __contains__(self, term: Any) -> bool:
        return self.lexicon.first(term, self.position) is not None


class Knowledge:
    """Build it with `history.derived(Knowledge)`.

    What an agent gives out counts as known to it, since it may have sources that are not traced.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.position = history.order.position
        self._by_act: dict[int, list[Item]] = defaultdict(list)
        self._by_agent: dict[str | None, list[Item]] = defaultdict(list)
        self._lexicons: dict[tuple[object, ...], Lexicon] = {}
        self._prompts: dict[int | None, list[e.Model]] = defaultdict(list)
        self._answers: dict[Hashable, Any] = {}
        self._obscure: set[int | None] = set()
        self._obscure.update(gap.act for gap in history.of(e.Gap))
        for model in history.of(e.Model):
            self._prompts[model.act].append(model)
            if _is_partly_hidden(model):
                self._obscure.add(model.act)
        self.items = list(_items(history))
        for item in self.items:
            self._by_act[item.act.seq].append(item)
            self._by_agent[item.act.agent].append(item)

    def items_of(self, act: e.Agent, *ways: Way, until: e.Event | None = None) -> list[Item]:
        """Return an act's items. `until` keeps only the latest, as an act may serve many jobs."""
        items = self._by_act.get(act.seq, [])
        if until is not None:
            end = bisect_right(items, self.position[until.seq], key=_POSITION)
            items = items[max(0, end - _RECENT_ITEMS) : end]
        return [item for item in items if not ways or item.way in ways]

    def is_last(self, item: Item) -> bool:
        """Say whether an item is the last of its act."""
        return self._by_act[item.act.seq][-1] is item

    def item_with(self, act: e.Agent, value: Any) -> Item:
        """Return the item by which an act came to know a value."""
        first, items = self.of_act(act).first, self._by_act[act.seq]
        known = ([at for at in map(first, forms) if at is not None] for forms in essence(value))
        moment = max((min(positions) for positions in known if positions), default=0)
        start = bisect_left(items, moment, key=_POSITION)
        near = items[start : start + 2]
        return max(near, key=lambda item: share_known(value, self.about(item, _terms)))

    def about(self, item: Item, question: Callable[..., T], *details: Hashable) -> T:
        """Return `question(item, *details)`, asked once: a large item may bear on many faults."""
        asked = id(item), question, details
        if asked not in self._answers:
            self._answers[asked] = question(item, *details)
        answer: T = self._answers[asked]
        return answer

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

    def _lexicon(self, of: tuple[object, ...], items: list[Item], ways: tuple[Way, ...]) -> Lexicon:
        lexicon = self._lexicons.get((*of, ways))
        if lexicon is None:
            chosen = (item for item in items if not ways or item.way in ways)
            lexicon = self._lexicons[*of, ways] = Lexicon(chosen)
        return lexicon


def _terms(item: Item) -> set[str]:
    return terms_of(item.value)


def shown_as(history: History, event: e.Event) -> e.Event:
    """Return the event to cite: the end of a call has no line of code, so its start."""
    return history.by_seq.get(event.of, event) if isinstance(event, e.Return) else event


def content_of(message: e.Handoff | e.Receive) -> dict[str, Any]:
    """Return the fields of a message that are filled in."""
    return {name: part for name in message.VALUES if (part := getattr(message, name)) is not None}


def _items(history: History) -> Iterator[Item]:
    states, acts, position = CurrentStates(), history.acts, history.order.position
    read_whole = {read.state for read in history.of(e.Read) if _is_of_whole_state(read)}
    for event in history.events:
        if read_whole and getattr(event, "state", None) in read_whole:
            states.apply(event)
        if (act := acts.get(event.act)) is None:
            continue
        at = position[event.seq]
        # The most frequent kinds come first.
        if type(event) is e.Return or type(event) is e.Yield:
            yield from _outcome(history, act, event, at)
        elif type(event) is e.Read:
            if not event.missing:
                value = states.value(event.state) if _is_of_whole_state(event) else event.value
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


def _outcome(history: History, act: e.Agent, event: e.Return | e.Yield, at: int) -> list[Item]:
    call = history.by_seq.get(event.of)
    value = event.result if isinstance(event, e.Return) else event.value
    if isinstance(call, e.Agent):
        answer, caller = Item(act, "gave", event, at, value), history.acts.get(call.parent)
        return [answer, Item(caller, "got", event, at, value)] if caller else [answer]
    if isinstance(call, e.Tool):
        return [Item(act, "got", event, at, value, owner=call.name)]
    if isinstance(call, e.Command):  # no read tells what a script or a library was given
        return [Item(act, "got", event, at, value)] if isinstance(value, str | list | dict) else []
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


def _is_partly_hidden(event: e.Model) -> bool:
    options = event.options if isinstance(event.options, dict) else {}
    return not event.messages or any(options.get(name) for name in _KEPT_BY_VENDOR)
