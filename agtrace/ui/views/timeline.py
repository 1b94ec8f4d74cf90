"""The tab that a run opens on: its findings, and the lanes with one of them explained."""

from bisect import bisect_left

import streamlit as st

from agtrace.audit.finding import Finding
from agtrace.events import Event
from agtrace.summary import count, preview
from agtrace.ui import address, chart, looks, widgets, words
from agtrace.ui.lanes import Course, Lanes
from agtrace.ui.markup import Content, notice, show, tag
from agtrace.ui.opened import OpenRun
from agtrace.ui.views import event as event_view
from agtrace.ui.views import finding as finding_view
from agtrace.ui.views import team

_FINDINGS_LISTED = 12
_TALL = 330


def tab(run: OpenRun) -> None:
    seq, identity = address.number("event"), address.text("finding")
    opened = run.recording.by_seq.get(seq) if seq is not None else None
    chosen = next((finding for finding in run.findings if finding.id == identity), None)
    alerts = [_ending(run)]
    if seq is not None and not opened:
        alerts.append(f"This run has no event #{seq}.")
    if identity and run.audit and not chosen:
        alerts.append(f"This run has no finding {identity}.")
    if not chosen and not opened and run.findings:
        chosen = run.findings[0]

    with widgets.beside(_findings(run, chosen), _blind_spots(run)):
        banners = [tag("p.ending", alert) for alert in alerts if alert]
        heading = banners, finding_view.headline(chosen) if chosen else None
        if opened:
            detail: Content = event_view.whole(run, opened, chosen)
        else:
            detail = finding_view.exhibits(run, chosen) if chosen else team.summary(run)
        lanes = _lay_out(run, chosen, opened)
        # Under many lanes, the explanation would begin below the first screen.
        leads = bool(lanes and lanes.height > _TALL and (chosen or opened))
        show(heading, leads and tag(".leading", detail))
        if lanes:
            _draw(run, lanes, chosen, opened)
        else:
            show(notice("Nothing to draw", tag("p", "No act, call or write was recorded.")))
        advice = finding_view.advice(run, chosen) if chosen and not opened else None
        show(None if leads else detail, advice)


def _ending(run: OpenRun) -> Content:
    error = run.info.closed.error if run.info.closed else None
    said = words.cut(error, 400) if isinstance(error, str) else preview(error, 400)
    return ("The run ended with ", tag("code", said)) if error else None


def _lay_out(run: OpenRun, chosen: Finding | None, opened: Event | None) -> Lanes | None:
    course = run.derived(Course)
    witness = chosen.events if chosen else []
    focus = [opened.seq, *witness] if opened else witness
    start = address.number("from")
    if start is None and not focus and run.info.status == "running":
        start = course.last_start  # follow the program
    places = course.around(focus) if start is None else course.window(start)
    return Lanes(course, places, witness) if places else None


def _draw(run: OpenRun, lanes: Lanes, chosen: Finding | None, opened: Event | None) -> None:
    course, last = lanes.course, lanes.course.last_start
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
    gaps = ", with gaps at the dotted lines" if any(lanes.breaks()) else ""
    extent = f"Showing #{first} to #{final}{gaps}. Slide for more." if last else None
    show(tag(".line.under", tag("span.muted", extent), tag("span.grow"), chart.legend()))
    if last:
        at = min(bisect_left(course.drawn, lanes.places[0]), last)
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
    hidden = len(run.audit.suppressed)
    note = hidden > 0 and tag("p.muted.small", f"{hidden:,} suppressed in pyproject.toml")
    return (
        heading,
        cards or tag(".card.finding.none", "None found in what was recorded."),
        pager,
        note,
    )


def _blind_spots(run: OpenRun) -> Content:
    notes = [tag("p.muted.small", note) for note in (run.audit.coverage if run.audit else ())]
    return bool(notes) and (tag("h3", "What could not be seen"), notes[:20])
