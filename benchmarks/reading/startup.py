"""`ls`, `show` and `check` on a small store, beside `python -c "import duckdb, typer"`.

"Folded" is a store that has been read before. "After a recording" is the same store with one more
pair of runs in its journals, and "new store" has nothing but those.
The last run calls no model. To price the first, which does, `show` also loads genai-prices.

Usage: python -m benchmarks.reading.startup [--repeats 15]
"""

import argparse
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .timing import Bench, Took, print_table

BASELINE = "import duckdb, typer"
COMMANDS = {"ls": ("ls",), "show": ("show", "last"), "check": ("check",)}


def prepare(bench: Bench) -> dict[str, Path]:
    """Return a copy of the store in each of its conditions."""

    def keep(name: str) -> Path:
        return shutil.copytree(bench.store, bench.folder / name)

    bench.record("events", 1)
    bench.record("steps", 5)
    new = keep("new")
    bench.agtrace("demo")
    for command in COMMANDS.values():  # so that each module is compiled
        bench.agtrace(*command)
    bench.record("events", 1, "another")
    bench.record("steps", 5)
    recorded = keep("recorded")
    bench.agtrace("ls")
    return {"folded": keep("folded"), "after a recording": recorded, "new store": new}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=15)
    repeats = parser.parse_args().repeats
    times: dict[object, list[Took]] = defaultdict(list)
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder), "small")
        stores = prepare(bench)
        priced = bench.runs()[-1]  # the oldest is in each of the stores
        commands = COMMANDS | {"show, with model calls": ("show", priced)}
        bench.agtrace("show", priced)
        for _ in range(repeats):  # all take turns, so that a change in load falls on each
            for condition, store in stores.items():
                times[BASELINE].append(bench.python("-c", BASELINE))
                for name, command in commands.items():
                    shutil.rmtree(bench.store)
                    shutil.copytree(store, bench.store)
                    times[name, condition].append(bench.agtrace(*command))
    typical = {key: Took(*map(median, zip(*each, strict=True))) for key, each in times.items()}
    base = typical[BASELINE]

    def cell(took: Took) -> str:
        ratios = f"{took.seconds / base.seconds:.1f}x, CPU {took.cpu / base.cpu:.1f}x"
        return f"{took.seconds * 1000:.0f} ms, {ratios}"

    rows = ([name, *(cell(typical[name, each]) for each in stores)] for name in commands)
    print_table([f"`{BASELINE}`: {base.seconds * 1000:.0f} ms", *stores], rows)


if __name__ == "__main__":
    main()
