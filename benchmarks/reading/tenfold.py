"""What ten times the events, agents, keys, turns, lines of a text or runs do to each command.

A cell is the large input's CPU time, then its ratios to the small one in CPU time and in memory.
Start-up hides growth, so in brackets is the ratio once the time on the smallest input of that shape
is taken off both, where enough is left to measure.

Usage: python -m benchmarks.reading.tenfold [SHAPE...] [--commands check diff] [--scale 1.0]
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from .timing import Bench, Took, print_table

SMALL = {"events": 80, "agents": 400, "keys": 600, "turns": 100, "lines": 200, "runs": 80}
BLAMED = {
    "events": "notes",
    "agents": "found",
    "keys": "key 1",
    "turns": "ORD-1001",
    "lines": "log",
    "runs": "order",
}
USUAL = ("fold", "check", "diff", "replay", "import")
OTHERS = ("ls", "show", "blame", "sql", "verify", "export", "otlp", "prune")
_NOISE = 0.05
QUERY = "SELECT name, count(*), sum(seconds) FROM calls GROUP BY ALL"


def measure(
    bench: Bench, shape: str, size: int, wanted: list[str]
) -> tuple[dict[str, Took], float]:
    """Return what each command took, and the megabytes of the folded store."""
    bench.record(shape, size)
    took = {"fold": bench.agtrace("sql", "SELECT 1")}
    disk = bench.disk()
    took["export"] = bench.agtrace("export", "last", "-o", "first.jsonl")
    commands = {
        "ls": ("ls",),
        "show": ("show", "last"),
        "check": ("check", "--jobs", 1),
        "blame": ("blame", "last", BLAMED[shape]),
        "sql": ("sql", QUERY),
        "verify": ("verify",),
        "otlp": ("export", "last", "--format", "otlp", "-o", "spans.json"),
    }
    took |= {name: bench.agtrace(*line) for name, line in commands.items() if name in wanted}
    if "replay" in wanted and shape != "runs":  # a replay is of one run
        took["replay"] = bench.agtrace("replay", bench.last_run(), statuses=(0,))
    if "diff" in wanted:
        first = bench.last_run()
        bench.record(shape, size, "another")
        took["diff"] = bench.agtrace("diff", first, bench.last_run())
    if "prune" in wanted:
        bench.record(shape, 2)
        took["prune"] = bench.agtrace("prune", bench.last_run())
    if "import" in wanted:
        files = bench.export_all(size) if shape == "runs" else ["first.jsonl"]
        shutil.rmtree(bench.store)
        took["import"] = bench.agtrace("import", *files)
    return took, disk


def row(folder: Path, shape: str, small_size: int, wanted: list[str]) -> list[str]:
    (least, _), (small, small_disk), (large, large_disk) = (
        measure(Bench(folder, f"{shape} {size}"), shape, size, wanted)
        for size in (2, small_size, 10 * small_size)
    )

    def cell(name: str) -> str:
        if name not in large:
            return "-"
        more, some = (side[name].cpu - least[name].cpu for side in (large, small))
        net = f" ({more / some:.0f}x)" if some > _NOISE else ""
        time, memory = (
            large[name].cpu / small[name].cpu,
            large[name].megabytes / small[name].megabytes,
        )
        return f"{large[name].cpu:.1f} s, {time:.1f}x{net}, {memory:.1f}x"

    disk = f"{large_disk:.1f} MB, {large_disk / small_disk:.1f}x"
    return [
        f"{10 * small_size:,} {'tickets' if shape == 'events' else shape}",
        *map(cell, wanted),
        disk,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SMALL), metavar="SHAPE")
    parser.add_argument("--commands", nargs="+", choices=USUAL + OTHERS, default=list(USUAL))
    parser.add_argument("--scale", type=float, default=1.0)
    asked = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        measure(Bench(folder, "warm"), "events", 2, asked.commands)
        rows = (row(folder, s, round(SMALL[s] * asked.scale), asked.commands) for s in asked.shapes)
        print_table(["input", *asked.commands, "disk"], rows)


if __name__ == "__main__":
    main()
