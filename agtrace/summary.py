"""One line of words for an event or a value, shared by the timeline, findings and replay."""

import json
import os
from itertools import islice
from typing import Any

from agtrace import events as e
from agtrace.values.tags import plain

_SHOWN_ITEMS = 40
_to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def preview(value: Any, width: int = 100) -> str:
    """Return a value as JSON on one line, cut to a width."""
    text = _to_json(plain(_beginning(value, width, 6)))
    return text if len(text) <= width else text[: width - 1] + "…"


def glimpse(value: Any) -> Any:
    """Return as much of a value as a preview shows, as plain JSON data."""
    return json.loads(json.dumps(plain(_beginning(value, 100, 6)), default=str))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def short_location(location: str | None) -> str | None:
    """Return `file:line` relative to the current folder, where it lies inside it."""
    return location and location.removeprefix(os.getcwd().rstrip(os.sep) + os.sep)


def summarise(event: e.Event, ended: bool = True) -> str:
    """Return what an event says, without its kind or agent. `ended` adds a call's result."""
    match event:
        case e.Agent():
            return f"{event.agent}({_arguments(event.arguments)})"
        case e.Tool():
            return f"{event.name}({_arguments(event.arguments)}){_ending(event) * ended}"
        case e.Model():
            last = event.messages[-1].get("content") if event.messages else None
            said = event.result if not isinstance(event.result, dict) else _said(event.result)
            return f"{event.name} {preview(last, 60)}{_ending(event, said) * ended}"
        case e.Http():
            return f"{event.name} {event.url}"
        case e.Command():
            words = "" if event.arguments is None else f" {preview(event.arguments)}"
            return event.name + words
        case e.Carry():
            return f"{event.id} {'from' if event.taken else 'onto'} {event.external.place}"
        case e.Return():
            shown = event.error if event.outcome == "error" else event.result
            outcome = "" if event.outcome == "ok" else f" ({event.outcome})"
            return f"of #{event.of}{outcome}" + ("" if shown is None else f" {preview(shown)}")
        case e.Read() if event.missing:
            return f"{event.key} (missing)"
        case e.Read():
            value = f" = {preview(event.value)}" if event.path else " (all of it)"
            return (
                (event.key or "the payload")
                + value
                + (f" from #{event.version}" if event.version else "")
            )
        case e.Write() if event.via == "opaque":
            return f"{event.key} changed by {event.value}"
        case e.Write():
            value = " deleted" if event.deleted else f" = {preview(event.value)}"
            return event.key + value + (f" replaces #{event.replaces}" if event.replaces else "")
        case e.Access():
            return f"{event.key} = {preview(event.value)}"
        case e.State():
            return f"{event.state} = {preview(event.value)}"
        case e.Handoff():
            carried = "" if event.payload is None else f" {preview(event.payload)}"
            return f"to {event.to} by {event.via}{carried}"
        case e.Receive():
            return f"from {event.sender or 'outside'} {preview(event.payload)}"
        case e.Claim() | e.Resolve():
            return f"{event.subject} = {preview(event.value)}"
        case e.Decide():
            reason = f" because {preview(event.reason)}" if event.reason else ""
            return preview(event.choice) + reason
        case e.Draw():
            return f"{event.name} = {preview(event.value)}"
        case e.Gap():
            return event.reason
    return " ".join(preview(getattr(event, name)) for name in event.VALUES)


def _arguments(arguments: Any) -> str:
    arguments = plain(_beginning(arguments, 60, 6))
    if not isinstance(arguments, dict):
        return "" if arguments is None else preview(arguments, 60)
    return ", ".join(f"{name}={preview(value, 60)}" for name, value in arguments.items())


def _said(reply: dict[str, Any]) -> Any:
    return reply.get("content") or [call.get("name") for call in reply.get("tool_calls") or ()]


def _ending(call: e.Call, result: Any = None) -> str:
    if call.outcome == "error":
        return f" raised {preview(call.error, 80)}"
    if call.outcome in (None, "cancelled"):
        return f" ({call.outcome or 'never ended'})"
    return f" -> {preview(call.result if result is None else result, 80)}"


def _beginning(value: Any, width: int, depth: int) -> Any:
    """Return no more of a value than a preview can show, so that its size does not matter."""
    if isinstance(value, str):
        return value[:width]
    if not isinstance(value, (list, tuple, dict)):
        return value
    if not depth:
        return "…"
    if isinstance(value, dict):
        pairs = islice(value.items(), max(width // 4, _SHOWN_ITEMS))
        return {key: _beginning(item, width, depth - 1) for key, item in pairs}
    return [_beginning(item, width, depth - 1) for item in value[: max(width // 2, 2)]]
