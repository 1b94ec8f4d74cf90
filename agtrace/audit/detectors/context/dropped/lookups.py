"""The receiver looked up a key that an agent upstream had, and it was not there."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from agtrace.audit.detectors.context.dropped.job import Job
from agtrace.audit.detectors.context.dropped.loss import Loss, exhibit_knowing, is_omitted
from agtrace.audit.detectors.context.dropped.upstream import (
    Knowers,
    NamedFields,
    Sighting,
    Sightings,
    was_left_behind,
)
from agtrace.audit.finding import Exhibit
from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.fields import text_of
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.labels import VAGUE, Wanted
from agtrace.audit.text.spelling import essence, is_known
from agtrace.audit.text.words import name_words, word_set
from agtrace.events import Agent, Event, Path, Propose, Read, Return, Write
from agtrace.summary import preview
from agtrace.values.tags import MASK

_OF_ANY_TOOL = VAGUE | word_set("ok success done found cached timeout retry attempt debug verbose")


class Miss(NamedTuple):
    act: Agent
    event: Event
    key: str
    inferred: bool = False
    """The look-up is in the agent's code, but may not have run."""


def absent_keys(history: History) -> Iterator[Loss]:
    firsts: dict[tuple[int, str], Miss] = {}
    for miss in _misses(history):
        firsts.setdefault((miss.act.seq, miss.key), miss)
    named = NamedFields(history, {key for _, key in firsts})
    for miss in firsts.values():
        before = history.order.position[miss.event.seq]
        sightings = named.under(miss.key, before) or _described(history, miss, before)
        knowers = Knowers(history, miss.act, miss.event)
        losses = (_loss(history, miss, sighting, knowers) for sighting in sightings)
        yield from islice(filter(None, losses), 1)


def _described(history: History, miss: Miss, before: int) -> list[Sighting]:
    """Return the facts that a key describes, if the act had none of them."""
    wanted = Wanted.named(name_words(miss.key))
    if getattr(miss.event, "external", None):  # `cancel:job` names a flag, not a fact about jobs
        return []
    described = history.derived(Sightings).matching(wanted, before) if wanted.words else []
    described = [sighting for sighting in described if sighting.fact.forms]
    given = history.derived(Knowledge).of_act(miss.act) if described else ()
    return [] if any(is_known(sighting.fact, given) for sighting in described) else described


def _misses(history: History) -> Iterator[Miss]:
    for read in history.of(Read):
        act = history.act_of(read) if read.missing and read.path else None
        if act and (act.seq, read.state, read.path) not in history.derived(_written):
            yield Miss(act, read, str(read.path[-1]))
    for act in history.of(Agent):
        error = str(act.error)
        if error.startswith("KeyError: ") and act.end:
            yield Miss(act, history.by_seq[act.end], error.removeprefix("KeyError: ").strip("'"))
        for load in act.loads if isinstance(act.arguments, dict) else ():
            key = _first_absent(act.arguments.get(load.argument), load.path)
            site = act.seq, act.states.get(load.argument), load.path
            if key and site not in history.derived(_written):
                yield Miss(act, act, key, inferred=True)


def _written(history: History) -> set[object]:
    """Return what each act wrote. To look first is how a key is first set, or a cache filled."""
    return {
        (write.act, write.state, write.path[:depth])
        for write in (*history.of(Write), *history.of(Propose))
        for depth in range(1, len(write.path) + 1)
    }


def _first_absent(value: Any, path: Path) -> str | None:
    for step in path:
        if not isinstance(value, dict) or not isinstance(step, str) or "traceparent" in value:
            return None
        if step not in value:
            return step
        value = value[step]
    return None


def _loss(history: History, miss: Miss, sighting: Sighting, knowers: Knowers) -> Loss | None:
    knowledge, (act, event, key, inferred) = history.derived(Knowledge), miss
    value = sighting.fact.text if sighting.fact.forms else sighting.field.value
    fact = Fact("text", text_of(value), (), name_words(key), key)
    had = knowledge.of_agent(act.agent)
    if value is True:  # a flag is known only by its key, which the receiver may well say itself
        fact, had = replace(fact, text=sighting.field.key), knowledge.of_agent(act.agent, "got")
    if not essence(fact.text) or MASK.search(fact.text):
        return None
    if is_known(fact, had) or knowledge.is_obscure(act):
        return None
    route = knowers.route_of(fact)
    names = (*name_words(sighting.field.owner), *fact.label)
    if (
        not route
        or any(link.assumed for link in route[1:])
        or is_omitted(history, route, value, names)
    ):
        return None
    if Job(history, act, event).excludes(sighting):
        return None
    raised = str(act.error).startswith("KeyError") and key in str(act.error)
    if (
        not raised
        and _OF_ANY_TOOL.issuperset(fact.label)
        and isinstance(sighting.item.event, Return)
    ):
        return None  # any tool may return a `status` or an `error` of its own
    sender = route[0].sender
    is_sure = raised or not (inferred or was_left_behind(history, route, fact))
    verb = "has code that looks up" if inferred else "looked up"
    return Loss(
        severity="error" if is_sure else "warning",
        route=route,
        receiver=act,
        subject=key,
        name=key,
        missing=fact.text,
        message=f"{sender.agent} knew {key} = {preview(value, 60)}, but it did not reach "
        f"{act.agent}, which {verb} {key!r} and found nothing."
        + " The look-up is inferred: agtrace.shared() would prove it."
        * inferred,
        fix=f"Pass {key!r} on to {act.agent}, or name it in `omits` if it is withheld on purpose.",
        knew=partial(exhibit_knowing, history, sender, value if essence(value) else fact.text),
        needed=Exhibit("needed", event, f"{act.agent} {verb}", key),
    )
