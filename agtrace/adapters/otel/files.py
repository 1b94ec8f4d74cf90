"""The spans in OTLP JSON, in Tempo's and Jaeger's exports, and in the SDK's console output."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from agtrace.adapters.foreign import LATEST_TIME
from agtrace.adapters.models.wire import Json, as_text, dig, listed, objects
from agtrace.adapters.otel.span import NANOSECONDS, Span, SpanEvent
from agtrace.errors import AgtraceError

_ERROR_CODES = (2, "STATUS_CODE_ERROR", "ERROR")


def read_spans(documents: list[Any]) -> list[Span]:
    """Return the spans in the JSON values of one file, if there are any."""
    spans: list[Span] = []
    for item in (item for document in documents for item in objects(listed(document))):
        spans += _otlp(item["trace"] if isinstance(item.get("trace"), dict) else item)
        spans += _otlp(item["result"]) if isinstance(item.get("result"), dict) else ()
        for trace in objects(item.get("data")) or [item]:
            spans += (_jaeger(span) for span in objects(trace.get("spans")) if "spanID" in span)
        if dig(item, "context", "span_id"):
            spans.append(_console(item))
    return spans


def _otlp(export: Json) -> Iterator[Span]:
    for resource in objects(export.get("resourceSpans") or export.get("batches")):
        scopes = resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans")
        for span in (span for scope in objects(scopes) for span in objects(scope.get("spans"))):
            failed = dig(span, "status", "code") in _ERROR_CODES
            yield Span(
                _id(span.get("traceId")),
                _id(span.get("spanId")),
                _id(span["parentSpanId"]) if span.get("parentSpanId") else None,
                as_text(span.get("name")),
                _time(span.get("startTimeUnixNano", 0)),
                _time(span.get("endTimeUnixNano", 0)),
                _attributes(span.get("attributes")),
                [
                    SpanEvent(as_text(event.get("name")), _attributes(event.get("attributes")))
                    for event in objects(span.get("events"))
                ],
                as_text(dig(span, "status", "message")) if failed else None,
                bool(span.get("droppedAttributesCount") or span.get("droppedEventsCount")),
            )


def _attributes(pairs: Any) -> Json:
    return {as_text(pair.get("key")): _any_value(pair.get("value")) for pair in objects(pairs)}


def _any_value(value: Any) -> Any:
    match value:
        case {"arrayValue": array}:
            return list(map(_any_value, objects(dig(array, "values"))))
        case {"kvlistValue": pairs}:
            return _attributes(dig(pairs, "values"))
        case {"intValue": str(digits)} if digits.removeprefix("-").isdecimal() and len(digits) < 21:
            return int(digits)
        case dict():
            return next(iter(value.values()), None)
    return value


def _jaeger(span: Json) -> Span:
    tags = _tags(span.get("tags"))
    references = objects(span.get("references"))
    parents = [found for found in references if found.get("refType") == "CHILD_OF"] or references
    parent = parents[0].get("spanID") if parents else span.get("parentSpanID")
    start = _time(span.get("startTime"), 1000)
    logs = [_tags(log.get("fields")) for log in objects(span.get("logs"))]
    failed = tags.get("error") is True or tags.get("otel.status_code") in _ERROR_CODES
    return Span(
        _id(span.get("traceID")),
        _id(span["spanID"]),
        _id(parent) if parent else None,
        as_text(span.get("operationName")),
        start,
        min(start + _time(span.get("duration", 0), 1000), LATEST_TIME * NANOSECONDS),
        tags,
        [SpanEvent(as_text(log.get("event")), log) for log in logs],
        as_text(tags.get("otel.status_description")) if failed else None,
        bool(tags.get("otel.dropped_attributes_count") or tags.get("otel.dropped_events_count")),
    )


def _tags(tags: Any) -> Json:
    return {as_text(tag.get("key")): tag.get("value") for tag in objects(tags)}


def _console(span: Json) -> Span:
    failed = dig(span, "status", "status_code") in _ERROR_CODES
    return Span(
        _id(span["context"].get("trace_id")),
        _id(span["context"]["span_id"]),
        _id(span["parent_id"]) if span.get("parent_id") else None,
        as_text(span.get("name")),
        _iso_time(span.get("start_time")),
        _iso_time(span.get("end_time")),
        _object(span.get("attributes")),
        [
            SpanEvent(as_text(event.get("name")), _object(event.get("attributes")))
            for event in objects(span.get("events"))
        ],
        as_text(dig(span, "status", "description")) if failed else None,
    )


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _id(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise AgtraceError("a span has no trace id or no span id.")
    # Hexadecimal ids ignore case. Tempo's are base64, which ends in "=" and does not.
    return value if value.endswith("=") else value.lower().removeprefix("0x")


def _time(value: Any, unit: int = 1) -> int:
    """Return a time in nanoseconds. JSON may spell one as a number or as text."""
    try:
        time = Decimal(str(value)) * unit
        if 0 <= time <= LATEST_TIME * NANOSECONDS:
            return int(time)
    except ArithmeticError:
        pass
    raise AgtraceError(f"a span has the time {as_text(value)[:40] or 'null'}, which is no time.")


def _iso_time(value: Any) -> int:
    try:
        return _time(round(datetime.fromisoformat(value).timestamp() * 10**6), 1000)
    except (TypeError, ValueError, OverflowError):
        return _time(value)
