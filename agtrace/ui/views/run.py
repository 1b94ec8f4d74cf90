"""One run: its heading, and the tab that the address names."""

import re
from collections.abc import Sequence

import streamlit as st

from agtrace.audit.catalogue import Catalogue
from agtrace.recording import RunInfo
from agtrace.store.export import export_text
from agtrace.summary import count, preview
from agtrace.ui import address, looks, words
from agtrace.ui.markup import Content, Html, show, tag
from agtrace.ui.opened import OpenRun
from agtrace.ui.views import compare, conversation, events, handoffs, state, timeline

_TABS = {
    "timeline": ("Timeline", timeline.tab),
    "state": ("State", state.tab),
    "handoffs": ("Handoffs", handoffs.tab),
    "conversation": ("Conversation", conversation.tab),
    "events": ("Events", events.tab),
    "compare": ("Compare", compare.tab),
}


def page(catalogue: Catalogue, reference: str) -> Sequence[RunInfo]:
    """Draw a run, and return it if it may still need auditing."""
    info = catalogue.find(reference)
    run = OpenRun(catalogue, info, catalogue.audit(info))
    view = address.text("view") or ""
    view = view if view in _TABS else "timeline"
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        show(_heading(run))
        st.download_button(
            "Export", lambda: export_text(catalogue.store, info.id),
            re.sub(r"[^\w-]", "_", info.id) + ".jsonl", "application/jsonl",
            icon=":material/download:", on_click="ignore",
        )  # fmt: skip
    tabs = (
        tag("a.on" if name == view else "a", label, href=run.link(view=name))
        for name, (label, _) in _TABS.items()
    )
    show(tag("nav", tabs, tag("span.grow"), tag("span.muted.figures", _figures(run))))
    _TABS[view][1](run)
    return [info]


def _heading(run: OpenRun) -> Html:
    goal, parent = run.info.opened.goal, run.info.opened.parent
    said = goal if isinstance(goal, str) else preview(goal, 300)
    fork = run.link(view="compare", other=parent)
    return tag(
        "header",
        looks.brand(),
        tag("a.crumb.opens", "Runs", href=address.link()),
        tag("h1.clip", run.info.name),
        looks.status(run.info.status),
        tag("a.fixed", "forked from ", parent, href=fork) if parent else None,
        tag("span.muted.clip.goal", words.cut(said, 300), title=said[:1500]) if goal else None,
    )


def _figures(run: OpenRun) -> Content:
    overview = run.catalogue.overview(run.info)
    figures = [
        count(run.info.events, "event"),
        words.duration(run.info.seconds or None),
        count(overview.tokens, "token") if overview and overview.tokens else "",
        words.money(overview.cost if overview else None),
        words.moment(run.info.opened.time),
    ]
    return [tag("code", run.info.id[:16]), [tag("span", figure) for figure in figures if figure]]
