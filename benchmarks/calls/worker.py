"""Times one tracer in a process of its own, so that no tracer's hooks weigh on another.

Reads a case a line, and answers each with the CPU microseconds of one call, on all threads.
"""

import asyncio
import gc
import json
import signal
import sys
from time import process_time
from typing import Any

from calls import tracers
from calls.payloads import SHAPES

BATCH = 500
PATIENCE = 120
"""Seconds after which a tracer that hangs is ended."""


def measure(tracer: tracers.Tracer, shape: str, size: int, style: str, calls: int) -> float:
    make, to_json = SHAPES[shape]
    requests, answers = ([make(size) for _ in range(calls)] for _ in range(2))
    batches = [requests[at : at + BATCH] for at in range(0, calls, BATCH)]
    answer = iter(answers).__next__

    def work(request: Any) -> Any:
        return answer()

    async def async_work(request: Any) -> Any:
        return answer()

    traced = tracer.trace(async_work if style == "async" else work, to_json)

    def call_all(request: Any = None) -> None:
        for batch in batches:
            for each in batch:
                traced(each)
            tracer.flush()

    async def await_all() -> None:
        for each in requests:
            await traced(each)

    def caller(request: Any) -> Any:
        call_all()
        return request

    gc.collect()
    start = process_time()
    with tracer.session():
        if style == "async":
            asyncio.run(await_all())
        elif style == "nested":
            outer = tracers.agent("") if sys.argv[1] == "tool" else tracer
            outer.trace(caller, to_json)(make(size))
        else:
            call_all()
    if style == "stored":
        tracer.store(calls)
    return (process_time() - start) / calls * 1e6


def main() -> None:
    tracer = getattr(tracers, sys.argv[1])(sys.argv[2])
    gc.freeze()  # what is imported must not slow the collector for some tracers only
    for line in sys.stdin:
        signal.alarm(PATIENCE)
        print(measure(tracer, *json.loads(line)), flush=True)
        signal.alarm(0)


if __name__ == "__main__":
    main()
