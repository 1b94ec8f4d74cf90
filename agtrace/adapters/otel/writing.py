"""A run as spans in the GenAI conventions, and spans as OTLP JSON."""

import hashlib
from collections.abc import Iterable
from typing import Any

from agtrace.adapters.models.wire import Json, as_text, dig, objects, tokens
from agtrace.adapters.otel.runs import GOAL
from agtrace.adapters.otel.span import NANOSECONDS, NEVER_ENDED, Span, SpanEvent
from agtrace.events import (
    Access,
    Agent,
    Call,
    Claim,
    Decide,
    Event,
    Gap,
    Handoff,
    Model,
    Receive,
    Resolve,
    Tool,
)
from agtrace.recording import Recording
from agtrace.summary import summarise

SCOPE = "agtrace"
_ROOT = 0
_NOTED = (Access, Handoff, Receive, Decide, Claim, Resolve, Gap)
_FINDING = ("id", "kind", "severity", "agents", "location")
_FINDING_CONTENT = ("subject", "message")
_INTERNAL, _CLIENT, _ERROR = 1, 3, 2


def spans_of(recording: Recording, findings: Iterable[Json], content: bool) -> list[Span]:
    """Return a span for the run and for each agent, tool and model call in it, parents first.

    Other events and findings are span events. Without `content`, no value of the program is used.
    """
    spans = {_ROOT: _run_span(recording, content)}
    holders: dict[int, Span] = {}
    for event in recording.events:
        inside = (
            (event.within, event.parent) if isinstance(event, Agent) else (event.call, event.act)
        )
        outer = next((spans[seq] for seq in inside if seq and seq in spans), spans[_ROOT])
        if isinstance(event, Agent | Tool | Model):
            ending = recording.by_seq.get(event.end or _ROOT)
            end = _nanoseconds(ending.time) if ending else spans[_ROOT].end
            outer = spans[event.seq] = _call_span(event, outer, end, content)
        elif isinstance(event, _NOTED):
            outer.events.append(_note(event, content))
        holders[event.seq] = outer
    shown = _FINDING + _FINDING_CONTENT * content
    for finding in findings:
        span = holders.get(max(finding["events"], default=_ROOT), spans[_ROOT])
        attributes = _present({f"agtrace.finding.{key}": finding[key] for key in shown})
        span.events.append(SpanEvent("agtrace.finding", attributes, span.end))
    return list(spans.values())


def is_request(span: Span) -> bool:
    return "gen_ai.request.model" in span.attributes


def otlp_document(spans: list[Span]) -> Json:
    """Return the spans of one run as an OTLP/JSON export request."""
    resource = {"attributes": _pairs({"service.name": spans[0].attributes["gen_ai.workflow.name"]})}
    scope = {"scope": {"name": SCOPE}, "spans": list(map(_otlp_span, spans))}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


def _run_span(recording: Recording, content: bool) -> Span:
    info = recording.info
    times = [info.opened.time, *(event.time for event in recording.events)]
    end = max(*times, info.closed.time if info.closed else 0.0)
    attributes = {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.workflow.name": info.name,
        "agtrace.run": info.id,
        GOAL: _json(info.opened.goal) if content else None,
    }
    trace = _hex(info.id, 32)
    return Span(
        trace, _hex(trace, 16), None, f"invoke_workflow {info.name}",
        _nanoseconds(info.opened.time), _nanoseconds(end), _present(attributes),
        error={"error": "", "crashed": NEVER_ENDED}.get(info.status),
    )  # fmt: skip


