"""Finds the act upstream that knew a value."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain, repeat
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from agtrace.audit.detectors.context.dropped.blanks import is_placeholder
from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.fields import Field, Seen, field_facts, is_empty
from agtrace.audit.text.flow import Flow, Route
from agtrace.audit.text.items import Item
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.labels import VAGUE, Wanted, topics_of
from agtrace.audit.text.names import named_values
from agtrace.audit.text.spelling import is_known
from agtrace.audit.text.words import name_words
from agtrace.events import Agent, Event, Model, Write

_NEAREST = 16


class Sighting(Struct, frozen=True, gc=False):
    """Where a fact or a field first stood in the run."""

    position: int
    item: Item
    field: Field
    fact: Fact


class Sightings:
    """The facts of a run, by what they are."""

    def __init__(self, history: History) -> None:
        self._by_topic: dict[str, list[Sighting]] = defaultdict(list)
        self.first: dict[str, Sighting] = {}
        """Of the facts before the latest position that was asked about."""
        self._read: set[tuple[str, str]] = set()
        self._unread = _Unread(history)

    def matching(self, wanted: Wanted, before: int) -> list[Sighting]:
        """Return the latest facts that are what is wanted, the newest first."""
        self._read_up_to(before)
        near = [s for topic in wanted.topics for s in _latest(self._by_topic.get(topic), before)]
        found = (sighting for sighting in near if wanted.matches(sighting.fact))
        return sorted(found, key=lambda sighting: -sighting.position)

    def of_series(self, fact: Fact, before: int) -> list[Sighting]:
        """Return the latest ids with the same prefix or, lacking one, the same telling shape."""
        if fact.dotted:
            return []
        self._read_up_to(before)
        if fact.text.startswith(("#", *"0123456789")) or len(fact.series) < 2:
            is_telling = len(fact.text) > 5 and not fact.text.lstrip("#").isdigit()
            return _latest(self._by_topic.get(fact.shape), before) if is_telling else []
        return _latest(self._by_topic.get(f"{fact.series}-"), before)

    def _read_up_to(self, position: int) -> None:
        read = self._read
        for item, field in self._unread.up_to(position):
            if field.text and (field.key, field.text) not in read and _is_knowledge(field):
                for line in field.text.splitlines():
                    if (field.key, line) not in read:
                        read.add((field.key, line))
                        self._add(item.position, item, field, line)
                read.add((field.key, field.text))

    def _add(self, position: int, item: Item, field: Field, line: str) -> None:
        named = [fact for fact in named_values(line) if not is_placeholder(fact.text)]
        named = [fact for fact in named if not (field.key and fact.text == field.text)]
        for fact in (*field_facts(field, line), *named):
            if fact.kind != "text" and not Wanted.named(fact.label).words:
                # `id` in an order, or a bare value from `find_order`, is the order's.
                above = field.key if field.key and not fact.key else field.owner
                context = tuple(word for word in name_words(above)[-1:] if word not in VAGUE)
                fact = replace(fact, label=context + fact.label)
            sighting = Sighting(position, item, field, fact)
            self.first.setdefault(fact.identity, sighting)
            for topic in topics_of(fact):
                self._by_topic[topic].append(sighting)


class NamedFields:
    """The fields of a run that go by any of some keys, however these are spelled."""

    def __init__(self, history: History, keys: Iterable[str]) -> None:
        self._by_name: dict[tuple[str, ...], list[Sighting]] = {
            name: [] for name in map(name_words, keys) if name
        }
        self._unread = _Unread(history)

    def under(self, key: str, before: int) -> list[Sighting]:
        for item, field in self._unread.up_to(before):
            if (name := name_words(field.key)) in self._by_name:
                is_whole = field.record is None or field.record.get(field.key) is field.value
                if is_whole and _is_knowledge(field):
                    whole = Fact("text", field.text, (), name, field.key)
                    self._by_name[name].append(Sighting(item.position, item, field, whole))
        return _latest(self._by_name.get(name_words(key)), before)


class _Unread:
    """The fields of a run. It is read only as far as the last question, which is often early."""

    def __init__(self, history: History) -> None:
        self._fields, self._reached = _fields(history), -1

    def up_to(self, position: int) -> Iterator[tuple[Item, Field]]:
        while self._reached < position and (pair := next(self._fields, None)):
            self._reached = pair[0].position
            yield pair


def _fields(history: History) -> Iterator[tuple[Item, Field]]:
    seen: Seen = {}
    for item in history.derived(Knowledge).items():
        # The examples in a tool's description are nobody's knowledge.
        if not isinstance(item.event, Model) or item.value is item.event.messages:
            yield from zip(repeat(item), item.fields(seen))


def _is_knowledge(field: Field) -> bool:
    return not (is_empty(field.value) or is_placeholder(field.value) or field.is_briefing)


class Knowers:
    """The acts whose work had led to a need, the nearest first, and what each knew then."""

    def __init__(self, history: History, act: Agent, need: Event) -> None:
        self._unasked = _knowers(history, act, need)
        self._asked: list[_Knower] = []

    def route_of(self, fact: Fact) -> Route | None:
        """Return the route from the nearest act that knew a fact when it passed the work on."""
        for route, agent_knew, act_knew in chain(self._asked, self._more()):
            # The agent is asked first, since each of its acts may hold the whole conversation.
            if is_known(fact, agent_knew) and is_known(fact, act_knew):
                return route
        return None

    def _more(self) -> Iterator["_Knower"]:
        for knower in self._unasked:
            self._asked.append(knower)
            yield knower


_Knower = tuple[Route, Container[str], Container[str]]


def _knowers(history: History, act: Agent, need: Event) -> Iterator[_Knower]:
    knowledge = history.derived(Knowledge)
    for route in history.derived(Flow).upstream(act, need):
        link = route[0]
        if link.sender.agent != act.agent:
            # A write is seen when its act has done; a caller knows what it knew at the call.
            moment = link.arrived if isinstance(link.sent, (Write, Agent)) else link.sent
            at = knowledge.position[moment.seq]
            agent, own = knowledge.of_agent(link.sender.agent), knowledge.of_act(link.sender)
            yield route, agent.until(at), own.until(at)


def was_left_behind(history: History, route: Route, fact: Fact) -> bool:
    """Say whether an agent on the route knew the fact in an earlier turn, perhaps another job."""
    knowledge = history.derived(Knowledge)
    return any(
        is_known(fact, knowledge.of_agent(act.agent).until(knowledge.position[act.seq]))
        for act in (link.sender for link in route[1:])
    )


def _latest(sightings: list[Sighting] | None, before: int) -> list[Sighting]:
    if not sightings:
        return []
    end = bisect_left(sightings, before, key=attrgetter("position"))
    return sightings[max(0, end - _NEAREST) : end][::-1]
