"""Two runs side by side, from their first difference."""

from collections.abc import Sequence

import streamlit as st

from agtrace.audit.catalogue import Version
from agtrace.events import Event
from agtrace.printable import printable
from agtrace.recording import RunInfo
from agtrace.replay.compare import ABSENT
from agtrace.replay.diff import Diff, Difference, diff
from agtrace.summary import summarise
from agtrace.ui import address, looks, values, words
from agtrace.ui.markup import Content, Html, notice, show, tag
from agtrace.ui.opened import OpenRun

_OFFERED, _PAIRS, _SHOWN, _LISTED = 300, 40, 5, 200


def tab(run: OpenRun) -> None:
    other = _choose(run)
    if other is None:
        hint = "Choose one above, record the program again, or fork this run with agtrace replay."
        show(notice("No other run has this name", tag("p", hint)))
        return
    right = OpenRun(run.catalogue, other, None)
    with st.spinner("Comparing…"):
        found = _diff(run, right, (Version.of(run.info), Version.of(other)))
    if found.identical:
        show(
            notice(
                "No differences",
                tag(
                    "p",
                    "The runs have the same events, values and outcome. "
                    "Ids, times and the order of independent work are not compared.",
                ),
            )
        )
        return
    show(
        _first(run, right, found.differences[0]),
        _consequences(found.differences[1:]),
        _aligned(run, right, found),
    )


@st.cache_resource(show_spinner=False, max_entries=2)
def _diff(_left: OpenRun, _right: OpenRun, versions: tuple[Version, Version]) -> Diff:
    return diff(_left.recording, _right.recording)


def _choose(run: OpenRun) -> RunInfo | None:
    """Return the run that the address names, else the parent, else the newest of the same name."""
    info = run.info
    others = [other for other in run.catalogue.runs() if other.id != info.id]
    others.sort(key=lambda other: (other.id != info.opened.parent, other.name != info.name))
    named = address.text("other")
    related = (
        other for other in others if other.id == info.opened.parent or other.name == info.name
    )
    chosen = run.catalogue.find(named) if named else next(related, None)
    offered = {other.id: other for other in (*others[:_OFFERED], chosen) if other}
    st.session_state.other = chosen.id if chosen else None
    st.selectbox(
        "Compare with",
        offered,
        None,
        lambda key: _describe(offered[key]),
        key="other",
        placeholder="Choose a run",
        width=480,
        on_change=lambda: address.go(run.link(view="compare", other=st.session_state.other)),
    )
    return chosen


def _describe(info: RunInfo) -> str:
    return printable(f"{words.cut(info.name, 40)} · {info.id} · {words.moment(info.opened.time)}")


def _first(left: OpenRun, right: OpenRun, first: Difference) -> Content:
    sides = (
        (left, first.left, first.before, first.after),
        (right, first.right, first.after, first.before),
    )
    is_lone = (first.left is None) != (first.right is None)
    cards = []
    for run, event, value, rival in sides:
        if is_lone:
            shown = (
                tag("code", event.kind, " ", summarise(event))
                if event
                else tag("p.muted", "Did not happen")
            )
        elif value is ABSENT:
            shown = tag("p.muted", "Absent")
        else:
            shown = values.draw(value) if rival is ABSENT else values.draw(value, against=rival)
        which = tag("span.muted.fixed", "this run" if run is left else "the other")
        heading = tag(
            ".line", _title(run), which, tag("span.grow"), run.link_to(event) if event else None
        )
        cards.append(tag(".card.exhibit", heading, shown))
    return (
        tag("h3", "First difference"),
        tag(".headline", tag("h2", _where(first))),
        tag(".exhibits.sides", cards),
    )


def _where(difference: Difference) -> Content:
    """Return what differs, without the values, which the cards show."""
    who = (looks.agent(difference.agent), ": ") if difference.agent else None
    what = [tag("b", difference.subject[:200]), f", {difference.path}" if difference.path else None]
    return who, f"{difference.aspect} ", what


def _title(run: OpenRun) -> Content:
    return tag("b.clip", run.info.name), " ", tag("code.muted", run.info.id[:16])


def _consequences(later: Sequence[Difference]) -> Content:
    # What differs between the runs as wholes, such as their findings, says the most.
    ordered = sorted(later, key=lambda difference: bool(difference.left or difference.right))
    lines = [tag(".clip", d.message[:400], title=d.message[:1000]) for d in ordered[:_LISTED]]
    rest = tag("details", tag("summary", "More"), lines[_SHOWN:]) if lines[_SHOWN:] else None
    heading = tag("h3", "What followed", tag("span.tally", f"{len(later):,}"))
    return bool(later) and (heading, tag(".consequences", lines[:_SHOWN], rest))


def _aligned(left: OpenRun, right: OpenRun, found: Diff) -> Content:
    differing = {(d.left and d.left.seq, d.right and d.right.seq) for d in found.differences}
    rows = [
        (one, other, not (one and other) or (one.seq, other.seq) in differing)
        for one, other in found.pairs
    ]
    first = next((at for at, row in enumerate(rows) if row[2]), 0)
    shown, pager = address.paged(rows, _PAIRS, first)
    body = [
        tag("tr.differs" if differs else "tr", _cell(left, one), _cell(right, other))
        for one, other, differs in shown
    ]
    head = tag(
        "thead",
        tag("tr", tag("th", tag(".line", _title(left))), tag("th", tag(".line", _title(right)))),
    )
    return tag("h3", "Side by side"), tag("table.pairs", head, tag("tbody", body)), pager


def _cell(run: OpenRun, event: Event | None) -> Html:
    if event is None:
        return tag("td.hollow")
    said = summarise(event, ended=False)
    return tag(
        "td",
        tag(
            ".line",
            run.link_to(event),
            looks.agent(event.agent),
            tag("span.muted.fixed", event.kind),
            tag("code.clip", said, title=said),
        ),
    )
