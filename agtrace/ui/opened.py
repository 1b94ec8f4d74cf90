"""The run that a page is about."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

import streamlit as st

from agtrace.audit.audit import Audit
from agtrace.audit.catalogue import Catalogue
from agtrace.audit.finding import Finding
from agtrace.events import Event
from agtrace.recording import Recording, RunInfo
from agtrace.ui import address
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

    def derived(self, build: Callable[[Recording], T]) -> T:
        """Return what a view works out from the whole run, doing so once."""
        return cast(
            T,
            _derived(
                self.info.id,
                len(self.recording.events),
                build.__qualname__,
                lambda: build(self.recording),
            ),
        )

    def link(self, **parameters: object) -> str:
        return address.link(run=self.info.id, **parameters)

    def link_to(self, event: Event) -> Html:
        return tag("a.seq.opens", f"#{event.seq}", href=self.link(event=event.seq))


@st.cache_resource(show_spinner=False, max_entries=8)
def _derived(run: str, events: int, name: str, _build: Callable[[], Any]) -> Any:
    return _build()
