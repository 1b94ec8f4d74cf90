"""A run as spans in the GenAI conventions."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from agtrace.adapters.models.wire import Json, as_text, dig, objects, tokens
from agtrace.adapters.otel.runs import GOAL
from agtrace.adapters.otel.span import NANOSECONDS, NEVER_ENDED, Span, SpanEvent, present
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

_ROOT = 0
_NOTED = (Access, Handoff, Receive, Decide, Claim, Resolve, Gap)
_FINDING = ("id", "kind", "severity", "agents", "location")
_FINDING_CONTENT = ("subject", "message")


def spans_of(recording: Recording, findings: Iterable[Json], content: bool) -> Iterator[Span]:
    """Yield a span for the run and for each agent, tool and model call in it, parents first.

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
        attributes = present({f"agtrace.finding.{key}": finding[key] for key in shown})
        span.events.append(SpanEvent("agtrace.finding", attributes, span.end))
    # Each request holds the whole conversation so far, so content is added as a span leaves.
    said: dict[int, str] = {}
    for seq, span in spans.items():
        values = _content(recording.by_seq[seq], said) if content and seq != _ROOT else {}
        yield replace(span, attributes=span.attributes | present(values))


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
        _nanoseconds(info.opened.time), _nanoseconds(end), present(attributes),
        error={"error": "", "crashed": NEVER_ENDED}.get(info.status),
    )  # fmt: skip


def _call_span(call: Agent | Tool | Model, outer: Span, end: int, content: bool) -> Span:
    attributes: Json = {"gen_ai.agent.name": call.agent, "agtrace.seq": call.seq}
    if isinstance(call, Agent):
        operation, name = "invoke_agent", call.agent
    elif isinstance(call, Tool):
        operation, name = "execute_tool", call.name
        attributes["gen_ai.tool.name"] = name
    else:
        operation, name = "chat", call.name
        attributes |= _model_attributes(call)
    attributes["gen_ai.operation.name"] = operation
    start = _nanoseconds(call.time)
    return Span(
        outer.trace, _hex(f"{outer.trace}{call.seq}", 16), outer.id, f"{operation} {name}",
        start, max(start, end), present(attributes), error=_error(call, content),
    )  # fmt: skip


def _content(call: Event, said: dict[int, str]) -> Json:
    """Return a call's values as attributes. `said` has the text of each message so far, by id."""
    if isinstance(call, Agent):
        return {"input.value": _json(call.arguments), "output.value": _json(call.result)}
    if isinstance(call, Tool):
        return {
            "gen_ai.tool.call.arguments": _json(call.arguments),
            "gen_ai.tool.call.result": _json(call.result),
        }
    assert isinstance(call, Model)
    attributes = {}
    if call.messages is not None:
        texts = [
            said.get(id(message)) or said.setdefault(id(message), _encode(_message(message)))
            for message in call.messages
        ]
        attributes["gen_ai.input.messages"] = f"[{','.join(texts)}]"
    if isinstance(call.result, dict):
        reply = call.result | {"role": "assistant"}
        attributes["gen_ai.output.messages"] = _encode([_message(reply) | _finish_reason(reply)])
    return attributes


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
    return present({"role": message.get("role"), "name": name, "parts": list(map(present, parts))})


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
    return SpanEvent(f"agtrace.{event.kind}", present(attributes), _nanoseconds(event.time))


def _json(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else _encode(value)


def _encode(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _hex(seed: str, digits: int) -> str:
    return hashlib.sha256(seed.encode()).hexdigest()[:digits]


def _nanoseconds(time: float) -> int:
    return round(time * NANOSECONDS)
