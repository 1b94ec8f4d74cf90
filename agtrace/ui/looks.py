"""The colour and shape of each kind of finding, the same in charts and in text."""

from typing import NamedTuple

from agtrace.audit.finding import Finding
from agtrace.ui.markup import Content, Html, tag
from agtrace.ui.words import NOBODY


class Look(NamedTuple):
    colour: str
    shape: str
    """A name that both the chart and the style sheet can draw."""


_HEADLINE_KINDS = {
    "overwrite": Look("#dc3e42", "diamond"),
    "stale-read": Look("#c77700", "triangle"),
    "dropped-context": Look("#8e5ce6", "square"),
    "unresolved-conflict": Look("#0d9488", "saltire"),
}
_OTHER = Look("#d6409f", "circle")


def look(kind: str) -> Look:
    return _HEADLINE_KINDS.get(kind, _OTHER)


def tint(kind: str) -> str:
    """Return the style that gives an element, and all in it, a kind's colour."""
    return f"--tint: {look(kind).colour}"


def symbol(kind: str, text: Content = None) -> Html:
    return tag(f"span.symbol.{look(kind).shape}", text, style=tint(kind))


def witness_numbers(finding: Finding) -> dict[int, int]:
    """Number a finding's events, so that a mark on the chart and its card can be matched."""
    seqs = dict.fromkeys(exhibit.event.seq for exhibit in finding.witness)
    return {seq: number for number, seq in enumerate(seqs, 1)}


def chip(kind: str, severity: str, text: Content = None, href: str | None = None) -> Html:
    """Return a kind's name as a chip: filled for an error, outlined for a warning."""
    selector = f"{'a.opens' if href else 'span'}.chip.{severity}"
    return tag(selector, symbol(kind), text or kind, style=tint(kind), href=href, title=severity)


def status(name: str) -> Html:
    return tag(f"span.status.is-{name}", name, title="How the program ended, whatever was found")


def agent(name: str | None) -> Html:
    return tag("span.agent", name) if name else tag("span.agent.muted", NOBODY)


def brand() -> Html:
    return tag("a.brand.opens", "agtrace", href="?")
