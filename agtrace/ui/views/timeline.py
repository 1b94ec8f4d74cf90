"""The tab that a run opens on: its findings, and the lanes with one of them explained."""

from bisect import bisect_left

import streamlit as st

from agtrace.audit.finding import Finding
from agtrace.events import Event
from agtrace.summary import count
from agtrace.ui import address, chart, looks, widgets
from agtrace.ui.lanes import WINDOW, Course, Lanes
from agtrace.ui.markup import Content, notice, show, tag
from agtrace.ui.opened import OpenRun
from agtrace.ui.views import event as event_view
from agtrace.ui.views import finding as finding_view
from agtrace.ui.views import team

_FINDINGS_LISTED = 12


def tab(run: OpenRun) -> None:
    seq, identity = address.number("event"), address.text("finding")
    opened = run.recording.by_seq.get(seq) if seq is not None else None
    chosen = next((finding for finding in run.findings if finding.id == identity), None)
    unknown = ""
    if seq is not None and not opened:
        unknown = f"This run has no event #{seq}."
    elif identity and run.audit and not chosen:
        unknown = f"This run has no finding {identity}."
    if not chosen and not opened and run.findings:
        chosen = run.findings[0]

    with st.container(horizontal=True, gap="medium", key="split"):
        with st.container(width=250):
            show(_findings(run, chosen), _blind_spots(run))
        with st.container(key="main"):
            show(
                tag("p.ending", unknown) if unknown else None,
                finding_view.headline(chosen) if chosen else None,
            )
            _lanes(run, chosen, opened)
            if opened:
                show(event_view.whole(run, opened, chosen))
            elif chosen:
                show(finding_view.explanation(run, chosen))
            elif run.recording.events:
                show(team.summary(run))


def _lanes(run: OpenRun, chosen: Finding | None, opened: Event | None) -> None:
    course = run.derived(Course)
    focus = [*(chosen.events if chosen else ()), *([opened.seq] if opened else ())]
    start = address.number("from")
    last = max(0, len(course.drawn) - WINDOW)
    if start is None and not focus and run.info.status == "running":  # follow it
        start = last
    places = course.around(focus) if start is None else course.window(min(max(start, 0), last))
    if not places:
        show(notice("No events to draw", tag("p", "No agent, tool, model or state was recorded.")))
        return
    lanes = Lanes(course, places, chosen.events if chosen else ())
    # A new key for each address forgets the last click, so that the same mark can be clicked again.
    key = f"lanes{address.link_here()}"

    def picked() -> None:
        for mark in st.session_state[key].selection[chart.PICK]:
            if mark.get("finding"):
                address.go(address.link_here(finding=mark["finding"], event=None))
            elif mark.get("seq"):
                address.go(address.link_here(event=mark["seq"], finding=chosen and chosen.id))

    drawing = chart.timeline(lanes, run.findings, chosen, opened)
    st.vega_lite_chart(
        drawing,
        key=key,
        on_select=picked,
        theme=None,
        width="stretch",
        alt="The run's timeline, with a lane for each agent",
    )
    first, final = lanes.events[0].seq, lanes.events[-1].seq
    extent = f"Showing #{first} to #{final}" if last else None
    show(tag(".line.under", tag("span.muted", extent), tag("span.grow"), chart.legend()))
    if last:
        at = min(bisect_left(course.drawn, places[0]), last)
        label = "Move through the run"
        widgets.slider(label, "from", at, (0, last), format=" ", label_visibility="collapsed")


def _findings(run: OpenRun, chosen: Finding | None) -> Content:
    heading = tag("h3", "Findings", tag("span.tally", len(run.findings)) if run.findings else None)
    overview = run.catalogue.overview(run.info)
    if overview and overview.problem:
        return heading, tag("p.bad", overview.problem)
    if run.audit is None:
        return heading, tag("p.muted.working", f"Auditing {count(run.info.events, 'event')}…")
    at = next((at for at, finding in enumerate(run.findings) if finding is chosen), 0)
    shown, pager = address.paged(run.findings, _FINDINGS_LISTED, at)
    cards = [
        tag(
            "a.card.finding.on" if finding is chosen else "a.card.finding",
            tag(
                ".line",
                looks.symbol(finding.kind),
                tag("b", finding.kind),
                tag("span.grow"),
                tag(f"span.severity.{finding.severity}", finding.severity),
            ),
            tag("code.clip", finding.subject[:200]),
            tag(".muted.clip", ", ".join(finding.agents)[:200]),
            href=run.link(finding=finding.id),
            style=looks.tint(finding.kind),
        )
        for finding in shown
    ]
    return heading, cards or tag(".card.none", "None found in what was recorded."), pager


def _blind_spots(run: OpenRun) -> Content:
    notes = [tag("p.muted.small", note) for note in (run.audit.coverage if run.audit else ())]
    return bool(notes) and (tag("h3", "What could not be seen"), notes[:20])
