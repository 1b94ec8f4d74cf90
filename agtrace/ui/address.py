"""The page's address says what it shows, so that every view can be linked to."""

from collections.abc import Sequence
from typing import TypeVar
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from agtrace.ui.markup import Html, tag

T = TypeVar("T")


def link(**parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return "?" + urlencode(given, errors="replace")


def link_here(**changes: object) -> str:
    """Return this page's address with some parameters changed, or with None left out."""
    return link(**(st.query_params.to_dict() | changes))


def go(address: str) -> None:
    st.query_params.from_dict(dict(parse_qsl(address.removeprefix("?"))))


def text(name: str) -> str | None:
    return st.query_params.get(name) or None


def number(name: str) -> int | None:
    try:
        return int(text(name) or "")
    except ValueError:
        return None


def first_page() -> None:
    st.query_params.pop("page", None)


def paged(items: Sequence[T], size: int, around: int = 0) -> tuple[Sequence[T], Html]:
    """Return the page that the address names, else the one with index `around`, and its links."""
    last = max(1, -(-len(items) // size))
    page = min(max(number("page") or around // size + 1, 1), last)
    start, end = (page - 1) * size, min(page * size, len(items))
    if last == 1:
        return items, Html()

    def step(label: str, to: int) -> Html:
        there = to != page and 1 <= to <= last
        return tag("a", label, href=link_here(page=to)) if there else tag("span.faint", label)

    place = tag("span.muted", f"{start + 1:,} to {end:,} of {len(items):,}")
    before = step("First", 1), step("Previous", page - 1)
    return items[start:end], tag(
        ".pager", before, place, step("Next", page + 1), step("Last", last)
    )