def _call_span(call: Agent | Tool | Model, outer: Span, end: int, content: bool) -> Span:
    attributes: Json = {"gen_ai.agent.name": call.agent, "agtrace.seq": call.seq}
    if isinstance(call, Agent):
        operation, name = "invoke_agent", call.agent
        values = {"input.value": call.arguments, "output.value": call.result}
    elif isinstance(call, Tool):
        operation, name = "execute_tool", call.name
        attributes["gen_ai.tool.name"] = name
        values = {
            "gen_ai.tool.call.arguments": call.arguments,
            "gen_ai.tool.call.result": call.result,
        }
    else:
        operation, name = "chat", call.name
        attributes |= _model_attributes(call)
        said = [call.result | {"role": "assistant"}] if isinstance(call.result, dict) else None
        values = {
            "gen_ai.input.messages": call.messages and list(map(_message, call.messages)),
            "gen_ai.output.messages": said and [_message(said[0]) | _finish_reason(said[0])],
        }
    attributes["gen_ai.operation.name"] = operation
    if content:
        attributes |= {key: _json(value) for key, value in values.items()}
    start = _nanoseconds(call.time)
    return Span(
        outer.trace, _hex(f"{outer.trace}{call.seq}", 16), outer.id, f"{operation} {name}",
        start, max(start, end), _present(attributes), error=_error(call, content),
    )  # fmt: skip


def _model_attributes(call: Model) -> Json:
    counts = {
        "input": "input_tokens",
        "output": "output_tokens",
        "cache_read": "cache_read.input_tokens",
        "cache_write": "cache_creation.input_tokens",
    }
    usage = dig(call.result, "usage")
    known = [key for key in counts if dig(usage, key) is not None]
    attributes: Json = {f"gen_ai.usage.{counts[key]}": tokens(usage, key) for key in known}
    # The conventions mean by the provider the API that was spoken, whoever serves it.
    provider = call.api and call.api.partition("_")[0].replace("gemini", "gcp.gen_ai")
    return attributes | {"gen_ai.request.model": call.name, "gen_ai.provider.name": provider}


def _message(message: Json) -> Json:
    text = message.get("content")
    parts = [{"type": "text", "content": text}] if text else []
    if message.get("role") == "tool":
        parts = [
            {"type": "tool_call_response", "id": message.get("tool_call_id"), "response": text}
        ]
    parts += [{"type": "tool_call", **call} for call in objects(message.get("tool_calls"))]
    name = message.get("name") if message.get("role") != "tool" else None
    return _present(
        {"role": message.get("role"), "name": name, "parts": list(map(_present, parts))}
    )


def _finish_reason(said: Json) -> Json:
    return {"finish_reason": "tool_call" if said.get("tool_calls") else "stop"}


def _error(call: Call, content: bool) -> str | None:
    if call.outcome in ("ok", "partial", "cancelled"):
        return None
    return NEVER_ENDED if call.outcome is None else as_text(call.error) if content else ""


def _note(event: Event, content: bool) -> SpanEvent:
    attributes = {
        "agtrace.seq": event.seq,
        "agtrace.to": event.to if isinstance(event, Handoff) else None,
        # A nested key may be a value of the program, such as a customer's address.
        "agtrace.key": str(event.path[0]) if isinstance(event, Access) and event.path else None,
        "agtrace.summary": summarise(event) if content else None,
    }
    return SpanEvent(f"agtrace.{event.kind}", _present(attributes), _nanoseconds(event.time))


def _otlp_span(span: Span) -> Json:
    events = [
        {"timeUnixNano": str(time), "name": name, "attributes": _pairs(attributes)}
        for name, attributes, time in span.events
    ]
    return _present({
        "traceId": span.trace,
        "spanId": span.id,
        "parentSpanId": span.parent,
        "name": span.name,
        "kind": _CLIENT if is_request(span) else _INTERNAL,
        "startTimeUnixNano": str(span.start),
        "endTimeUnixNano": str(span.end),
        "attributes": _pairs(span.attributes),
        "events": events,
        "status": {} if span.error is None else {"code": _ERROR, "message": span.error},
    })  # fmt: skip


def _pairs(attributes: Json) -> list[Json]:
    return [{"key": key, "value": _any_value(value)} for key, value in attributes.items()]


def _any_value(value: str | int | list[str]) -> Json:
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_any_value, value))}}
    return {"stringValue": value} if isinstance(value, str) else {"intValue": str(value)}


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _json(value: Any) -> str | None:
    return None if value is None else as_text(value)


def _hex(seed: str, digits: int) -> str:
    return hashlib.sha256(seed.encode()).hexdigest()[:digits]


def _nanoseconds(time: float) -> int:
    return round(time * NANOSECONDS)
