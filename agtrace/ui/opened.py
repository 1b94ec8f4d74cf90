"""The run that a page is about."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

import streamlit as st

from agtrace.audit.audit import Audit
from agtrace.audit.catalogue import Catalogue, Version
from agtrace.audit.finding import Finding
from agtrace.events import Event
from agtrace.recording import Recording, RunInfo
from agtrace.ui import address, looks
from agtrace.ui.markup import Html, tag

T = TypeVar("T")


@dataclass(frozen=True)
class OpenRun:
    """One run, with its audit if that is done."""

    catalogue: Catalogue
    info: RunInfo
    audit: Audit | None

    @cached_property
    def recording(self) -> Recording:
        return self.catalogue.recording(self.info)

    @property
    def findings(self) -> list[Finding]:
        return self.audit.findings if self.audit else []

    @cached_property
    def flagged(self) -> dict[int, Finding]:
        """For each event in a witness, the gravest finding that has it."""
        return {seq: finding for finding in self.findings[::-1] for seq in finding.events}

    def derived(self, build: Callable[..., T], *details: str) -> T:
        """Return what a view works out from the whole run, doing so once."""
        version, name = Version.of(self.info), (build.__qualname__, *details)
        return cast(T, _derived(version, name, lambda: build(self.recording, *details)))

    def link(self, **parameters: object) -> str:
        return address.link(run=self.info.id, **parameters)

    def link_to(self, event: Event) -> Html:
        return tag("a.seq.opens", f"#{event.seq}", href=self.link(event=event.seq))

    def chip(self, finding: Finding) -> Html:
        return looks.chip(finding.kind, finding.severity, href=self.link(finding=finding.id))

    def row(self, event: Event, kind: str | None, *cells: Html) -> Html:
        """Return a table's row that opens an event, marked with the kind of its finding."""
        first = tag("td", self.link_to(event), looks.symbol(kind) if kind else None)
        selector = "tr.linked.flagged" if kind else "tr.linked"
        return tag(selector, first, cells, style=kind and looks.tint(kind))


@st.cache_resource(show_spinner=False, max_entries=12)
def _derived(version: Version, name: tuple[str, ...], _build: Callable[[], Any]) -> Any:
    return _build()
