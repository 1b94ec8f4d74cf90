"""What one small act on shared state costs, as a list in that state grows.

Usage: python -m benchmarks.turns.state

Each figure is the CPU time of one act, in microseconds. An item has 65 bytes.
"""

import gc
import os
from collections.abc import Callable
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import agtrace

LENGTHS = (300, 3000, 30_000)
ACTS = 200


def item(n: int) -> dict[str, Any]:
    return {"n": n, "text": f"the report shows that revenue grew by {n:06} %"}


def another_key(state: Any, n: int) -> Any:
    state["count"] += 1


def append(state: Any, n: int) -> Any:
    state["log"].append(item(n))


def add_in_place(state: Any, n: int) -> Any:
    state["log"] += [item(n)]


def append_and_count(state: Any, n: int) -> Any:
    state["log"].append(item(len(state["log"])))


def append_and_read_the_last(state: Any, n: int) -> Any:
    state["log"].append(item(state["log"][-1]["n"] + 1))


def append_and_read_any(state: Any, n: int) -> Any:
    state["log"].append(item(state["log"][n]["n"]))


def the_same_by_a_variable(state: Any, n: int) -> Any:
    log = state["log"]
    log.append(item(log[-1]["n"] + len(log)))


def pass_the_whole_list_on(state: Any, n: int) -> Any:
    """Whoever is given the list can change any item, so each must be checked."""
    state["log"].append(item(next(reversed(state["log"]))["n"]))


def microseconds(step: Callable[[Any, int], Any], length: int) -> float:
    act = agtrace.agent(step)
    with agtrace.trace():
        state = agtrace.shared({"count": 0, "log": [item(n) for n in range(length)]})
        for n in range(3):  # a list's first reads take it in
            act(state, n)
        gc.collect()
        start = process_time()
        for n in range(ACTS):
            act(state, n)
        return (process_time() - start) / ACTS * 1e6


if __name__ == "__main__":
    print(f"{'Items in the list':<28}" + "".join(f"{length:10,}" for length in LENGTHS))
    with TemporaryDirectory() as folder:
        os.environ["AGTRACE_DIR"] = folder
        for step in (
            another_key, append, add_in_place, append_and_count, append_and_read_the_last,
            append_and_read_any, the_same_by_a_variable, pass_the_whole_list_on,
        ):  # fmt: skip
            costs = "".join(f"{microseconds(step, length):10.0f}" for length in LENGTHS)
            print(f"{step.__name__.replace('_', ' '):<28}{costs}", flush=True)
