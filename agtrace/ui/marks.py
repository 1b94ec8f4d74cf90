"""The rows of data that the timeline's layers draw."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from agtrace import events as e
from agtrace.audit.finding import Finding
from agtrace.printable import printable
from agtrace.summary import summarise
from agtrace.ui.lanes import TOP, Lanes
from agtrace.ui.looks import look, witness_numbers
from agtrace.ui.words import NOBODY, cut

Row = dict[str, Any]

INK = "currentColor"  # follows the page's theme
BLUE, _RED, _CLEAR = "#3b82f6", "#dc3e42", "transparent"
_BAR = 11
_LETTERS_ACROSS = 135
_SYMBOLS = {
    "saltire": "M-.55,-1.1L0,-.66L.55,-1.1L1.1,-.55L.66,0L1.1,.55L.55,1.1L0,.66L-.55,1.1L-1.1,.55"
    "L-.66,0L-1.1,-.55Z",
    "triangle": "M0,-1.35L1.25,.8H-1.25Z",
    "diamond": "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
    "square": "M-.88,-.88H.88V.88H-.88Z",
}
_CALL, _SAID = "M-.4,-1.2H.4V1.2H-.4Z", "cross"

# For each type of event: its shape, fill and outline.
_MARKS: dict[type, tuple[str, str, str]] = {
    e.Read: ("circle", _CLEAR, BLUE),
    e.Write: ("circle", BLUE, BLUE),
    **dict.fromkeys((e.Tool, e.Http, e.Command, e.Model), (_CALL, INK, _CLEAR)),
    **dict.fromkeys((e.Handoff, e.Receive), ("circle", _CLEAR, _CLEAR)),
}


def labels(lanes: Lanes) -> list[Row]:
    return [{"y": lanes.lane(agent), "text": _text(agent or NOBODY, 22)} for agent in lanes.bands]


def point(lanes: Lanes, event: e.Event) -> Row:
    return {"x": lanes.x(event), "y": lanes.y(event)}


def points(lanes: Lanes) -> list[Row]:
    """Return a mark for each event that a bar does not stand for."""
    return [_mark(lanes, one) for one in lanes.events if not isinstance(one, e.Agent | e.Return)]


def _mark(lanes: Lanes, event: e.Event) -> Row:
    shape, fill, stroke = _MARKS.get(type(event), (_SAID, INK, _CLEAR))
    return point(lanes, event) | {
        "shape": shape,
        "fill": _RED if isinstance(event, e.Call) and event.error and fill == INK else fill,
        "stroke": stroke,
        "size": 260 if fill == stroke == _CLEAR else 90 if len(lanes.events) < 50 else 48,
        "seq": str(event.seq),
        "finding": "",
        "title": f"#{event.seq} {event.kind}",
        "what": _text(summarise(event), 160),
        "text": "",
    }


def flags(lanes: Lanes, findings: Sequence[Finding], chosen: Finding | None) -> Iterator[Row]:
    """Yield a mark for each event of each witness. Those of the chosen finding are numbered."""
    for finding in sorted(findings, key=lambda finding: finding is chosen):
        colour, shape = look(finding.kind)
        numbers = witness_numbers(finding)
        for seq, exhibit in {exhibit.event.seq: exhibit for exhibit in finding.witness}.items():
            if lanes.shows(exhibit.event):
                yield point(lanes, exhibit.event) | {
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


def bars(lanes: Lanes) -> Iterator[Row]:
    for act in lanes.acts:
        middle, end = lanes.y(act), lanes.x_at(lanes.course.ends[act.seq])
        fill = _RED if act.outcome == "error" else "#7c8db0"
        box = {"x": lanes.x(act) - 0.25, "x2": end + 0.25, "y": middle - _BAR, "y2": middle + _BAR}
        yield _mark(lanes, act) | box | {"fill": fill}


def arrows(lanes: Lanes) -> tuple[list[Row], list[Row]]:
    """Return the corners of each handoff's path, which runs between the lanes, and its head."""
    paths, heads = [], []
    for number, arrow in enumerate(lanes.arrows):
        start_x, start_y = lanes.x(arrow.sent), lanes.y(arrow.sent)
        if arrow.arrival:
            end_x, end_y = lanes.x(arrow.arrival), lanes.y(arrow.arrival)
        else:
            end_x, end_y = start_x, lanes.lane(arrow.receiver)
        side = 1 if end_y < start_y else -1  # of the receiver's bar
        turn, tip = end_y + side * (_BAR + 12), end_y + side * (_BAR + 4)
        leaving = start_y + (_BAR if turn > start_y else -_BAR)
        corners = [(start_x, leaving), (start_x, turn), (end_x, turn), (end_x, tip)]
        paths += [
            {"x": x, "y": y, "path": number, "order": at} for at, (x, y) in enumerate(corners)
        ]
        heads.append({"x": end_x, "y": tip, "shape": f"triangle-{'up' if side > 0 else 'down'}"})
    return paths, heads


def captions(lanes: Lanes, first: Collection[int]) -> Iterator[Row]:
    """Yield the key or name under each mark that has room for it, witnesses and writes first."""
    taken: list[tuple[float, float, float]] = []
    events = sorted(lanes.events, key=lambda one: (one.seq not in first, one.kind != "write"))
    for event in events if lanes.has_captions else ():
        text, x, y = _text(_caption(lanes, event), 14), lanes.x(event), lanes.y(event)
        half = (len(text) + 1) * lanes.width / _LETTERS_ACROSS / 2
        if text and all(y != row or abs(x - middle) > half + room for row, middle, room in taken):
            taken.append((y, x, half))
            yield {"x": x, "y": y + _BAR + 12, "text": text}


def _caption(lanes: Lanes, event: e.Event) -> str:
    if isinstance(event, e.Return):
        event = lanes.course.recording.by_seq.get(event.of, event)
    if isinstance(event, e.Model | e.Decide):
        return event.kind
    names = (getattr(event, field, None) for field in ("key", "name", "subject", "state"))
    return next(filter(None, names), "")


def ticks(lanes: Lanes) -> Iterator[Row]:
    free = 0.0
    for event in lanes.events:
        if free <= lanes.x(event) < lanes.width * 0.97:
            free = lanes.x(event) + lanes.width / 9
            yield {"x": lanes.x(event), "y": TOP / 2, "text": f"#{event.seq}"}


def _text(text: str, width: int) -> str:
    return printable(cut(text, width))
