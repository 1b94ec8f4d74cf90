"""A value known upstream is absent from the receiver's input, and the receiver needed it."""

from collections.abc import Iterator
from functools import partial

from agtrace.audit.detectors.context.dropped.candidates import candidates
from agtrace.audit.detectors.context.dropped.job import Job
from agtrace.audit.detectors.context.dropped.loss import (
    Loss,
    describe,
    exhibit_knowing,
    is_omitted,
    name_of,
)
from agtrace.audit.detectors.context.dropped.meant import may_be_meant
from agtrace.audit.detectors.context.dropped.needs import Need, needs
from agtrace.audit.detectors.context.dropped.upstream import (
    Knowers,
    Sighting,
    Sightings,
    was_left_behind,
)
from agtrace.audit.finding import Exhibit
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.facts import Fact, Kind
from agtrace.audit.text.fields import facts_among
from agtrace.audit.text.flow import Flow, Route
from agtrace.audit.text.items import Item, Way, shown_as
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.spelling import is_known
from agtrace.audit.text.words import name_words
from agtrace.events import Access, Agent, Command, Draw, Model, Return, Write
from agtrace.summary import preview

_ORDERS_A_SPECIMEN = regex(
    r"(?i)\b(?:write|draft|create|make|design|produce|need) (?:an? |the (?=faq))?(?:[\w-]+ ){0,4}"
    r"(?:template|survey|questionnaire|quiz|call script|blank form|faq|explainer|checklist"
    r"|test cases|mail.merge)"
)
"""The questions, slots and examples in such a text are what was ordered."""
_CHECKS = regex(r"(?i)\b(?:confirm|verify)\b")


def needed_values(history: History) -> Iterator[Loss]:
    if len({act.agent for act in history.of(Agent)}) < 2:
        return
    flow = history.derived(Flow)
    for need in needs(history):
        if flow.into(need.act) and (loss := _explain(history, need)):
            yield loss


def _explain(history: History, need: Need) -> Loss | None:
    """Return the loss that accounts for a need, if one does."""
    knowledge, act = history.derived(Knowledge), need.act
    moment = knowledge.position[need.event.seq]
    if need.used and _could_work_it_out(history, need, need.used):
        return None
    possible = candidates(history, need)
    if not possible or any(_updates(history, need, sighting) for sighting in possible):
        return None
    ways: tuple[Way, ...] = ("prompted",) if isinstance(need.event, Model) else ()
    ever = knowledge.of_agent(act.agent, *ways).until(moment)
    absent = [sighting for sighting in possible if not is_known(sighting.fact, ever)]
    if not absent or knowledge.is_obscure(act):
        return None
    given = knowledge.of_act(act, *ways).until(moment)
    if any(is_known(sighting.fact, given) for sighting in possible):
        return None  # it had one, and the others were not for it
    found: dict[str, tuple[Sighting, Route]] = {}
    job = Job(history, act, need.event, None if need.used else need.record)
    knowers = Knowers(history, act, need.event)
    for sighting in absent:
        if len(found) > 2 or job.excludes(sighting):
            continue
        route = knowers.route_of(sighting.fact)
        if route and _is_lost(history, need, sighting, route):
            found.setdefault(sighting.fact.identity, (sighting, route))
    if not found or _is_no_lack(history, need):
        return None
    if need.used and is_known(need.used, knowledge.of_run().until(need.position - 1)):
        return None  # it was only respelled, which is slow to tell and so is asked last
    sighting, route = min(found.values(), key=lambda pair: len(pair[1]))
    # To ask which of several is meant is fair, even though the list was not passed on.
    is_choice = (
        need.sign == "asked"
        and sum(s.fact.kind == sighting.fact.kind for s, _ in found.values()) > 1
    )
    may_have_come = any(link.is_signal for link in route)
    is_sure = not (
        is_choice
        or may_have_come
        or was_left_behind(history, route, sighting.fact)
        or may_be_meant(history, need, sighting.fact)
    )
    return _loss(history, need, sighting.fact, route, is_sure)


