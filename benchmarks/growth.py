"""How the cost of recording grows with ten times the steps, keys, turns or agents.

Usage: python benchmarks/growth.py [NAME...]

Each program does the same work at every step. Memory is the most that Python holds, with the
program's own data. Disk is the lines in the journal.
"""

import asyncio
import os
import sys
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import agtrace

SMALL = 300
ROUNDS = 3
Program = Callable[[int], None]
PROGRAMS: dict[str, Program] = {}


def program(function: Program) -> None:
    PROGRAMS[function.__name__] = function


def steps_on(make: Callable[[], Any]) -> Callable[[Callable[[Any, int], Any]], None]:
    """Register a step twice: repeated within one act, and as an act of its own each time."""

    def register(step: Callable[[Any, int], Any]) -> None:
        def repeat(each: Callable[[Any, int], Any], steps: int) -> None:
            @agtrace.agent
            def work(state: Any) -> None:
                for n in range(steps):
                    each(state, n)

            work(agtrace.shared(make()))

        PROGRAMS[f"{step.__name__}, one act"] = lambda steps: repeat(step, steps)
        PROGRAMS[f"{step.__name__}, an act each"] = lambda steps: repeat(agtrace.agent(step), steps)

    return register


@dataclass
class Board:
    log: list[Any] = field(default_factory=list)


@agtrace.tool
def fetch(n: int) -> dict[str, Any]:
    return {"n": n, "text": f"the order {n} has left the depot", "tags": ["a", "b"]}


@steps_on(lambda: {"log": []})
def append(state: Any, n: int) -> None:
    state["log"].append(fetch(n))


@steps_on(lambda: {"log": [{"n": 0}]})
def answer_the_last(state: Any, n: int) -> None:
    state["log"] += [fetch(state["log"][-1]["n"] + 1)]


@steps_on(Board)
def append_to_a_field(state: Any, n: int) -> None:
    log = state.log
    log.append(fetch(len(log)))


@steps_on(lambda: {"seen": set()})
def check_and_add_to_a_set(state: Any, n: int) -> None:
    if f"order {n}" not in state["seen"]:
        state["seen"].add(f"order {n}")


@steps_on(lambda: {"results": {}})
def fill(state: Any, n: int) -> None:
    state["results"][f"task {n}"] = fetch(n)


@steps_on(lambda: {"results": {}})
def check_and_fill(state: Any, n: int) -> None:
    if f"task {n}" not in state["results"]:
        state["results"][f"task {n}"] = fetch(n)


@steps_on(lambda: {"results": {}})
def fill_and_keep(state: Any, n: int, kept: list[Any] = []) -> None:  # noqa: B006
    kept.append(fetch(n))
    state["results"][n] = kept[-1]


@steps_on(dict)
def count(state: Any, n: int) -> None:
    state[f"key {n}"] = state.get(f"key {n - 1}", 0) + 1


@program
def append_to_a_list_that_is_the_whole_state(steps: int) -> None:
    state = agtrace.shared([])
    for n in range(steps):
        state.append(fetch(n))


@program
def a_chain_of_agents(agents: int) -> None:
    result = {"n": 0}
    for n in range(agents):
        result = agtrace.agent(lambda given: fetch(given["n"] + 1), name=f"agent {n}")(result)


@program
def handoffs(turns: int) -> None:
    @agtrace.agent
    def desk(message: Any) -> Any:
        return agtrace.handoff("desk", fetch(message.payload["n"] + 1))

    message = agtrace.handoff("desk", {"n": 0})
    for _ in range(turns):
        message = desk(message)


@program
def agents_in_tasks(agents: int) -> None:
    @agtrace.agent
    async def worker(state: Any, n: int) -> None:
        await asyncio.sleep(0)
        state["log"].append(fetch(n))

    async def gather(state: Any) -> None:
        await asyncio.gather(*(worker(state, n) for n in range(agents)))

    asyncio.run(gather(agtrace.shared({"log": []})))


@program
def agents_in_threads(agents: int) -> None:
    state = agtrace.shared({"results": {}})

    @agtrace.agent
    def worker(n: int) -> None:
        state["results"][n] = fetch(n)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(worker, range(agents)))


def costs(name: str, steps: int) -> tuple[float, float, float]:
    """Return the CPU seconds, the bytes of memory and the bytes of disk that a program takes."""

    def record() -> float:
        began = process_time()
        with agtrace.trace():
            PROGRAMS[name](steps)
        return process_time() - began

    with TemporaryDirectory() as folder:
        os.environ["AGTRACE_DIR"] = folder
        seconds = min(record() for _ in range(ROUNDS))
        disk = sum(len(file.read_bytes().rstrip(b"\0")) for file in Path(folder).rglob("*.jsonl"))
        tracemalloc.start()
        record()
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return seconds, memory, disk / ROUNDS


if __name__ == "__main__":
    print(f"{'':<44}{'microseconds a step':>20}{'CPU':>8}{'memory':>8}{'disk':>8}")
    for name in sys.argv[1:] or PROGRAMS:
        small, large = costs(name, SMALL), costs(name, 10 * SMALL)
        factors = "".join(f"{b / a:7.1f}x" for a, b in zip(small, large, strict=True))
        cost = large[0] / (10 * SMALL) * 1e6
        print(f"{name.replace('_', ' '):<44}{cost:20.0f}{factors}", flush=True)
