"""A finding explained: its witness side by side, with what was lost marked."""

import re
from collections.abc import Iterator

from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.kinds import KINDS
from agtrace.events import Claim, Event, Return
from agtrace.ui import looks, values
from agtrace.ui.markup import Content, Html, command, tag
from agtrace.ui.opened import OpenRun
from agtrace.ui.views.event import source

_MOST_CARDS = 12

# For each role in a kind's witness: its card's title, and the role whose value it is held against.
_CARDS: dict[str, dict[str, tuple[str, str | None]]] = {
    "overwrite": {
        "read": ("Version read", None),
        "lost": ("Value lost", "kept"),
        "kept": ("Value kept", None),
    },
    "stale-read": {
        "used": ("Value used", "current"),
        "current": ("Current value", "used"),
        "acted": ("Acted on it", None),
    },
    "dropped-context": {
        "knew": ("The sender knew", None),
        "got": ("The receiver got", None),
        "needed": ("It was needed", None),
    },
    "unresolved-conflict": {"claim": ("Claim", "claim")},
}


def headline(finding: Finding) -> Html:
    times = f", {finding.times:,} times" if finding.times > 1 else ""
    return tag(
        ".headline",
        tag(
            ".line",
            looks.chip(finding.kind, finding.severity),
            tag("span.muted.small", finding.severity, times, " · ", tag("code", finding.id)),
        ),
        tag("h2", _with_names(finding)),
    )


def exhibits(run: OpenRun, finding: Finding) -> Html:
    cards = [_card(run, finding, exhibit) for exhibit in finding.witness[:_MOST_CARDS]]
    more = [[run.link_to(exhibit.event), " "] for exhibit in finding.witness[_MOST_CARDS:][:100]]
    rest = tag("p.muted", "Also ", more) if more else None
    return tag("", tag(".exhibits", cards), rest, style=looks.tint(finding.kind))


def advice(run: OpenRun, finding: Finding) -> Html:
    quoted = {_location(run, exhibit.event) for exhibit in finding.witness}
    place = None if finding.location in quoted else source(run, finding.location)
    return tag(
        ".advice",
        tag("", tag("h3", "Why it matters"), _prose(finding.why or KINDS.get(finding.kind, ""))),
        tag("", tag("h3", "How to fix it"), _prose(finding.fix), place) if finding.fix else place,
        tag("", _replay(run)),
    )


def _prose(text: str) -> Html:
    parts = re.split(r"`([\w.()=-]+)`", text)
    return tag("p", (tag("code", part) if at % 2 else part for at, part in enumerate(parts)))


def _with_names(finding: Finding) -> Iterator[Content]:
    """Yield the message with its agents in bold."""
    names = sorted(filter(None, finding.agents), key=len, reverse=True)
    pattern = rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)"
    for at, part in enumerate(re.split(pattern, finding.message) if names else [finding.message]):
        yield tag("b", part) if at % 2 else part


def _card(run: OpenRun, finding: Finding, exhibit: Exhibit) -> Html:
    event = exhibit.event
    title, rival = _CARDS.get(finding.kind, {}).get(exhibit.role, (exhibit.role.capitalize(), None))
    others = (other for other in finding.witness if other.role == rival and other is not exhibit)
    if other := next(others, None):
        value = values.draw(exhibit.value, against=other.value)
    else:
        value = values.draw(exhibit.value, needles=finding.missing * (exhibit.role == "knew"))
    number = looks.symbol(finding.kind, looks.witness_numbers(finding)[event.seq])
    return tag(
        f".card.exhibit.is-{re.sub(r'[^a-z]', '', exhibit.role)}",
        tag(
            ".line",
            number,
            tag("b", title),
            tag("span.grow"),
            tag("a.seq", f"#{event.seq}", href=run.link(finding=finding.id, event=event.seq)),
        ),
        tag("p.muted", exhibit.label.removesuffix(" =")),
        None if exhibit.value is None else value,
        _missing(finding) if exhibit.role == "got" else None,
        _confidence(event) if isinstance(event, Claim) else None,
        tag("span.grow"),
        source(run, _location(run, event)),
    )


def _location(run: OpenRun, event: Event) -> str | None:
    call = run.recording.by_seq.get(event.of) if isinstance(event, Return) else None
    return event.location or (call.location if call else None)


def _missing(finding: Finding) -> Content:
    return [tag(".missing", tag("span", "missing"), text[:300]) for text in finding.missing[:8]]


def _confidence(claim: Claim) -> Content:
    notes = [f"confidence {claim.confidence:g}"] if claim.confidence is not None else []
    return tag("p.muted.small", ", ".join(notes + ["critical"] * claim.critical))


def _replay(run: OpenRun) -> Content:
    opened = run.info.opened
    if opened.source in ("transcript", "otel"):
        return tag("h3", "See it in a terminal"), command("agtrace", "check", run.info.id)
    own_command = ["--", "CMD"] if opened.source == "export" else []
    return tag("h3", "Replay it offline"), command("agtrace", "replay", run.info.id, *own_command)
