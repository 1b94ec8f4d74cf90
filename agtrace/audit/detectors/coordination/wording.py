"""Phrases that the findings share, and the merging of findings that have one cause."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.patterns import regex
from agtrace.audit.trees import ABSENT
from agtrace.events import Event, Read, Write
from agtrace.summary import preview

INFERRED = "Reads of a plain object are inferred from the code: agtrace.shared() would prove this."
_INDEX = regex(r"\[-?\d+\]")


def who(event: Event) -> str:
    return event.agent or "the program"


def another(event: Event, beside: Event) -> str:
    """Name the agent of an event so that it can be told from the agent of another event."""
    return f"another call of {event.agent}" if event.agent == beside.agent else who(event)


def both(*events: Event) -> tuple[str, ...]:
    return tuple(dict.fromkeys(event.agent for event in events if event.agent))


def quote(value: Any) -> str:
    return "nothing" if value is ABSENT else preview(value, 48)


def quote_written(write: Event, value: Any) -> str:
    """Like `quote`, for what a write left. Of an opaque one, only the command is known."""
    if isinstance(write, Write) and write.via == "opaque":
        return f"what {write.value} left"
    return quote(value)


def any_index(key: str) -> str:
    """Return a key without its list positions, which differ from run to run."""
    return _INDEX.sub("[]", key)


def reading(role: str, read: Read, inferred: bool = False) -> Exhibit:
    verb = f"{who(read)}'s code loads" if inferred else f"{who(read)} read"
    if not read.path:
        return Exhibit(role, read, f"{verb} all of {read.key}")
    if read.missing:
        return Exhibit(role, read, f"{verb} {read.key}, which was missing")
    return Exhibit(role, read, f"{verb} {read.key} ={' null' * (read.value is None)}", read.value)


def writing(role: str, write: Write) -> Exhibit:
    if write.via == "opaque":
        return Exhibit(role, write, f"{who(write)} changed {write.key} by {write.value}")
    if write.deleted:
        return Exhibit(role, write, f"{who(write)} deleted {write.key}")
    label = f"{who(write)} wrote {write.key} ={' null' * (write.value is None)}"
    return Exhibit(role, write, label, write.value)


def one_per_cause(found: Iterable[tuple[Hashable, Finding]]) -> list[Finding]:
    """Return the gravest and earliest finding of each cause, naming all the agents in it."""
    groups: dict[Hashable, list[Finding]] = {}
    for cause, finding in found:
        groups.setdefault(cause, []).append(finding)
    return [_merge(group) for group in groups.values()]


def one_per_key(found: Iterable[tuple[Hashable, Finding]]) -> list[Finding]:
    """Like `one_per_cause`, and then join the keys of one dict that one line of code reaches."""
    return one_per_cause(
        ((re.split(r"[.\[]", each.subject)[0], each.location, frozenset(each.agents)), each)
        for each in one_per_cause(found)
    )


def _merge(group: list[Finding]) -> Finding:
    first = min(group, key=lambda finding: finding.severity)
    alike = [finding for finding in group if finding.severity == first.severity]
    agents = tuple(dict.fromkeys(agent for finding in alike for agent in finding.agents))
    return replace(first, agents=agents, times=sum(finding.times for finding in alike))
