"""A span processor that stores each trace with agent activity as a run."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk import trace as sdk
from opentelemetry.trace import StatusCode

from agtrace.adapters.foreign import ForeignRun
from agtrace.adapters.otel.runs import trace_run
from agtrace.adapters.otel.span import NEVER_ENDED, SCOPE, Span, SpanEvent
from agtrace.otel.aside import aside
from agtrace.tracer import launch
from agtrace.tracer.folder import Folder
from agtrace.tracer.journal import Journal
from agtrace.tracer.scribe import Scribe
from agtrace.tracer.secrets.masking import Masker


@dataclass
class _Trace:
    """The spans of one trace in this process."""

    running: dict[int, sdk.ReadableSpan] = field(default_factory=dict)
    ended: list[sdk.ReadableSpan] = field(default_factory=list)


class SpanProcessor(sdk.SpanProcessor):
    """Stores a trace when its last open span ends. Add it with `provider.add_span_processor`.

    Args:
        name: What to list the runs as. By default, the name of each one's first agent.
    """

    def __init__(self, name: str | None = None) -> None:
        self._name = name
        self._folder = Folder.default()
        self._masker = Masker(self._folder.key)
        self._start_afresh()
        os.register_at_fork(after_in_child=self._after_fork)

    def on_start(self, span: sdk.Span, parent_context: Context | None = None) -> None:
        scope = span.instrumentation_scope
        if launch.is_disabled() or (scope and scope.name == SCOPE):  # those are of a stored run
            return
        with self._lock:
            trace = self._traces.setdefault(span.context.trace_id, _Trace())
            trace.running[span.context.span_id] = span

    def on_end(self, span: sdk.ReadableSpan) -> None:
        with self._lock:
            trace = self._traces.get(span.context.trace_id)
            if trace is None or trace.running.pop(span.context.span_id, None) is None:
                return
            trace.ended.append(span)
            if trace.running:
                return
            del self._traces[span.context.trace_id]
        self._store(trace)

    def shutdown(self) -> None:
        """Store the traces that are still open, as runs that were cut off."""
        with self._lock:
            traces = list(self._traces.values())
            self._traces.clear()
        for trace in traces:
            self._store(trace)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True  # a trace that has ended is in the journal already

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._traces: dict[int, _Trace] = {}
        self._journal = Journal(self._folder, launch.new_id())

    def _after_fork(self) -> None:
        self._journal.close()
        self._start_afresh()

    def _store(self, trace: _Trace) -> None:
        with aside("could not store a trace"):
            spans = [*trace.ended, *trace.running.values()]
            last = max(span.end_time or span.start_time or 0 for span in spans)
            translated = [_translate(span, last) for span in spans]
            if run := trace_run(translated, self._name):
                self._append(run)

    def _append(self, run: ForeignRun) -> None:
        lines = bytearray()
        with self._lock:
            scribe = Scribe(run[0].run, self._masker, lines.extend)
            for record in run:
                scribe.write(record)
            self._journal.append(bytes(lines))


def _translate(span: sdk.ReadableSpan, last: int) -> Span:
    failed = span.status.status_code is StatusCode.ERROR
    error = (span.status.description or "") if failed else None
    return Span(
        f"{span.context.trace_id:032x}",
        f"{span.context.span_id:016x}",
        f"{span.parent.span_id:016x}" if span.parent else None,
        span.name,
        span.start_time or 0,
        span.end_time or last,
        _plain(span.attributes or {}),
        [SpanEvent(event.name, _plain(event.attributes or {})) for event in span.events],
        error if span.end_time else NEVER_ENDED,
        bool(span.dropped_attributes or span.dropped_events),
    )


def _plain(value: Any) -> Any:
    """Return attributes as the JSON data that a file would hold."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value
