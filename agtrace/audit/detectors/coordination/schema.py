"""`schema`: a value breaks its declared model, or a key changes type between agents."""

from collections.abc import Iterator

from agtrace.audit.detectors.coordination.ledger import value_at
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.wording import (
    any_index,
    both,
    one_per_key,
    quote,
    who,
    writing,
)
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.events import Agent, Event, Receive, Violation, Write

_TYPES = {
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a mapping",
}


def schema_faults(history: History) -> list[Finding]:
    broken = [_violation(history, violation) for violation in history.of(Violation)]
    declared = {finding.subject for finding in broken}
    drifted = [finding for finding in _type_changes(history) if finding.subject not in declared]
    return one_per_key((finding.stable_subject, finding) for finding in broken + drifted)


def _violation(history: History, violation: Violation) -> Finding:
    carrier = history.by_seq.get(violation.of, violation)
    source = _origin(history, carrier)
    sender = carrier.sender if isinstance(carrier, Receive) else source.agent
    gave = f"{who(carrier)} wrote"
    if isinstance(carrier, (Receive, Agent)):
        gave = f"{who(carrier)} was given"
        gave = f"{sender} gave {who(carrier)}" if sender not in (None, carrier.agent) else gave
    value = "no value" if violation.value is None else quote(violation.value)
    return Finding(
        kind="schema",
        severity="error",
        agents=tuple(dict.fromkeys(filter(None, (sender, carrier.agent)))),
        subject=violation.key,
        stable_subject=any_index(violation.key),
        message=f"{gave} {value} for {violation.key}, which breaks {violation.model}: "
        f"{violation.problem.rstrip('.')}.",
        witness=(Exhibit("kept", source, f"{gave} {violation.key} =", violation.value),),
        location=source.location or carrier.location,
        why=f"Whoever uses {violation.key} relies on the form that {violation.model} promises.",
        fix="Validate the value where it is made, above all if a model produced it.",
    )


def _origin(history: History, carrier: Event) -> Event:
    """Return the handoff that brought a payload, where there is one."""
    if isinstance(carrier, Receive):
        return history.derived(Mail).by_id.get(carrier.id, carrier)
    if isinstance(carrier, Agent) and carrier.handoffs:
        return history.by_seq.get(carrier.handoffs[-1], carrier)
    return carrier


def _type_changes(history: History) -> Iterator[Finding]:
    for write in history.of(Write):
        earlier = history.by_seq.get(write.replaces or 0)
        if not isinstance(earlier, Write) or earlier.agent == write.agent:
            continue
        if "opaque" in (earlier.via, write.via):
            continue
        before = value_at(earlier, write.path)
        if write.external and not any(isinstance(v, (list, dict)) for v in (before, write.value)):
            continue  # to Redis, a number is text too
        old, new = _TYPES.get(type(before)), _TYPES.get(type(write.value))
        if old and new and old != new and before != "" and earlier.agent and write.agent:
            yield Finding(
                kind="schema",
                severity="warning",
                agents=both(earlier, write),
                subject=write.key,
                stable_subject=any_index(write.key),
                message=f"{write.key} was {old} from {who(earlier)}, {quote(before)}, and "
                f"{who(write)} made it {new}, {quote(write.value)}.",
                witness=(writing("lost", earlier), writing("kept", write)),
                location=write.location,
                why="Code written for one type fails, or goes wrong quietly, on the other.",
                fix="Keep one type for the key, and declare it: shared(state, schema=Model).",
            )
