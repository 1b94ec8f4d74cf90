"""Each tracer with its default settings, set up as its documentation says."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

ToJson = Callable[[Any], str]

_KEPT: list[object] = []


class Tracer(NamedTuple):
    trace: Callable[[Any, ToJson], Any]
    """Decorates a function."""
    session: Callable[[], AbstractContextManager[Any]] = nullcontext
    flush: Callable[[], object] = lambda: None
    """Waits for background threads, whose queues would otherwise overflow and drop calls."""
    store: Callable[[int], None] = lambda calls: None
    """Does the rest of what it takes to store the last session, which had so many calls."""


def span(sink: str) -> Tracer:
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult

    class NullExporter(SpanExporter):
        def export(self, spans: Any) -> SpanExportResult:
            return SpanExportResult.SUCCESS

    return _opentelemetry(SimpleSpanProcessor(NullExporter()))


def otlp(sink: str) -> Tracer:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    return _opentelemetry(BatchSpanProcessor(OTLPSpanExporter(endpoint=f"{sink}/v1/traces")))


def _opentelemetry(processor: Any) -> Tracer:
    from opentelemetry.sdk.trace import TracerProvider

    provider = TracerProvider()
    provider.add_span_processor(processor)
    tracer = provider.get_tracer("benchmark")

    def trace(function: Any, to_json: ToJson) -> Any:
        def traced(request: Any) -> Any:
            with tracer.start_as_current_span("work") as span:
                span.set_attribute("input.value", to_json(request))
                result = function(request)
                span.set_attribute("output.value", to_json(result))
                return result

        async def awaited(request: Any) -> Any:
            with tracer.start_as_current_span("work") as span:
                span.set_attribute("input.value", to_json(request))
                result = await function(request)
                span.set_attribute("output.value", to_json(result))
                return result

        return awaited if inspect.iscoroutinefunction(function) else traced

    return Tracer(trace, flush=provider.force_flush)


def reeltime(sink: str) -> Tracer:
    import reeltime

    return Tracer(lambda function, _: reeltime.tool(function), reeltime.session)


def langfuse(sink: str) -> Tracer:
    from langfuse import Langfuse, observe

    client = Langfuse(public_key="pk-benchmark", secret_key="sk-benchmark", base_url=sink)
    return Tracer(lambda function, _: observe(function), flush=client.flush)


def langsmith(sink: str) -> Tracer:
    from langsmith import Client, traceable, tracing_context

    client = Client(api_url=sink, api_key="benchmark")
    # Its sending thread stops, and `flush` hangs, once it counts too few references to the client.
    _KEPT.extend([client] * 64)
    return Tracer(
        lambda function, _: traceable(client=client)(function),
        lambda: tracing_context(enabled=True, client=client),
        client.flush,
    )


def agent(sink: str) -> Tracer:
    import agtrace

    return Tracer(lambda function, _: agtrace.agent(function), agtrace.trace, store=_fold)


def tool(sink: str) -> Tracer:
    import agtrace

    return Tracer(lambda function, _: agtrace.tool(function), agtrace.trace, store=_fold)


def _fold(calls: int) -> None:
    from agtrace.store import Store

    assert Store().find("last").events == 2 * calls, "some calls were not recorded"
