"""Every event of a run, as a table."""

import streamlit as st

from agtrace.events import Event
from agtrace.recording import Recording
from agtrace.summary import summarise
from agtrace.ui import address, looks, widgets
from agtrace.ui.markup import Html, notice, show, table, tag
from agtrace.ui.opened import OpenRun
from agtrace.ui.search import Search

_PAGE = 50


def tab(run: OpenRun) -> None:
    agents, kinds = run.derived(_choices)
    with st.container(horizontal=True):
        search = widgets.search("Search keys, names and values", f"search-{run.info.id}")
        agent = widgets.choice("Any agent", agents, f"agent-{run.info.id}")
        kind = widgets.choice("Any kind", kinds, f"kind-{run.info.id}")
    events = run.derived(_holding, search) if search else run.recording.events
    found = [each for each in events if agent in (None, each.agent) and kind in (None, each.kind)]
    shown, pager = address.paged(found, _PAGE)
    rows = [_row(run, event) for event in shown]
    header = ("Event", "Agent", "Kind", "What")
    show(table(header, rows, "events") if rows else notice("No event matches"), pager)


def _choices(recording: Recording) -> tuple[list[str], list[str]]:
    agents = {event.agent for event in recording.events if event.agent}
    return sorted(agents), sorted({event.kind for event in recording.events})


def _holding(recording: Recording, text: str) -> list[Event]:
    return list(filter(Search(text).finds, recording.events))


def _row(run: OpenRun, event: Event) -> Html:
    finding = run.flagged.get(event.seq)
    return run.row(
        event,
        finding.kind if finding else None,
        tag("td", tag(".clip", looks.agent(event.agent))),
        tag("td.muted", event.kind),
        tag("td", tag("code.clip", summarise(event))),
    )
