"""`discarded-write`: an agent made a write that the framework never committed."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from agtrace.audit.detectors.coordination.acts import NEARBY
from agtrace.audit.detectors.coordination.key_index import KeyIndex
from agtrace.audit.detectors.coordination.ledger import Ledger, value_at
from agtrace.audit.detectors.coordination.values import holds, keeps
from agtrace.audit.detectors.coordination.wording import both, one_per_cause, quote, reading, who
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.events import Discard, Read, State, Write

_REASONS = {
    "in-place": (
        "it only changed its own copy of the state",
        "Hand the new value to the framework: return it from a node, or set it with the API.",
    ),
    "unknown-key": (
        "the state's schema has no such key",
        "Add the key to the schema of the state.",
    ),
    "replaced": (
        "the state had been given another collection by then",
        "Look up the key only when you add to it, or let every agent change it in place.",
    ),
    "not-committed": (
        "the framework ended the step without committing it",
        "Make the write through the framework's own way of updating state.",
    ),
}


def discarded_writes(history: History) -> list[Finding]:
    """Find the writes that never landed, each with the first agent that went without it."""
    return one_per_cause(_discards(history)) if history.of(Discard) else []


def _discards(history: History) -> Iterator[tuple[object, Finding]]:
    reads: KeyIndex[Read] = KeyIndex(history.order.position)
    for read in history.of(Read):
        if read.message is None and read.agent:
            reads.add(read.state, read)
    for discard in history.of(Discard):
        if discard.reason == "replaced" and _was_put_back(history, discard):
            continue
        later = islice(reads.after(discard.state, discard.path, discard), NEARBY)
        victim = next((read for read in later if read.act != discard.act and read.path), None)
        rewrite = next(
            history.derived(Ledger).writes.after(discard.state, discard.path, discard), None
        )
        if victim and rewrite and history.derived(Ledger).saw(victim, rewrite):
            victim = None
        yield (discard.agent, discard.key), _explain(history, discard, victim)


def _was_put_back(history: History, discard: Discard) -> bool:
    """Say whether what was added to an old collection reached the key after all."""
    later = history.derived(Ledger).writes.after(discard.state, discard.path, discard)
    return any(
        write.act == discard.act and holds(discard.value, write.value)
        if len(write.path) > len(discard.path)
        else keeps(value_at(write, discard.path), discard.value)
        for write in islice(later, NEARBY)
    )


def _explain(history: History, discard: Discard, victim: Read | None) -> Finding:
    reason, fix = _REASONS[discard.reason]
    message = f"{who(discard)} set {discard.key} to {quote(discard.value)}, but {reason}."
    witness = [Exhibit("lost", discard, f"{who(discard)} set {discard.key} =", discard.value)]
    if victim:
        found = "found it missing" if victim.missing else f"read {quote(victim.value)}"
        message += f" {who(victim)} then {found}."
        witness.append(reading("used", victim))
    if discard.reason == "unknown-key":
        known = history.derived(_known_keys) - {discard.key}
        for near in get_close_matches(discard.key, sorted(known), n=1, cutoff=0.75):
            fix = f"Did you mean {near}? If not, add the key to the schema of the state."
    return Finding(
        kind="discarded-write",
        severity="error",
        agents=both(discard, *filter(None, [victim])),
        subject=discard.key,
        message=message,
        witness=tuple(witness),
        location=discard.location,
        why="The write raised no error, yet no other agent will ever see the value.",
        fix=fix,
    )


def _known_keys(history: History) -> set[str]:
    states = (state.value for state in history.of(State) if isinstance(state.value, dict))
    accessed = {access.key for access in (*history.of(Read), *history.of(Write))}
    return accessed.union(*states)
