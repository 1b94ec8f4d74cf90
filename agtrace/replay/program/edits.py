"""The ending of a call whose result a fork replaces."""

import json
from typing import Any

from agtrace.adapters import models
from agtrace.events import Call, Model, Return, Tool
from agtrace.values.encode import to_tree
from agtrace.values.tags import tag_of


def edited(call: Call, recorded: Return | None, value: Any) -> Return:
    if isinstance(call, Tool):
        result = _as_recorded(call.result, to_tree(value))
        return Return(of=call.seq, result=result, awaited=bool(recorded and recorded.awaited))
    headers = ((recorded and recorded.response) or {}).get("headers", [])
    streamed = any("event-stream" in text for _, text in headers)
    body = value if isinstance(value, str) else json.dumps(value)
    if isinstance(call, Model) and (result := _model_result(value)):
        body = models.api_of(call).forge(result, streamed)
    content_type = "text/event-stream" if streamed else "application/json"
    response = {"status": 200, "reason": "OK", "headers": [["content-type", content_type]]}
    return Return(of=call.seq, response=response | {"body": body, "chunks": [len(body)]})


def _model_result(value: Any) -> dict[str, Any] | None:
    """Return what the model is to say, or None where the value is a whole reply already."""
    if isinstance(value, str):
        return {"content": value}
    if isinstance(value, dict) and value.keys() & {
        "choices",
        "candidates",
        "output",
        "stop_reason",
    }:
        return None
    if isinstance(value, dict) and value and value.keys() <= {"content", "tool_calls", "usage"}:
        return value
    return {"content": json.dumps(value)}


def _as_recorded(recorded: Any, tree: Any) -> Any:
    """Keep the class of a recorded object, and the fields that the edit does not name."""
    if tag_of(recorded) in ("model", "object") and type(tree) is dict and not tag_of(tree):
        fields = {name: _as_recorded(recorded["value"].get(name), v) for name, v in tree.items()}
        return recorded | {"value": recorded["value"] | fields}
    if tag_of(recorded) in ("tuple", "set", "frozenset") and type(tree) is list:
        return recorded | {"value": tree}
    return tree
