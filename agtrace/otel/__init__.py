"""OpenTelemetry in a running program: its spans as runs, and runs as its spans.

Needs the OpenTelemetry SDK: `pip install agtrace[otel]`.
"""

from agtrace.otel.processor import SpanProcessor
from agtrace.otel.sending import send_spans

__all__ = ["SpanProcessor", "send_spans"]
