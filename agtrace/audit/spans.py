"""A run as OpenTelemetry spans that carry its findings."""

from agtrace.adapters.models.wire import as_text
from agtrace.adapters.otel.span import Span
from agtrace.adapters.otel.writing import otlp_document, spans_of
from agtrace.audit.audit import audit
from agtrace.audit.configuration import load_settings
from agtrace.recording import Recording


def audited_spans(recording: Recording, content: bool) -> list[Span]:
    """Return a run's spans, with the findings that `check` would give here as span events."""
    findings = audit(recording, load_settings()).findings
    return spans_of(recording, [finding.to_json() for finding in findings], content)


def otlp_text(recording: Recording, content: bool) -> str:
    """Return a run as one line of OTLP/JSON."""
    return as_text(otlp_document(audited_spans(recording, content))) + "\n"
