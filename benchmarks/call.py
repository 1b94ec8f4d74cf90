"""The cost of one traced call, beside an OpenTelemetry SDK span that stores nothing.

Usage: python benchmarks/call.py

Each call gets a fresh nested payload and returns another. The span carries both as JSON, and goes
to an exporter that drops it. agtrace runs with its defaults: masked, and written to its journal.
"""

import gc
import json
import os
import random
import statistics
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult
from pydantic import BaseModel

import agtrace
from agtrace.store import Store

CALLS = 2000
ROUNDS = 9
SENTENCE = "the report shows that revenue grew in every region while costs stayed flat"
WORDS = SENTENCE.split()

chance = random.Random(0)


class Item(BaseModel):
    id: int
    text: str
    score: float
    tags: list[str]
    owner: str | None


class Payload(BaseModel):
    task: str
    items: list[Item]


class NullExporter(SpanExporter):
    def export(self, spans: Any) -> SpanExportResult:
        return SpanExportResult.SUCCESS


def payload(size: int) -> dict[str, Any]:
    made: dict[str, Any] = {"task": f"task {chance.getrandbits(40):x}", "items": []}
    for _ in range(round(size / 152)):
        text, tags = " ".join(chance.choices(WORDS, k=11)), chance.choices(WORDS, k=2)
        item = {"id": chance.getrandbits(24), "text": text, "score": round(chance.random(), 4)}
        made["items"].append(item | {"tags": tags, "owner": chance.choice([None, "writer"])})
    return made


def with_secret(size: int) -> dict[str, Any]:
    return payload(size) | {"api_key": "sk-" + "benchmark0123456789abcdef"}


KINDS: dict[str, tuple[Callable[[int], Any], Callable[[Any], str]]] = {
    "plain": (payload, json.dumps),
    "with a secret": (with_secret, json.dumps),
    "Pydantic": (lambda size: Payload(**payload(size)), Payload.model_dump_json),
}


def contenders(answers: list[Any], to_json: Callable[[Any], str]) -> dict[str, Any]:
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(NullExporter()))
    tracer = provider.get_tracer("benchmark")

    def work(request: Any) -> Any:
        return answers.pop()

    def in_span(request: Any) -> Any:
        with tracer.start_as_current_span("work") as span:
            span.set_attribute("input.value", to_json(request))
            result = work(request)
            span.set_attribute("output.value", to_json(result))
            return result

    return {"span": in_span, "agent": agtrace.agent(work), "tool": agtrace.tool(work)}


def measure(size: int, kind: str) -> dict[str, float]:
    """Return each contender's median CPU microseconds a call. They take turns, round by round."""
    make, to_json = KINDS[kind]
    answers: list[Any] = []
    functions = contenders(answers, to_json)
    timings: dict[str, list[float]] = {name: [] for name in functions}
    clock = time.process_time  # bound before the run begins, or it would be recorded
    for _ in range(ROUNDS):
        for name, function in functions.items():
            requests = [make(size) for _ in range(CALLS)]
            kept = answers[:] = [make(size) for _ in range(CALLS)]
            gc.collect()
            with agtrace.trace(name):
                start = clock()
                for request in requests:
                    function(request)
                timings[name].append((clock() - start) / CALLS * 1e6)
            del kept
    return {name: statistics.median(own) for name, own in timings.items()}


def main() -> None:
    with TemporaryDirectory() as folder:
        os.environ["AGTRACE_DIR"] = folder
        print(f"{'payload':<24}{'span':>8}{'@agent':>16}{'@tool':>16}   (CPU microseconds, ratio)")
        for kind in KINDS:
            for size in (200, 4000):
                cost = measure(size, kind)
                ours = (
                    f"{cost[n]:8.1f} ({cost[n] / cost['span']:.2f}) " for n in ("agent", "tool")
                )
                print(f"{f'{size} B, {kind}':<24}{cost['span']:8.1f} {''.join(ours)}", flush=True)
        recorded = Store().query("SELECT count(*) FROM calls WHERE result IS NOT NULL")[1][0][0]
        assert recorded == len(KINDS) * 2 * 2 * ROUNDS * CALLS, "some calls were not recorded"


if __name__ == "__main__":
    main()
