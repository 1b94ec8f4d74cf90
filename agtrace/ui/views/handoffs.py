"""Who handed what to whom."""

from collections.abc import Sequence

import streamlit as st

from agtrace.audit.deliveries import Delivery, Route, handoffs, routes, through_state
from agtrace.events import Handoff
from agtrace.printable import printable
from agtrace.recording import Recording
from agtrace.summary import count
from agtrace.ui import address, looks, values, words
from agtrace.ui.markup import Content, Html, figure, notice, show, table, tag
from agtrace.ui.opened import OpenRun

_PAGE, _MOST_ROUTES = 20, 40
_STYLE = """
bgcolor=transparent rankdir=LR nodesep=0.2 ranksep=0.7 pad=0.1
node [shape=box style="rounded,filled" fillcolor="#7c8db03d" penwidth=0]
node [height=0.4 margin="0.2,0.05" fontname=Helvetica fontsize=12]
edge [fontname=Helvetica fontsize=10.5 arrowsize=0.7]
"""


def tab(run: OpenRun) -> None:
    deliveries, every_route = run.derived(_flow)
    if not deliveries:
        hint = "No agent called another, sent a message, or read what another wrote."
        show(notice("Nothing passed between agents", tag("p", hint)))
        return
    least = sorted(route.size for route in every_route)[-_MOST_ROUTES:][0]
    drawn = [route for route in every_route if route.size >= least][:_MOST_ROUTES]
    with st.container(horizontal_alignment="center", key="graph"):
        st.graphviz_chart(_graph(run, drawn))
    shown, pager = address.paged(deliveries, _PAGE)
    rows = [_row(run, delivery) for delivery in shown]
    left_out = f"The graph shows the largest {len(drawn)} of {len(every_route):,} routes."
    show(
        len(drawn) < len(every_route) and tag("p.muted", left_out),
        table(("Event", "From and to", "What it carried", ">Size"), rows, "handoffs"),
        pager,
    )


def _flow(recording: Recording) -> tuple[list[Delivery], list[Route]]:
    place = {event.seq: at for at, event in enumerate(recording.events)}
    deliveries = [*handoffs(recording), *through_state(recording)]
    deliveries.sort(key=lambda delivery: place[delivery.sent.seq])
    return deliveries, routes(deliveries)


def _fault(run: OpenRun, delivery: Delivery) -> str | None:
    """Return the kind of a finding whose witness has this delivery."""
    ends = (delivery.arrival, delivery.sent if isinstance(delivery.sent, Handoff) else None)
    return next((run.flagged[end.seq].kind for end in ends if end and end.seq in run.flagged), None)


def _graph(run: OpenRun, drawn: Sequence[Route]) -> str:
    """Return DOT. Nodes go by number, so that names appear only as quoted labels."""
    names = dict.fromkeys(name for route in drawn for name in (route.sender, route.receiver))
    node = {name: number for number, name in enumerate(names)}
    largest = max(1000, *(route.size for route in drawn))
    lines = [f"{number} [label={_quoted(name or words.NOBODY)}]" for name, number in node.items()]
    for route in drawn:
        handed = sum(isinstance(delivery.sent, Handoff) for delivery in route.deliveries)
        parts = ((handed, "handoff"), (len(route.deliveries) - handed, "write"))
        label = ", ".join(count(number, noun) for number, noun in parts if number)
        label += f" · {words.size(route.size)}" if route.size else ""
        kind = next(filter(None, (_fault(run, delivery) for delivery in route.deliveries)), None)
        lines.append(
            f'{node[route.sender]} -> {node[route.receiver]} [label="{label}" '
            f'color="{looks.look(kind).colour if kind else "#7c8db0"}" '
            f"style={'solid' if handed else 'dashed'} penwidth={1 + 2 * route.size / largest:.1f}]"
        )
    return f"digraph {{{_STYLE}{'; '.join(lines)}}}"


def _quoted(name: str) -> str:
    text = printable(words.cut(name, 32))
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def _row(run: OpenRun, delivery: Delivery) -> Html:
    sent, kind = delivery.sent, _fault(run, delivery)
    how = f"{sent.type}, by {sent.via}" if isinstance(sent, Handoff) else "through the state"
    ends = looks.agent(sent.agent), tag("span.muted", " → "), looks.agent(delivery.receiver)
    return run.row(
        sent,
        kind,
        tag("td", ends, tag(".muted.small", how)),
        tag("td", _carried(delivery)),
        figure(words.size(delivery.size) if delivery.size else ""),
    )


def _carried(delivery: Delivery) -> Content:
    if contents := delivery.contents:
        is_bare = isinstance(delivery.sent, Handoff) and [*contents] == ["payload"]
        return values.draw(contents["payload"] if is_bare else contents, values.SMALL)
    if isinstance(delivery.sent, Handoff) and (keys := delivery.sent.keys):
        return tag("span.muted", "Control, and access to "), tag("code", ", ".join(keys))
    return tag("span.muted", "Control only")