def _is_no_lack(history: History, need: Need) -> bool:
    """Say whether these words were ordered, or check a value that may have come unseen."""
    if not isinstance(need.shown, str):
        return False
    knowledge = history.derived(Knowledge)
    given = knowledge.items_of(need.act, "got", "prompted", until=need.event)
    if any(knowledge.about(item, _orders_a_specimen) for item in given):
        return True
    if need.sign != "asked":
        return False
    if any(knowledge.about(item, _quotes, need.shown) for item in given):
        return True
    said_to_it = (field.text for item in given for field in item.fields())
    return bool(_CHECKS.search(need.shown)) and not any(said_to_it)


def _quotes(item: Item, question: str) -> bool:
    return any(f": {question}" in field.text for field in item.fields() if not field.is_briefing)


def _orders_a_specimen(item: Item) -> bool:
    return any(_ORDERS_A_SPECIMEN.search(f.text) for f in item.fields() if not f.is_briefing)


def _updates(history: History, need: Need, sighting: Sighting) -> bool:
    """Say whether the receiver only gave a key a new figure, or a server's key any new value."""
    new, old = need.event, sighting.item.event
    if not (need.used and isinstance(new, Write) and (new.external or need.used.kind != "id")):
        return False
    if isinstance(old, Return):  # a reply stands under the name of its key or field
        return isinstance(history.by_seq.get(old.of), Command) and sighting.field.key in new.path
    return isinstance(old, Access) and (old.state, old.path[:1]) == (new.state, new.path[:1])


def _is_lost(history: History, need: Need, sighting: Sighting, route: Route) -> bool:
    fact = sighting.fact
    if is_omitted(history, route, fact.text, (*name_words(sighting.field.owner), *fact.label)):
        return False
    if any(link.assumed for link in route) and was_left_behind(history, route, fact):
        return False
    first = history.derived(Sightings).first[fact.identity]
    if not need.used or first.item.way != "gave":
        return True
    # Two agents' own estimates are a disagreement at most, and like records have ids of their own.
    own, other = need.record or {}, first.field.record or {}
    return fact.kind == "id" and not (not need.tool and len(own) > 1 and own.keys() == other.keys())


def _could_work_it_out(history: History, need: Need, used: Fact) -> bool:
    """Say whether the receiver had the means to compute, or to draw, the value that it used."""
    knowledge = history.derived(Knowledge)
    items = knowledge.items_of(need.act, "got", "prompted", until=need.event)
    if any(isinstance(item.event, Draw) for item in items) and not isinstance(need.event, Model):
        return True
    if used.kind in ("id", "number", "link", "email"):
        return False
    return any(knowledge.about(item, _has_figures, used.kind) for item in items)


def _has_figures(item: Item, kind: Kind) -> bool:
    return any(
        fact.kind == kind or (kind == "amount" and fact.kind == "number" and fact.key)
        for fact in facts_among(item.fields())
    )


def _loss(history: History, need: Need, fact: Fact, route: Route, is_sure: bool) -> Loss:
    sender, receiver = route[0].sender, need.act.agent
    spelled = history.derived(Sightings).first[fact.identity].fact.text
    did = f"called {need.tool} with" if need.tool else "asked" if need.sign == "asked" else "said"
    sign = f"{did} {preview(need.shown, 90)}"
    if need.used:
        sign += f"; {need.used.text} came from nowhere"
    whom = f"the model of {receiver}" if isinstance(need.event, Model) else receiver
    return Loss(
        severity="error" if is_sure else "warning",
        route=route,
        receiver=need.act,
        subject=spelled if fact.is_hard else fact.key or fact.text,
        name=name_of(fact),
        missing=fact.text,
        message=f"{sender.agent} knew {describe(fact)}, but it did not reach {whom}, which {sign}"
        + "." * (not sign.endswith('"')),
        fix=f"Pass it on to {whom}, or name it in `omits` if it is withheld on purpose.",
        knew=partial(exhibit_knowing, history, sender, fact.text),
        needed=Exhibit("needed", shown_as(history, need.event), f"{receiver} {did}", need.shown),
    )
