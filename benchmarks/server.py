"""Whether a process that serves many runs grows. Linux only.

Usage: python benchmarks/server.py [RUNS]
"""

import asyncio
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import agtrace


@agtrace.tool
async def fetch(number: int) -> dict[str, int]:
    return {"number": number}


@agtrace.agent
async def worker(state: Any, notes: dict[str, int], number: int) -> agtrace.Handoff:
    state["found"].append(await fetch(number))
    notes["seen"] = number
    return agtrace.handoff("user", {"number": number})


@agtrace.trace
async def handle(number: int) -> None:
    state = agtrace.shared({"found": []})
    for message in await asyncio.gather(worker(state, {}, number), worker(state, {}, -number)):
        agtrace.receive(message)


async def serve(runs: int) -> None:
    for number in range(1, runs + 1):
        await handle(number)
        if number % (runs // 10) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            megabytes, files = pages * os.sysconf("SC_PAGESIZE") >> 20, os.listdir("/proc/self/fd")
            print(f"{number:>8,} runs: {megabytes} MB, {len(files)} open files", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ["AGTRACE_DIR"] = folder
        asyncio.run(serve(int(sys.argv[1]) if sys.argv[1:] else 100_000))
