"""Draws lanes with Altair. Recorded text is only ever data here, never part of an expression."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import altair as alt

from agtrace.audit.finding import Finding
from agtrace.events import Event
from agtrace.ui import marks
from agtrace.ui.lanes import TOP, Lanes
from agtrace.ui.looks import look
from agtrace.ui.marks import BLUE, INK, Row
from agtrace.ui.markup import Html, tag

PICK = "pick"
_PICK = alt.selection_point(PICK, fields=["seq", "finding"], toggle=False)
_HINT = [alt.Tooltip("title:N"), alt.Tooltip("what:N", title=" ")]
_FONT = '"Source Sans", sans-serif'  # the page's own
_LITERAL = {"shape": alt.Shape, "fill": alt.Fill, "stroke": alt.Stroke, "size": alt.Size}
_LEGEND = {"call": "tool or model", "other": "other event"}


def legend() -> Html:
    names = ("act", "read", "write", "call", "handoff", "other")
    return tag(".legend", (tag(f"span.is-{name}", _LEGEND.get(name, name)) for name in names))


def timeline(
    lanes: Lanes, findings: Sequence[Finding], chosen: Finding | None, opened: Event | None
) -> dict[str, Any]:
    """Return the Vega-Lite chart. A click selects `seq`, and on a finding's mark `finding`."""
    canvas = _Canvas(lanes)
    layers = [*_backdrop(canvas, lanes), *_acts(canvas, lanes)]
    layers += _events(canvas, lanes, list(marks.flags(lanes, findings, chosen)), chosen, opened)
    chart = alt.layer(*layers, height=lanes.height + 4, padding=0, autosize="none")
    drawing = chart.configure(font=_FONT).configure_view(stroke=None).to_dict(validate=False)
    return {**drawing, "datasets": canvas.datasets}


class _Canvas:
    """Makes layers on shared scales. It keeps their rows apart, or Altair would check each one."""

    def __init__(self, lanes: Lanes) -> None:
        gutter = 28 + 7.4 * max(len(label["text"]) for label in marks.labels(lanes))
        x = alt.Scale(domain=[0, lanes.width], range=[gutter, alt.ExprRef("width")], nice=False)
        y = alt.Scale(domain=[lanes.height, 0], nice=False)
        self._place: dict[str, Any] = {
            "x": alt.X("x:Q", scale=x, axis=None),
            "y": alt.Y("y:Q", scale=y, axis=None),
        }
        self.datasets: dict[str, list[Row]] = {}

    def layer(self, rows: Iterable[Row], *literal: str, **channels: Any) -> alt.Chart:
        """Return a layer. The `literal` channels take the row's field of that name as it is."""
        name = f"layer{len(self.datasets)}"
        self.datasets[name] = list(rows)
        for field in literal:
            channels[field] = _LITERAL[field](field, type="ordinal", scale=None, legend=None)
        return alt.Chart(alt.NamedData(name)).encode(**(self._place | channels))


def _backdrop(canvas: _Canvas, lanes: Lanes) -> Iterator[alt.Chart]:
    bands = [{"y": top, "y2": end} for top, end in lanes.bands.values()]
    stripes = canvas.layer(bands[::2], x=alt.value(0), x2=alt.value("width"), y2="y2")
    yield stripes.mark_rect(fill=INK, opacity=0.04, cornerRadius=6)
    names = canvas.layer(marks.labels(lanes), x=alt.value(10), text="text:N")
    yield names.mark_text(align="left", fill=INK, fontSize=14, fontWeight=600)
    ticks = canvas.layer(marks.ticks(lanes), text="text:N")
    yield ticks.mark_text(fill=INK, opacity=0.55, fontSize=12)
    breaks = canvas.layer(({"x": x, "y": TOP, "y2": lanes.height} for x in lanes.breaks()), y2="y2")
    yield breaks.mark_rule(stroke=INK, opacity=0.45, strokeDash=[2, 4])


def _acts(canvas: _Canvas, lanes: Lanes) -> Iterator[alt.Chart]:
    bars = canvas.layer(marks.bars(lanes), "fill", x2="x2", y2="y2", tooltip=_HINT)
    yield bars.mark_rect(cornerRadius=7, opacity=0.28, cursor="pointer").add_params(_PICK)
    corners, heads = marks.arrows(lanes)
    paths = canvas.layer(corners, detail="path:N", order="order:Q")
    faintness = 0.3 if len(lanes.bands) > 5 else 0.5  # long arrows cross many lanes
    yield paths.mark_line(stroke=INK, opacity=faintness, strokeWidth=1.3, strokeJoin="round")
    yield canvas.layer(heads, "shape").mark_point(fill=INK, opacity=0.65, size=55, strokeWidth=0)


def _events(
    canvas: _Canvas, lanes: Lanes, flags: list[Row], chosen: Finding | None, opened: Event | None
) -> Iterator[alt.Chart]:
    numbered = [flag for flag in flags if flag["text"]]
    if chosen:
        thread = canvas.layer(numbered, order="x:Q")
        colour = look(chosen.kind).colour
        yield thread.mark_line(stroke=colour, strokeWidth=1.6, strokeDash=[4, 4], opacity=0.6)
    captions = canvas.layer(marks.captions(lanes, chosen.events if chosen else ()), text="text:N")
    yield captions.mark_text(fill=INK, opacity=0.7, fontSize=12)
    if opened and lanes.shows(opened):
        ring = canvas.layer([marks.point(lanes, opened)])
        yield ring.mark_point(size=1000 if chosen else 560, stroke=BLUE, strokeWidth=2, opacity=1)
    rows = [*marks.points(lanes), *flags]
    points = canvas.layer(rows, "shape", "fill", "stroke", "size", tooltip=_HINT)
    yield points.mark_point(opacity=1, strokeWidth=1.6, cursor="pointer").add_params(_PICK)
    numbers = canvas.layer(numbered, text="text:N")
    yield numbers.mark_text(fill="white", fontSize=12, fontWeight=700, dy=1)
