"""A run as OpenTelemetry spans that carry its findings."""

from collections.abc import Iterator

from agtrace.adapters.otel.otlp import otlp_json
from agtrace.adapters.otel.span import Span
from agtrace.adapters.otel.writing import spans_of
from agtrace.audit.audit import audit
from agtrace.audit.configuration import load_settings
from agtrace.recording import Recording


def audited_spans(recording: Recording, content: bool) -> Iterator[Span]:
    """Return a run's spans, with the findings that `check` would give here as span events."""
    findings = audit(recording, load_settings()).findings
    return spans_of(recording, [finding.to_json() for finding in findings], content)


def otlp_chunks(recording: Recording, content: bool) -> Iterator[str]:
    """Return a run as one line of OTLP/JSON, a span at a time."""
    return otlp_json(recording.info.name, audited_spans(recording, content))
