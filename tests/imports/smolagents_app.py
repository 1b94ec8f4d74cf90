"""A smolagents manager and its clerk, traced only by their OpenInference instrumentor."""

import sys

from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from smolagents import OpenAIModel, ToolCallingAgent, tool

from agtrace.otel import SpanProcessor

provider = TracerProvider()
provider.add_span_processor(SpanProcessor())
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
SmolagentsInstrumentor().instrument(tracer_provider=provider)


@tool
def find(to: str) -> str:
    """Find a flight.

    Args:
        to: The city.
    """
    return f"SK1 to {to}"


model = OpenAIModel("gpt-4o", api_base=f"{sys.argv[1]}/v1", api_key="mock-key")
clerk = ToolCallingAgent([find], model, name="clerk", description="Books.", verbosity_level=-1)
manager = ToolCallingAgent([], model, name="manager", managed_agents=[clerk], verbosity_level=-1)
manager.run("Book a flight to Oslo.")
