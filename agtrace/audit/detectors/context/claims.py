"""`unresolved-conflict`, where agents state their values with `claim`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.patterns import regex
from agtrace.audit.text.agreement import as_name, same_value
from agtrace.audit.text.words import name_words
from agtrace.events import Claim, Resolve
from agtrace.summary import preview

WHY = "Whatever comes next uses one of these values by accident, or mixes them."
_SIDES_SHOWN = 6
_VERSION = regex(r"\d+\.\d+")


def conflicting_claims(history: History) -> Iterator[Finding]:
    """Find subjects on which different agents' latest claims differ at the end of the run."""
    standing: dict[Hashable, dict[str | None, Claim | Resolve]] = defaultdict(dict)
    for event in history.among(Claim, Resolve):
        if isinstance(event, (Claim, Resolve)):
            latest = standing[as_name(event.subject)]
            if isinstance(event, Resolve):
                latest.clear()
            latest.pop(event.agent, None)
            latest[event.agent] = event
    for latest in standing.values():
        sides: list[Claim | Resolve] = []
        for claim in latest.values():
            if len(sides) < _SIDES_SHOWN and not any(_agree(claim, side) for side in sides):
                sides.append(claim)
        if len(sides) > 1:
            yield _conflict(sides, list(latest.values()))


def _agree(one: Claim | Resolve, other: Claim | Resolve) -> bool:
    if isinstance(one.value, str) and isinstance(other.value, str):
        is_version = _VERSION.fullmatch(one.value) and _VERSION.fullmatch(other.value)
        if is_version and "version" in name_words(one.subject):
            return as_name(one.value) == as_name(other.value)
    return same_value(one.value, other.value)


def _conflict(sides: list[Claim | Resolve], claims: list[Claim | Resolve]) -> Finding:
    witness = tuple(
        Exhibit("claim", side, f"{side.agent or 'the program'} {_verb(side)}", side.value)
        for side in sides
    )
    said = [f"{exhibit.label} {preview(exhibit.value, 60)}" for exhibit in witness]
    subject = sides[0].subject
    ending = "Nothing settled it again." if isinstance(sides[0], Resolve) else "Nothing settled it."
    return Finding(
        kind="unresolved-conflict",
        severity="error",
        agents=tuple(claim.agent for claim in claims if claim.agent),
        subject=subject,
        message=f"On {subject!r}, {', '.join(said[:-1])} and {said[-1]}. {ending}",
        witness=witness,
        location=sides[-1].location,
        why=WHY,
        fix=f"Have one agent weigh the claims and call agtrace.resolve({subject!r}, value, ...).",
    )


def _verb(side: Claim | Resolve) -> str:
    return "claimed" if isinstance(side, Claim) else "had settled on"
