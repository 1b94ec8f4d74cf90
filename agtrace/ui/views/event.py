"""One event, whole."""

import json
import re
from pathlib import PurePath
from typing import Any

import msgspec

from agtrace.audit.finding import Finding
from agtrace.audit.source import code_at
from agtrace.events import REFERENCES, Call, Event
from agtrace.recording import describe
from agtrace.summary import short_location
from agtrace.ui import address, looks, values, words
from agtrace.ui.markup import Content, Html, tag
from agtrace.ui.opened import OpenRun

_IN_THE_HEADING = ("seq", "kind", "agent", "run", "time", "location")
_REFERENCES = (*REFERENCES, "end")
_LONGEST_JSON = 2_000_000
_WHAT_A_BROWSER_BEARS = values.Room(10**6, 2000)


def whole(run: OpenRun, event: Event, chosen: Finding | None) -> Html:
    fields = describe(event)
    raw, room = msgspec.json.format(msgspec.json.encode(fields)).decode(), values.WHOLE
    if len(raw) > _LONGEST_JSON:
        raw, room = raw[:_LONGEST_JSON] + "\n… The export has the rest.", _WHAT_A_BROWSER_BEARS
    contents = (*event.VALUES, *(("result", "error") if isinstance(event, Call) else ()))
    blocks = [
        (tag("h3", name.replace("_", " ")), values.draw(fields[name], room))
        for name in contents
        if fields[name] is not None or name == "value"
    ]
    facts = [
        tag("", tag("span.muted", name), " ", _fact(run, name, value))
        for name, value in fields.items()
        if name not in (*contents, *_IN_THE_HEADING)
        and value is not False
        and value not in (None, [], {})
    ]
    chips = [run.chip(finding) for finding in run.findings if event.seq in finding.events]
    close = tag(
        "a", "Back to the finding" if chosen else "Close", href=address.link_here(event=None)
    )
    return tag(
        ".card.event",
        tag(
            ".line",
            tag("h2", f"#{event.seq} {event.kind}"),
            looks.agent(event.agent),
            tag("span.muted", _timing(run, event)),
            chips[:4],
            tag("span.grow"),
            close,
        ),
        tag(".facts", facts),
        blocks,
        source(run, event.location),
        tag("details", tag("summary", "As JSON"), tag("pre", raw)),
    )


def source(run: OpenRun, location: str | None) -> Content:
    """Return a place in the user's code, with its line if that is still the one that ran."""
    if not location:
        return None
    code = code_at(location, run.info)
    place = tag(".muted.clip", PurePath(location).name, title=short_location(location))
    return tag(".source", place, tag("code", _breakable(code)) if code else None)


def _breakable(code: str) -> Content:
    return [(part, Html("<wbr>")) for part in re.split(r"(?<=[(\[])", code)]


def _fact(run: OpenRun, name: str, value: Any) -> Content:
    if name not in _REFERENCES:
        return tag(
            "code", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        )
    named = map(run.recording.by_seq.get, value[:20] if isinstance(value, list) else [value])
    return [(run.link_to(event), " ") for event in named if event]


def _timing(run: OpenRun, event: Event) -> str:
    if run.info.opened.source == "transcript":
        return ""
    start = f"at {words.duration(event.time - run.info.opened.time)}"
    end = run.recording.by_seq.get(event.end or 0) if isinstance(event, Call) else None
    return f"{start}, took {words.duration(end.time - event.time)}" if end else start
