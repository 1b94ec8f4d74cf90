"""How the cost of recording grows when a run is ten times as long.

Usage: python benchmarks/growth.py
"""

import os
from collections.abc import Callable
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import agtrace

SMALL = 1000


@agtrace.tool
def fetch(n: int) -> dict[str, Any]:
    return {"n": n, "tags": ["a", "b"]}


def append(state: Any, n: int) -> None:
    state["log"].append({"n": n})


def fill(state: Any, n: int) -> None:
    state["results"][f"task {n}"] = fetch(n)


def fill_and_keep(state: Any, n: int, kept: list[Any] = []) -> None:  # noqa: B006
    kept.append(fetch(n))
    state["results"][n] = kept[-1]


def count(state: Any, n: int) -> None:
    state[f"key {n}"] = state.get(f"key {n - 1}", 0) + 1


def seconds(step: Callable[[Any, int], None], steps: int, one_act: bool) -> float:
    def work(state: Any) -> None:
        state["results"] = {}
        for n in range(steps):
            (step if one_act else as_agent)(state, n)

    as_agent = agtrace.agent(step)
    start = process_time()
    with agtrace.trace():
        agtrace.agent(work)(agtrace.shared({"log": []}))
    return process_time() - start


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ["AGTRACE_DIR"] = folder
        for step in (append, fill, fill_and_keep, count):
            for one_act in (True, False):
                small, large = (seconds(step, steps, one_act) for steps in (SMALL, 10 * SMALL))
                label = f"{step.__name__}, {'one act' if one_act else 'an act each'}"
                cost = large / (10 * SMALL) * 1e6
                print(f"{label:<30}{cost:7.0f} microseconds a step, {large / small:5.1f} times")
