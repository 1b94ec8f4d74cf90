"""Draws lanes with Altair. Recorded text is only ever data here, never part of an expression."""

from collections.abc import Iterator, Sequence
from typing import Any

import altair as alt

from agtrace import events as e
from agtrace.audit.finding import Finding
from agtrace.printable import printable
from agtrace.summary import summarise
from agtrace.ui.lanes import TOP, Lanes
from agtrace.ui.looks import look
from agtrace.ui.markup import Html, tag
from agtrace.ui.words import NOBODY, cut

Row = dict[str, Any]

PICK = "pick"
_INK = "currentColor"  # follows the page's theme
_BLUE, _RED, _CLEAR = "#3b82f6", "#dc3e42", "transparent"
_BAR = 11
_HEXAGON = "M-1.1,0L-.55,-.95H.55L1.1,0L.55,.95H-.55Z"
_SYMBOLS = {
    "hexagon": _HEXAGON,
    "triangle": "M0,-1.35L1.25,.8H-1.25Z",
    "diamond": "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
    "square": "M-.88,-.88H.88V.88H-.88Z",
}
_CALL, _SAID = "M-.4,-1.2H.4V1.2H-.4Z", "cross"

# For each type of event: its shape, fill and outline.
_MARKS: dict[type, tuple[str, str, str]] = {
    e.Read: ("circle", _CLEAR, _BLUE),
    e.Write: ("circle", _BLUE, _BLUE),
    **dict.fromkeys((e.Tool, e.Http, e.Model), (_CALL, _INK, _CLEAR)),
    **dict.fromkeys((e.Agent, e.Return, e.Handoff, e.Receive), ("circle", _CLEAR, _CLEAR)),
}


def legend() -> Html:
    names = ("act", "read", "write", "call", "handoff", "other")
    labels = {"call": "tool or model", "other": "other event"}
    return tag(".legend", (tag(f"span.is-{name}", labels.get(name, name)) for name in names))


def timeline(
    lanes: Lanes, findings: Sequence[Finding], chosen: Finding | None, opened: e.Event | None
) -> dict[str, Any]:
    """Return the Vega-Lite chart. A click selects `seq`, and on a finding's mark `finding`."""
    names = {agent: _text(agent or NOBODY, 22) for agent in lanes.bands}
    gutter = 24 + 7.6 * max(map(len, names.values()))
    x = alt.Scale(domain=[0, lanes.width], range=[gutter, alt.ExprRef("width")], nice=False)
    y = alt.Scale(domain=[lanes.height, 0], nice=False)
    datasets: dict[str, list[Row]] = {}  # added last, since Altair would copy and check each row

    def layer(rows: list[Row], **channels: Any) -> alt.Chart:
        place = {"x": alt.X("x:Q", scale=x, axis=None), "y": alt.Y("y:Q", scale=y, axis=None)}
        datasets[name := f"layer{len(datasets)}"] = rows
        return alt.Chart(alt.NamedData(name)).encode(**(place | channels))

    def own(channel: Any, field: str) -> Any:
        return channel(f"{field}:N", scale=None, legend=None)

    bands = [{"y": top, "y2": end} for top, end in lanes.bands.values()]
    labels = [{"y": lanes.lane(agent), "text": name} for agent, name in names.items()]
    breaks = [{"x": at, "y": TOP, "y2": lanes.height} for at, _ in lanes.breaks()]
    paths, heads = _arrows(lanes)
    flags = list(_flags(lanes, findings, chosen))
    thread = [flag for flag in flags if flag["text"]]
    colour = look(chosen.kind).colour if chosen else _INK
    ring = [_point(lanes, opened)] if opened else []
    marks = [*(_mark(lanes, event) for event in lanes.events), *flags]
    hint = [alt.Tooltip("title:N"), alt.Tooltip("what:N", title=" ")]
    pick = alt.selection_point(PICK, fields=["seq", "finding"], toggle=False)
    left, right, shape = alt.value(0), alt.value("width"), own(alt.Shape, "shape")
    layers = [
        layer(bands[::2], x=left, x2=right, y2="y2").mark_rect(
            fill=_INK, opacity=0.04, cornerRadius=6
        ),
        layer(labels, x=alt.value(10), text="text:N").mark_text(
            align="left", fill=_INK, fontSize=13, fontWeight=600
        ),
        layer(list(_ticks(lanes)), text="text:N").mark_text(fill=_INK, opacity=0.5, fontSize=11),
        layer(breaks, y2="y2").mark_rule(stroke=_INK, opacity=0.45, strokeDash=[2, 4]),
        layer(list(_bars(lanes)), x2="x2", y2="y2", fill=own(alt.Fill, "fill")).mark_rect(
            cornerRadius=_BAR, opacity=0.2
        ),
        layer(paths, detail="path:N", order="order:Q").mark_line(
            stroke=_INK, opacity=0.5, strokeWidth=1.3, strokeJoin="round"
        ),
        layer(heads, shape=shape).mark_point(fill=_INK, opacity=0.65, size=55, strokeWidth=0),
        layer(thread, order="x:Q").mark_line(stroke=colour, strokeWidth=2, strokeDash=[5, 4]),
        layer(list(_captions(lanes)), text="text:N").mark_text(
            fill=_INK, opacity=0.65, fontSize=10.5
        ),
        layer(ring).mark_point(size=620, stroke=_BLUE, strokeWidth=2, opacity=1),
        layer(
            marks,
            shape=shape,
            fill=own(alt.Fill, "fill"),
            stroke=own(alt.Stroke, "stroke"),
            size=alt.Size("size:Q", scale=None, legend=None),
            tooltip=hint,
        )
        .mark_point(opacity=1, strokeWidth=1.6, cursor="pointer")
        .add_params(pick),
        layer(thread, text="text:N").mark_text(fill="white", fontSize=12, fontWeight=700, dy=1),
    ]
    chart = alt.layer(*layers, height=lanes.height + 4, padding=0, autosize="none")
    return chart.configure_view(stroke=None).to_dict(validate=False) | {"datasets": datasets}


