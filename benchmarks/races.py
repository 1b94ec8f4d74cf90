"""How often generated racy programs replay to the same order and result, and `explore` finds
a hidden lost update.

Usage: python benchmarks/races.py [--first SEED] [--programs 300] [--hidden 20]
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from agtrace.replay.explore import explore
from agtrace.replay.replay import Replayer
from agtrace.store import Store
from support.project import Project
from support.racy import hidden_race, racy_program


def record(source: str, folder: str) -> tuple[str, Replayer]:
    printed = Project(Path(folder)).run(source).stdout
    return printed, Replayer.of(Store(Path(folder) / ".agtrace"), "last")


def replays(seed: int) -> bool:
    with TemporaryDirectory() as folder, open(Path(folder) / "out", "w+") as output:
        printed, replayer = record(racy_program(seed), folder)
        replayed = replayer.replay(stdout=output, stderr=subprocess.STDOUT)
        output.seek(0)
        same = replayed.identical and output.read() == printed
    if not same:
        print(f"seed {seed}: {replayed.verdict.divergence or 'printed something else'}"[:400])
    return same


def finds(seed: int, locked: bool) -> bool:
    with TemporaryDirectory() as folder:
        return explore(record(hidden_race(seed, locked), folder)[1], 30, 0).run is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--programs", type=int, default=300)
    parser.add_argument("--hidden", type=int, default=20)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.programs)
    print(f"same order and result: {sum(map(replays, seeds))} of {len(seeds)}", flush=True)
    seeds = range(options.first, options.first + options.hidden)
    for locked, label in ((False, "hidden lost updates found"), (True, "locked twins flagged")):
        print(f"{label}: {sum(finds(seed, locked) for seed in seeds)} of {len(seeds)}", flush=True)


if __name__ == "__main__":
    main()
