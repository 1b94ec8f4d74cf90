"""What reached each agent, and what it gave out."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

from agtrace import events as e
from agtrace.audit.history import History
from agtrace.audit.text.items import Item, Way, items_in, items_of_acts
from agtrace.audit.text.lexicon import Lexicon, LongLists
from agtrace.audit.text.spelling import essence, share_known, terms_of
from agtrace.progress import tracked

T = TypeVar("T")
_RECENT_ITEMS = 30
_POSITION = attrgetter("position")
_KEPT_BY_VENDOR = ("previous_response_id", "conversation", "prompt", "cachedContent")


class Knowledge:
    """Build it with `history.derived(Knowledge)`.

    What an agent gives out counts as known to it, since it may have sources that are not traced.
    Items are made as they are asked for: those of a whole run would weigh half as much as it does.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.position = history.order.position
        self._by_act: dict[int, list[Item]] = {}
        self._lexicons: dict[tuple[object, ...], Lexicon] = {}
        self._lists: LongLists = {}
        self._prompts: dict[int | None, list[e.Model]] = defaultdict(list)
        self._answers: dict[Hashable, Any] = {}
        self._obscure: set[int | None] = set()
        self._obscure.update(gap.act for gap in history.of(e.Gap))
        for model in history.of(e.Model):
            self._prompts[model.act].append(model)
            if _is_partly_hidden(model):
                self._obscure.add(model.act)

    def items(self) -> Iterator[Item]:
        return items_in(self.history, tracked(self.history.events, "Reading what agents said"))

    def items_of(self, act: e.Agent, *ways: Way, until: e.Event | None = None) -> list[Item]:
        """Return an act's items. `until` keeps only the latest, as an act may serve many jobs."""
        if (items := self._by_act.get(act.seq)) is None:
            items = self._by_act[act.seq] = list(items_of_acts(self.history, [act]))
        if until is not None:
            end = bisect_right(items, self.position[until.seq], key=_POSITION)
            items = items[max(0, end - _RECENT_ITEMS) : end]
        return [item for item in items if not ways or item.way in ways]

    def item_with(self, act: e.Agent, value: Any) -> Item:
        """Return the item by which an act came to know a value."""
        first, items = self.of_act(act).first, self.items_of(act)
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
        return self._lexicon(("act", act.seq), items_of_acts(self.history, [act]), ways)

    def of_agent(self, agent: str | None, *ways: Way) -> Lexicon:
        return self._lexicon(
            ("agent", agent), items_of_acts(self.history, self._by_agent[agent]), ways
        )

    def of_run(self, *ways: Way) -> Lexicon:
        return self._lexicon(("run",), items_in(self.history, self.history.events), ways)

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

    @cached_property
    def _by_agent(self) -> dict[str | None, list[e.Agent]]:
        acts: dict[str | None, list[e.Agent]] = defaultdict(list)
        for act in self.history.of(e.Agent):
            acts[act.agent].append(act)
        return acts

    def _lexicon(
        self, of: tuple[object, ...], items: Iterable[Item], ways: tuple[Way, ...]
    ) -> Lexicon:
        lexicon = self._lexicons.get((*of, ways))
        if lexicon is None:
            chosen = (item for item in items if not ways or item.way in ways)
            lexicon = self._lexicons[*of, ways] = Lexicon(chosen, self._lists)
        return lexicon


def _terms(item: Item) -> set[str]:
    return terms_of(item.value)


def _is_partly_hidden(event: e.Model) -> bool:
    options = event.options if isinstance(event.options, dict) else {}
    return not event.messages or any(options.get(name) for name in _KEPT_BY_VENDOR)
