"""Builds HTML in which recorded text stays text.

Streamlit reads labels, captions and tooltips as Markdown, so no recorded text goes to those.
It reaches the page through `tag`, which escapes every string that is not `Html` already.
"""

import html
import shlex
from collections.abc import Iterable
from typing import TypeAlias

import streamlit as st

from agtrace.printable import printable


class Html(str):
    """Text that is markup."""


Content: TypeAlias = "str | int | Iterable[Content] | None"


def tag(selector: str, *children: Content, **attributes: object) -> Html:
    """Return an element, such as `tag("a.tab.on", "State", href=...)`. The default is a `div`."""
    name, *classes = selector.split(".")
    attributes = {"class": " ".join(filter(None, classes)) or None} | attributes
    spelled = "".join(
        f' {key.replace("_", "-")}="{_escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name or 'div'}{spelled}>{join(children)}</{name or 'div'}>")


def join(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if content is None or isinstance(content, bool):  # as from `condition and tag(...)`
        return Html()
    if isinstance(content, str | int):
        return Html(_escape(str(content)))
    return Html("".join(map(join, content)))


def show(*content: Content) -> None:
    st.html(tag(".ag", *content))


def table(header: Iterable[str], rows: Iterable[Content], classes: str = "") -> Html:
    """Return a table. A heading that starts with `>` is aligned to the right, as numbers are."""
    headings = (tag("th.number", h[1:]) if h.startswith(">") else tag("th", h) for h in header)
    return tag(f"table.{classes}", tag("thead", tag("tr", headings)), tag("tbody", rows))


def figure(amount: int | str) -> Html:
    """Return a table's cell for a number, with a dash for none."""
    text = f"{amount:,}" if isinstance(amount, int) else amount
    return tag("td.number", text if amount else tag("span.faint", "\N{EN DASH}"))


def notice(title: Content, *body: Content) -> Html:
    return tag(".notice", tag("h2", title), body)


def command(*words: str) -> Html:
    text = shlex.join(words)  # an imported run chooses its own id
    return tag(".command", tag("code", text), tag("button.copy", "Copy", data_copy=text))


def _escape(text: str) -> str:
    visible = "\t".join(map(printable, text.replace("\r\n", "\n").split("\t")))
    # Streamlit dedents what it is given, which would change a value's own lines.
    return html.escape(visible).replace("\n", "&#10;")
