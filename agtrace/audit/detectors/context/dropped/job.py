"""Tells the piece of work that a receiver has from the others that its sender knows of."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import islice
from typing import Any

from agtrace.audit.detectors.context.dropped.blanks import is_placeholder
from agtrace.audit.detectors.context.dropped.upstream import Sighting, Sightings
from agtrace.audit.history import History
from agtrace.audit.text.fields import Field, fields, is_empty
from agtrace.audit.text.flow import Flow
from agtrace.audit.text.items import Item
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.labels import VAGUE
from agtrace.audit.text.spelling import normalise
from agtrace.audit.text.words import name_words, word_set
from agtrace.events import Agent, Event

_IDENTIFYING = word_set("id number name email sku key reference")
_MOST_JOBS = 50
_MOST_FIELDS = 30

Names = dict[str, set[Hashable]]


class Job:
    """What an act had lately been given, and the `record` that it was filling in."""

    def __init__(
        self, history: History, act: Agent, need: Event, record: dict[str, Any] | None = None
    ) -> None:
        self._history, self._knowledge = history, history.derived(Knowledge)
        self._act, self._record = act, record
        self._given = self._knowledge.items_of(act, "got", until=need)

    def excludes(self, sighting: Sighting) -> bool:
        """Say whether a value belongs to one order or person, and this job is about another."""
        if self._names_another(sighting.field.record or {}) or self._is_next_to(sighting):
            return True
        first = self._history.derived(Sightings).first if sighting.fact.forms else {}
        return self._is_next_to(first.get(sighting.fact.identity, sighting))

    @cached_property
    def _names(self) -> list[Names]:
        given = [self._knowledge.about(item, _names_in) for item in self._given]
        return [*given, _names_among(islice(fields(self._record), _MOST_FIELDS))]

    def _names_another(self, record: dict[str, Any]) -> bool:
        return any(
            not any(normalise(record[key]) in names.get(key, ()) for names in self._names)
            for key in {key for names in self._names for key in names if is_a_name(key, record)}
        )

    def _is_next_to(self, sighting: Sighting) -> bool:
        """Say whether the value is in one item of a list, and the act was given another item."""
        batches, field = self._knowledge.about(sighting.item, _batches_in), sighting.field
        holder = field.value if id(field.value) in batches else field.record
        if not self._was_given(batches.get(id(holder), [])) or self._was_given([holder]):
            return False
        # Texts may be the turns of one conversation, unless each went to an agent of its own.
        return isinstance(holder, dict) or self._went_elsewhere(holder, sighting.item.act)

    def _went_elsewhere(self, text: Any, sender: Agent) -> bool:
        links = self._history.derived(Flow).out_of(sender)[:_MOST_JOBS]
        others = [link.receiver for link in links if link.receiver.agent != self._act.agent]
        return any(text in _tops(other.arguments) for other in others)

    def _was_given(self, jobs: list[Any]) -> bool:
        return any(value in jobs for item in self._given for value in _tops(item.value))


def _batches_in(item: Item) -> dict[int, list[Any]]:
    """Return the lists that could be of separate jobs, by the identity of each job in them."""
    lists = (field.value for field in item.fields() if type(field.value) is list)
    return {
        id(job): jobs
        for jobs in lists
        if 1 < len(jobs) <= _MOST_JOBS and not (isinstance(jobs[0], dict) and "content" in jobs[0])
        for job in jobs
    }


def _tops(value: Any) -> list[Any]:
    """Return a value, and the arguments or the parts of a message that it holds."""
    return [value, *(value.values() if isinstance(value, dict) else ())]


def _names_in(item: Item) -> Names:
    return _names_among(item.fields())


def _names_among(pieces: Iterable[Field]) -> Names:
    names: Names = defaultdict(set)
    for field in pieces:
        if field.text and is_a_name(field.key, field.record or {field.key: field.value}):
            names[field.key].add(normalise(field.value))
    return names


def is_a_name(key: str, record: dict[str, Any]) -> bool:
    """Say whether a key tells whom a record is about. A record tends to begin with that."""
    value, word = record.get(key), name_words(key)[-1:]
    if type(value) not in (str, int) or is_empty(value) or is_placeholder(value):
        return False
    is_title = key == next(iter(record)) and str(value).istitle() and VAGUE.isdisjoint(word)
    return is_title or not _IDENTIFYING.isdisjoint(word)