def _point(lanes: Lanes, event: e.Event) -> Row:
    return {"x": lanes.x(event), "y": lanes.y(event)}


def _mark(lanes: Lanes, event: e.Event) -> Row:
    shape, fill, stroke = _MARKS.get(type(event), (_SAID, _INK, _CLEAR))
    seq = event.of if isinstance(event, e.Return) else event.seq
    return _point(lanes, event) | {
        "shape": shape,
        "fill": _RED if isinstance(event, e.Call) and event.error and fill == _INK else fill,
        "stroke": stroke,
        "size": 260 if fill == stroke == _CLEAR else 90 if len(lanes.events) < 50 else 48,
        "seq": str(seq),
        "finding": "",
        "title": f"#{event.seq} {event.kind}",
        "what": _text(summarise(event), 160),
        "text": "",
    }


def _flags(lanes: Lanes, findings: Sequence[Finding], chosen: Finding | None) -> Iterator[Row]:
    """Yield a mark for each event of each witness. Those of the chosen finding are numbered."""
    shown = {event.seq for event in lanes.events}
    for finding in sorted(findings, key=lambda finding: finding is chosen):
        colour, shape = look(finding.kind)
        numbers = witness_numbers(finding)
        for seq, exhibit in {exhibit.event.seq: exhibit for exhibit in finding.witness}.items():
            if seq in shown:
                yield _point(lanes, exhibit.event) | {
                    "shape": _SYMBOLS.get(shape, shape),
                    "fill": colour,
                    "stroke": colour,
                    "size": 480 if finding is chosen else 130,
                    "seq": str(seq),
                    "finding": "" if finding is chosen else finding.id,
                    "title": f"#{seq} {finding.kind}",
                    "what": _text(exhibit.label, 160),
                    "text": str(numbers[seq]) if finding is chosen else "",
                }


def witness_numbers(finding: Finding) -> dict[int, int]:
    """Number a finding's events, so that a mark on the chart and its card can be matched."""
    seqs = dict.fromkeys(exhibit.event.seq for exhibit in finding.witness)
    return {seq: number for number, seq in enumerate(seqs, 1)}


def _bars(lanes: Lanes) -> Iterator[Row]:
    for act in lanes.acts:
        middle, end = lanes.y(act), lanes.x_at(lanes.course.ends[act.seq])
        fill = _RED if act.outcome == "error" else "#7c8db0"
        box = {"x": lanes.x(act) - 0.2, "x2": end + 0.25, "y": middle - _BAR, "y2": middle + _BAR}
        yield box | {"fill": fill}


def _arrows(lanes: Lanes) -> tuple[list[Row], list[Row]]:
    """Return the corners of each handoff's path, which runs between the lanes, and its head."""
    paths, heads = [], []
    for number, arrow in enumerate(lanes.arrows):
        start_x, start_y = lanes.x(arrow.handoff), lanes.y(arrow.handoff)
        end_x, end_y = start_x, lanes.lane(arrow.receiver)
        if arrow.arrival:
            end_x, end_y = lanes.x(arrow.arrival) + 0.15, lanes.y(arrow.arrival)
        side = 1 if end_y < start_y else -1  # of the receiver's bar
        turn, tip = end_y + side * (_BAR + 11), end_y + side * (_BAR + 3)
        leaving = start_y + (_BAR if turn > start_y else -_BAR)
        corners = [(start_x, leaving), (start_x, turn), (end_x, turn), (end_x, tip)]
        paths += [
            {"x": x, "y": y, "path": number, "order": at} for at, (x, y) in enumerate(corners)
        ]
        heads.append({"x": end_x, "y": tip, "shape": f"triangle-{'up' if side > 0 else 'down'}"})
    return paths, heads


def _captions(lanes: Lanes) -> Iterator[Row]:
    """Yield the key or name under each mark that has room for it."""
    per_letter = lanes.width / 125
    taken: dict[float, float] = {}
    for event in lanes.events if lanes.row_height > 40 else ():
        name = next(filter(None, (getattr(event, f, None) for f in ("key", "name", "subject"))), "")
        text, point = _text(name, 14), _point(lanes, event)
        half = (len(text) + 1) * per_letter / 2
        if text and point["x"] - half > taken.get(point["y"], -1.0):
            taken[point["y"]] = point["x"] + half
            yield {"x": point["x"], "y": point["y"] + _BAR + 9, "text": text}


def _ticks(lanes: Lanes) -> Iterator[Row]:
    free = 0.0
    for event in lanes.events:
        if free <= lanes.x(event) < lanes.width * 0.97:
            free = lanes.x(event) + lanes.width / 9
            yield {"x": lanes.x(event), "y": TOP / 2, "text": f"#{event.seq}"}


def _text(text: str, width: int) -> str:
    return printable(cut(text, width))
