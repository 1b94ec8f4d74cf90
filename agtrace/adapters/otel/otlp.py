"""Spans as OTLP JSON."""

from collections.abc import Iterable, Iterator

import orjson

from agtrace.adapters.models.wire import Json
from agtrace.adapters.otel.span import SCOPE, Span, is_request, present

_INTERNAL, _CLIENT, _ERROR = 1, 3, 2


def otlp_json(service: str, spans: Iterable[Span]) -> Iterator[str]:
    """Yield the text of one export request, a span at a time."""
    resource = {"attributes": _pairs({"service.name": service})}
    scope = {"scope": {"name": SCOPE}, "spans": []}
    request = {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}
    before, _, after = orjson.dumps(request).decode().rpartition("[]")
    yield f"{before}["
    for number, span in enumerate(spans):
        yield "," if number else ""
        yield orjson.dumps(_otlp_span(span)).decode()
    yield f"]{after}\n"


def _otlp_span(span: Span) -> Json:
    events = [
        {"timeUnixNano": str(time), "name": name, "attributes": _pairs(attributes)}
        for name, attributes, time in span.events
    ]
    return present({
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
