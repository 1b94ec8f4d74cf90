"""Fold and `check` of a million events, beside one `json.loads` pass over them as JSON Lines.

`events` is the refund desk as one long run, `runs` the same as a run for each ticket, and `steps`
one long run of small values. The command is timed whole, from journals that nothing has read.

Usage: python -m benchmarks.reading.million {events,runs,steps} [--events 1000000]
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from .timing import Bench, print_table

EVENTS_IN_EACH = {"events": 43, "runs": 44, "steps": 6}


def write_events(bench: Bench, file: Path) -> int:
    """Copy the events from the journals, without the other records, and return their number."""
    number = 0
    with file.open("wb") as events:
        for journal in sorted((bench.store / "journals").glob("*.jsonl")):
            lines = [line for line in journal.read_bytes().splitlines(True) if b',"seq":' in line]
            events.writelines(lines)
            number += len(lines)
    return number


def loads_pass(file: Path) -> float:
    start = time.process_time()
    with file.open(encoding="utf-8") as lines:
        for line in lines:
            json.loads(line)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=EVENTS_IN_EACH)
    parser.add_argument("--events", type=int, default=1_000_000)
    asked = parser.parse_args()
    with TemporaryDirectory() as folder:
        warm, bench = Bench(Path(folder), "warm"), Bench(Path(folder), "large")
        warm.record(asked.shape, 1)
        warm.agtrace("check")
        bench.record(asked.shape, -(-asked.events // EVENTS_IN_EACH[asked.shape]))
        events = write_events(bench, file := Path(folder) / "events.jsonl")
        before, took, after = loads_pass(file), bench.agtrace("check"), loads_pass(file)
        base = min(before, after)
        figures = {
            "shape": asked.shape,
            "events": f"{events:,}",
            "JSON Lines": f"{file.stat().st_size / 2**20:.0f} MB",
            "json.loads": f"{base:.1f} s",
            "fold and check": f"{took.seconds:.1f} s, {took.seconds / base:.1f}x",
            "CPU": f"{took.cpu:.1f} s, {took.cpu / base:.1f}x",
            "memory": f"{took.megabytes:,.0f} MB",
            "store": f"{bench.disk():.0f} MB",
        }
    print_table(list(figures), [list(figures.values())])


if __name__ == "__main__":
    main()
