"""Who handed what to whom."""

from collections.abc import Sequence

import streamlit as st

from agtrace.audit.flow import Delivery, Route, contents, deliveries, routes, size
from agtrace.printable import printable
from agtrace.recording import Recording
from agtrace.summary import count
from agtrace.ui import address, looks, values, words
from agtrace.ui.markup import Content, Html, notice, show, table, tag
from agtrace.ui.opened import OpenRun

_PAGE, _MOST_ROUTES = 20, 40


def tab(run: OpenRun) -> None:
    delivered, every_route = run.derived(_flow)
    if not delivered:
        hint = "No agent called another, passed on a result or sent a message."
        show(notice("This run has no handoffs", tag("p", hint)))
        return
    kinds = {seq: finding.kind for finding in run.findings[::-1] for seq in finding.events}
    busiest = sorted(every_route, key=lambda route: -route.size)[:_MOST_ROUTES]
    drawn = [route for route in every_route if id(route) in set(map(id, busiest))]
    with st.container(horizontal_alignment="center", key="graph"):
        st.graphviz_chart(_graph(drawn, kinds))
    shown, pager = address.paged(delivered, _PAGE)
    rows = [_row(run, delivery, _kind(delivery, kinds)) for delivery in shown]
    left_out = f"The graph shows the largest {len(drawn)} of {len(every_route):,} routes."
    show(
        len(drawn) < len(every_route) and tag("p.muted", left_out),
        table(("Event", "From and to", "What it carried", ">Size"), rows, "handoffs"),
        pager,
    )


def _flow(recording: Recording) -> tuple[list[Delivery], list[Route]]:
    delivered = deliveries(recording)
    return delivered, routes(delivered)


def _kind(delivery: Delivery, kinds: dict[int, str]) -> str | None:
    return kinds.get(delivery.handoff.seq) or kinds.get(
        delivery.arrival.seq if delivery.arrival else 0
    )


def _graph(drawn: Sequence[Route], kinds: dict[int, str]) -> str:
    """Return DOT. Nodes go by number, so that names appear only as quoted labels."""
    names = dict.fromkeys(name for route in drawn for name in (route.sender, route.receiver))
    node = {name: number for number, name in enumerate(names)}
    largest = max(route.size for route in drawn) or 1
    lines = [f"{number} [label={_quoted(name or words.NOBODY)}]" for name, number in node.items()]
    for route in drawn:
        label = count(len(route.deliveries), "handoff")
        label += f", {words.size(route.size)}" if route.size else ""
        kind = next(filter(None, (_kind(delivery, kinds) for delivery in route.deliveries)), None)
        colour = looks.look(kind).colour if kind else "#7c8db0"
        lines.append(
            f'{node[route.sender]} -> {node[route.receiver]} [label="  {label}  " color="{colour}" '
            f"penwidth={1.2 + 3 * route.size / largest:.1f}]"
        )
    return f"""digraph {{
        bgcolor=transparent rankdir=LR nodesep=0.35 pad=0.1
        node [shape=box style="rounded,filled" fillcolor="#7c8db033" penwidth=0]
        node [fontname=Helvetica fontsize=11 margin="0.2,0.1" height=0.4]
        edge [fontname=Helvetica fontsize=10 arrowsize=0.7]
        {"; ".join(lines)}
    }}"""


def _quoted(name: str) -> str:
    text = printable(words.cut(name, 32))
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def _row(run: OpenRun, delivery: Delivery, kind: str | None) -> Html:
    handoff = delivery.handoff
    weight = size(handoff)
    ends = looks.agent(handoff.agent), tag("span.muted", " → "), looks.agent(delivery.receiver)
    return tag(
        "tr.linked.flagged" if kind else "tr.linked",
        tag("td", run.link_to(handoff), " ", looks.symbol(kind) if kind else None),
        tag("td", ends, tag(".muted.small", f"{handoff.type}, by {handoff.via}")),
        tag("td", _carried(delivery)),
        tag("td.number", words.size(weight) if weight else ""),
        style=kind and looks.tint(kind),
    )


def _carried(delivery: Delivery) -> Content:
    fields = contents(delivery.handoff)
    if fields:
        return values.draw(fields["payload"] if [*fields] == ["payload"] else fields, values.SMALL)
    if keys := delivery.handoff.keys:
        return tag("span.muted", "Control, with the state's keys "), tag("code", ", ".join(keys))
    return tag("span.muted", "Control only")
