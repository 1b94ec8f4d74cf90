"""Picks the page that the address names, and keeps it up to date."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from agtrace.audit.catalogue import Catalogue
from agtrace.audit.configuration import load_settings
from agtrace.errors import AgtraceError
from agtrace.recording import RunInfo
from agtrace.ui import address, source
from agtrace.ui.markup import notice, show, tag
from agtrace.ui.views import run, runs

_STATIC = Path(__file__).with_name("static")
_POLL_SECONDS = 1.0


def main() -> None:
    st.set_page_config("agtrace", str(_STATIC / "icon.svg"), layout="wide")
    st.html(_STATIC / "style.css")
    links = st.components.v2.component("links", js=(_STATIC / "page.js").read_text())
    links(key="links", on_address_change=lambda: address.go(st.session_state.links.address or ""))
    catalogue, reference = _catalogue(source.chosen().place), address.text("run")
    catalogue.pause()  # the page comes first
    state = catalogue.state(reference)
    try:
        waiting = run.page(catalogue, reference) if reference else runs.page(catalogue)
    except AgtraceError as error:
        back = tag("a", "Back to the runs", href=address.link())
        show(notice("This cannot be shown", tag("p", str(error)), back))
        waiting = ()
    _watch(catalogue, reference, state, waiting)


@st.cache_resource(show_spinner=False)
def _catalogue(place: str) -> Catalogue:
    return Catalogue(source.chosen(), load_settings())


@st.fragment(run_every=_POLL_SECONDS)
def _watch(
    catalogue: Catalogue, reference: str | None, shown: object, waiting: Sequence[RunInfo]
) -> None:
    """Have the runs that are waiting audited, and draw the page again when there is news."""
    # The first call is part of drawing the page, which a busy program must not keep from ending.
    if st.session_state.get("watched") is shown and catalogue.state(reference) != shown:
        st.rerun()
    st.session_state.watched = shown
    catalogue.work_on(waiting)
