"""The Streamlit containers and inputs that several views use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import streamlit as st

from agtrace.printable import printable
from agtrace.ui import address
from agtrace.ui.markup import Content, show
from agtrace.ui.words import cut


@contextmanager
def beside(*listing: Content) -> Iterator[None]:
    """Put a narrow list on the left of whatever is drawn within."""
    with st.container(horizontal=True, gap="medium"):
        with st.container(width=250):
            show(listing)
        with st.container(key="main"):
            yield


def search(hint: str, key: str) -> str:
    return st.text_input(
        hint, placeholder=hint, icon=":material/search:", key=key,
        on_change=address.first_page, label_visibility="collapsed",
    )  # fmt: skip


def choice(anything: str, options: Sequence[str], key: str) -> str | None:
    """Return the option chosen, if any. Unlike labels, a select box's options are plain text."""
    return st.selectbox(
        anything, options, None, lambda option: printable(cut(option, 80)), placeholder=anything,
        key=key, width=210, on_change=address.first_page, label_visibility="collapsed",
    )  # fmt: skip


def slider(label: str, parameter: str, value: int, bounds: tuple[int, int], **options: Any) -> None:
    """Draw a slider that sets one parameter of the address."""

    def moved() -> None:
        address.go(address.link_here(**{parameter: st.session_state[parameter]}))

    st.session_state[parameter] = value
    st.slider(label, *bounds, key=parameter, on_change=moved, **options)
