"""Joins a run to that of another service, by the W3C trace context of a message or a request."""

import re
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agtrace.events import Joined, offset_of
from agtrace.tracer import faults, launch, lifecycle, process
from agtrace.tracer.run import Run, lock
from agtrace.tracer.scope import Scope, current
from agtrace.tracer.strands import current_unit

HEADERS = ("traceparent", "tracestate")

_VENDOR = "agtrace"
_ID_BITS = 64
# Ours has a trace id of 64 bits, and an event's number as its span id.
_IN_TEXT = re.compile(r"00-0{16}[0-9a-f]{16}-00[01][0-9a-f]{13}-0[01]")

caller: ContextVar[Joined | None] = ContextVar("agtrace caller", default=None)
"""The run and the request that are being served, which any run opened meanwhile joins."""

_serving: weakref.WeakKeyDictionary[Any, tuple[Scope, Any]] = weakref.WeakKeyDictionary()
"""For a thread or task, the part that it opened for its latest message, and what ends that."""


def trace_of(run: Run) -> str:
    return run.joined.trace if run.joined else run.public_id


def context_for(run: Run, seq: int, present: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return the headers that name an event. The program's own `traceparent` is left as it is."""
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    seq += offset_of(run.public_id) if run.joined else 0
    span = trace.SpanContext(int(trace_of(run), 16), seq, False, trace.TraceFlags(1))
    headers: dict[str, str] = {}
    context = trace.set_span_in_context(trace.NonRecordingSpan(span))
    TraceContextTextMapPropagator().inject(headers, context)
    if not present or not present.get("traceparent"):
        return headers
    theirs = trace.TraceState.from_header([present.get("tracestate") or ""])
    theirs = theirs.delete(_VENDOR) if _VENDOR in theirs else theirs
    return {"tracestate": theirs.add(_VENDOR, headers["traceparent"]).to_header()}


def sender_of(headers: Mapping[str, str | None]) -> Joined | None:
    """Return the run and the event that headers name, if those are agtrace's."""
    ours = {name.lower(): value for name, value in headers.items() if name.lower() in HEADERS}
    if not any(_IN_TEXT.search(value or "") for value in ours.values()):
        return None
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    def span_in(carrier: Mapping[str, str | None]) -> trace.SpanContext:
        context = TraceContextTextMapPropagator().extract(carrier)
        return trace.get_current_span(context).get_span_context()

    span = span_in(ours)
    if not span.is_valid or span.trace_id >> _ID_BITS:
        span = span_in({"traceparent": span.trace_state.get(_VENDOR)})
    if not span.is_valid or span.trace_id >> _ID_BITS:
        return None
    return Joined(trace=f"{span.trace_id:016x}", request=span.span_id)


def trace_in(value: Any) -> str | None:
    """Return the run that a message names, in any of the forms that `receive` takes."""
    if type(value) in (bytes, bytearray):
        value = value.decode("latin-1")
    elif type(value) is dict:
        value = value.get("traceparent")
    found = _IN_TEXT.search(value) if type(value) is str else None
    sender = sender_of({"traceparent": found[0]}) if found else None
    return sender.trace if sender else None


def join(run: Run, trace: str, request: int | None = None) -> None:
    """Make a run a part of another, unless it is a part already."""
    with lock:
        if run.joined is None and trace != run.public_id:
            run.joined = Joined(run=run.id, trace=trace, request=request)
            run.write(run.joined)


def join_sender(run: Run, trace: str, sender: str | None) -> None:
    """Join the run that a message came from."""
    # Where two have written to each other at once, only one may join the other.
    crossed = sender in run.addressed and run.public_id < trace
    if not crossed and not run.opened.test:  # a test is judged alone, whatever its fixtures hold
        join(run, trace)


def scope_for_trace(scope: Scope, trace: str) -> Scope:
    """Return where a worker that has no `trace` records its work on a message of this run."""
    unit, run = current_unit(), scope.run
    if not run.joined or run.joined.request or run.replaying or trace == trace_of(run):
        return scope
    if not run.opened.implicit and run.opened.command:  # the program's own `trace`
        return scope
    part, end = _serving.get(unit, (None, None))
    if part is None or trace_of(part.run) != trace:
        scope.look()
        if end:
            end()
        part = _open_part(Joined(trace=trace))
        process.start().wake(part.run)
        _serving[unit] = part, weakref.finalize(unit, lifecycle.close, part)
    return part


@contextmanager
def serving(headers: Mapping[str, str | None]) -> Iterator[None]:
    """Record the handling of a request as a part of the run that sent it, if one did."""
    part = None
    try:
        if caller.get() is None and (sender := sender_of(headers)):
            part = _open_part(sender)
    except Exception as error:
        faults.warn(faults.describe(error))
    if part is None:
        yield
        return
    tokens = caller.set(part.run.joined), current.set(part)
    failure = None
    try:
        yield
    except BaseException as error:
        failure = error
        raise
    finally:
        caller.reset(tokens[0])
        current.reset(tokens[1])
        lifecycle.close(part, error=failure)


def _open_part(sender: Joined) -> Scope:
    this = process.start()
    opened = launch.opening(launch.program_name(), this.masker)
    opened.command, opened.test = (), None  # starting the server again would not repeat it
    run = this.open_dormant(opened)
    join(run, sender.trace, sender.request)
    return Scope(run, run.first_strand)
