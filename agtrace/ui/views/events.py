"""Every event of a run, as a table."""

import msgspec
import streamlit as st

from agtrace.events import Event
from agtrace.recording import Recording
from agtrace.summary import summarise
from agtrace.ui import address, looks, widgets
from agtrace.ui.markup import Html, notice, show, table, tag
from agtrace.ui.opened import OpenRun

_PAGE = 50


def tab(run: OpenRun) -> None:
    agents, kinds = run.derived(_choices)
    with st.container(horizontal=True):
        search = widgets.search("Search keys, names and values", f"search-{run.info.id}")
        agent = widgets.choice("Any agent", agents, f"agent-{run.info.id}")
        kind = widgets.choice("Any kind", kinds, f"kind-{run.info.id}")
    found = [
        event
        for event in run.recording.events
        if agent in (None, event.agent)
        and kind in (None, event.kind)
        and (not search or search.casefold() in _text_of(event))
    ]
    shown, pager = address.paged(found, _PAGE)
    rows = [_row(run, event) for event in shown]
    header = ("Event", "Agent", "Kind", "What")
    show(table(header, rows, "events") if rows else notice("No event matches"), pager)


def _choices(recording: Recording) -> tuple[list[str], list[str]]:
    agents = {event.agent for event in recording.events if event.agent}
    return sorted(agents), sorted({event.kind for event in recording.events})


def _text_of(event: Event) -> str:
    return msgspec.json.encode(event).decode().casefold()


def _row(run: OpenRun, event: Event) -> Html:
    finding = run.flagged.get(event.seq)
    return run.row(
        event,
        finding.kind if finding else None,
        tag("td", tag(".clip", looks.agent(event.agent))),
        tag("td.muted", event.kind),
        tag("td", tag("code.clip", summarise(event))),
    )
