"""A name in an agent's `requires` did not arrive."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from agtrace.audit.detectors.context.dropped.loss import Loss, exhibit_knowing
from agtrace.audit.detectors.context.dropped.upstream import Knowers, Sightings
from agtrace.audit.finding import Exhibit
from agtrace.audit.history import History
from agtrace.audit.states import CurrentStates
from agtrace.audit.text.fields import facts_among, is_empty, text_of
from agtrace.audit.text.flow import Flow, Route
from agtrace.audit.text.items import content_of
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.labels import Wanted
from agtrace.audit.text.words import name_words
from agtrace.events import Agent, Handoff, Read, Receive, State, Write


def unmet_requirements(history: History) -> Iterator[Loss]:
    if not any(history.contract_of(act).requires for act in history.of(Agent)):
        return
    messages = {handoff.id: handoff for handoff in history.of(Handoff)}
    states = CurrentStates()
    for act in history.among(State, Write, Agent):
        states.apply(act)
        if isinstance(act, Agent) and (names := history.contract_of(act).requires):
            records = list(_records(history, act, messages))
            for name in names:
                # Only the key is taken, since the whole state would be copied at its next write.
                keys = {name, name.partition(".")[0]}
                held = [{k: states.value(s, (k,)) for k in keys} for s in act.states.values()]
                has_it = any(_has(record, name) for record in (*records, *held))
                if not has_it and _is_sure(history, act, name):
                    yield _loss(history, act, name)


def _records(history: History, act: Agent, messages: dict[str | None, Handoff]) -> Iterator[Any]:
    """Yield each mapping in which a required name may stand."""
    given = list(act.arguments.values()) if isinstance(act.arguments, dict) else []
    yield act.arguments
    yield from given
    for event in (*map(history.by_seq.get, act.handoffs), *history.events_of(act)):
        if isinstance(event, Receive) or (isinstance(event, Handoff) and event.seq in act.handoffs):
            yield content_of(event) | {"original_goal": event.goal}
            yield from (event.payload, event.metadata, event.previous_results)
            if sent := messages.get(event.id):
                yield {"task_id": sent.task_id, "confidence": sent.confidence}
        elif isinstance(event, Read) and not event.missing:
            yield {event.key: event.value}


def _has(record: Any, name: str) -> bool:
    if not isinstance(record, dict):
        return False
    first, dot, rest = name.partition(".")
    return not is_empty(record.get(name)) or (bool(dot) and _has(record.get(first), rest))


def _is_sure(history: History, act: Agent, name: str) -> bool:
    knowledge = history.derived(Knowledge)
    if knowledge.is_obscure(act):
        return False
    if act.outcome in (None, "cancelled") and not act.arguments:
        return False  # it was still waiting for its message
    if act.contract:
        return True
    # A framework's agent is given a conversation, in which a name can only stand as words.
    wanted = Wanted.named(name_words(name))
    return not any(
        wanted.matches(fact)
        for item in knowledge.items_of(act, "got", "prompted")
        for fact in facts_among(item.fields())
    )


def _loss(history: History, act: Agent, name: str) -> Loss:
    routes = list(history.derived(Flow).upstream(act, history.events_of(act)[-1]))
    route, value = _last_holder(history, routes, name)
    sender = route[0].sender if route else None
    message = f"{act.agent} requires {name!r}, which did not reach it"
    if sender:
        message += f" from {sender.agent}" if value is None else f", although {sender.agent} had it"
    return Loss(
        severity="error",
        route=route,
        receiver=act,
        subject=name,
        name=name,
        missing=text_of(value) or name,
        message=message + ".",
        fix=f"Pass {name!r} to {act.agent}, not empty, or take it out of `requires`.",
        knew=partial(exhibit_knowing, history, sender, value)
        if sender and value is not None
        else None,
        needed=Exhibit("needed", act, f"{act.agent} requires", name),
    )


def _last_holder(history: History, routes: list[Route], name: str) -> tuple[Route, Any]:
    knowledge = history.derived(Knowledge)
    for route in routes:
        for item in knowledge.items_of(route[0].sender, until=route[0].arrived):
            for field in item.fields():
                if field.key == name and not is_empty(field.value):
                    return route, field.value
    wanted = Wanted.named(name_words(name))
    for route in routes[:1]:
        arrival = route[0].arrived
        knowers = Knowers(history, route[0].receiver, arrival)
        for sighting in history.derived(Sightings).matching(
            wanted, knowledge.position[arrival.seq]
        ):
            if found := knowers.route_of(sighting.fact):
                return found, sighting.fact.text
    return routes[0] if routes else (), None
