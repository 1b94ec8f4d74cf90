"""Writes each of the newest runs to a file of its own, sooner than as many `agtrace export` would.

Usage: python -m benchmarks.reading.exports NUMBER
"""

import sys
from pathlib import Path

from agtrace.store import Store

if __name__ == "__main__":
    store = Store()
    for run, lines in store.lines_of(store.runs()[: int(sys.argv[1])]).items():
        Path(f"run-{run}.jsonl").write_text("\n".join(lines), encoding="utf-8")
