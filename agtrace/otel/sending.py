"""Sends each run that this process records to the user's tracer provider, as it ends."""

import atexit
import os
from weakref import WeakKeyDictionary

import msgspec
from opentelemetry import trace

from agtrace.adapters.otel.span import SCOPE, Span, is_request
from agtrace.audit.spans import audited_spans
from agtrace.errors import AgtraceError
from agtrace.events import FORMAT, Opened
from agtrace.otel.aside import aside
from agtrace.recording import read_recording
from agtrace.tracer import lifecycle
from agtrace.tracer.run import Run, on_line

LARGEST_RUN = 64 << 20
"""A run is held in memory until it ends. One with more bytes than this is stored but not sent."""


class _Sender:
    """Keeps the masked lines of open runs, so that no secret can reach a span."""

    def __init__(self) -> None:
        self.tracer: trace.Tracer | None = None
        self.content = False
        self._lines: WeakKeyDictionary[Run, bytearray] = WeakKeyDictionary()

    def install(self) -> None:
        on_line.append(self._keep)
        lifecycle.on_close.append(self._send)
        os.register_at_fork(after_in_child=self._lines.clear)
        # Registered after the provider's own shutdown, this runs before it.
        atexit.register(self._send_open_runs)

    def _keep(self, run: Run, line: bytes) -> None:
        if (
            not run.replaying
            and len(lines := self._lines.setdefault(run, bytearray())) <= LARGEST_RUN
        ):
            lines += line

    def _send_open_runs(self) -> None:
        for run in list(self._lines):
            if run.awake and not run.closed:
                self._send(run)

    def _send(self, run: Run) -> None:
        lines = self._lines.pop(run, None)
        if lines is None or self.tracer is None:
            return
        with aside(f"could not send run {run.id} as spans"):
            if len(lines) > LARGEST_RUN:
                raise AgtraceError(f"it is larger than {LARGEST_RUN >> 20} MB")
            # The run of a whole command was opened elsewhere. A later `Opened` replaces this one.
            opened = Opened(run=run.id, format=FORMAT, name=run.opened.name, time=run.opened.time)
            whole = b"\n".join([msgspec.json.encode(opened), lines.rstrip()]).decode()
            recording = read_recording(whole.split("\n"), status="running")
            _emit(self.tracer, list(audited_spans(recording, self.content)))


_sender = _Sender()


def send_spans(provider: trace.TracerProvider | None = None, *, content: bool = False) -> None:
    """From now on, also give each run to OpenTelemetry, with its findings as span events.

    Args:
        provider: By default, the global tracer provider. Set that up first.
        content: Whether to include messages, arguments and results. Secrets in them are masked.
    """
    if _sender.tracer is None:
        _sender.install()
    _sender.tracer, _sender.content = trace.get_tracer(SCOPE, tracer_provider=provider), content


def _emit(tracer: trace.Tracer, spans: list[Span]) -> None:
    """Replay spans with their own times, under whichever span is current."""
    started: dict[str | None, trace.Span] = {None: trace.get_current_span()}
    for span in spans:
        started[span.id] = live = tracer.start_span(
            span.name,
            trace.set_span_in_context(started[span.parent]),
            trace.SpanKind.CLIENT if is_request(span) else trace.SpanKind.INTERNAL,
            span.attributes,
            start_time=span.start,
        )
        for event in span.events:
            live.add_event(*event)
        if span.error is not None:
            live.set_status(trace.StatusCode.ERROR, span.error or None)
    for span in reversed(spans):
        started[span.id].end(span.end)
