"""A LangGraph loop of 200 steps, beside LangGraph's SQLite checkpointer.

Usage: python -m benchmarks.turns.graph [ROUNDS]

Added CPU is that of the loop, less the same with no recorder. Each figure is the median of the
rounds, in which the contenders take turns.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.turns.measuring import PROGRAMS, RECORDED, Project, cost_of, disk

STEPS = 200
KINDS = {"dicts": "plain dicts", "messages": "LangChain messages"}


def one_round(folder: Path, kind: str) -> list[float]:
    project, program = Project(folder), (PROGRAMS / "graph.py", STEPS, kind)
    (folder / "saved").mkdir()
    bare = (sys.executable, *program)
    commands = bare, (*bare, "saved/checkpoints.db"), (*RECORDED, *program)
    found = [float(cost_of(project, *words).output) / STEPS * 1000 for words in commands]
    found += disk(folder / "saved"), disk(folder / ".agtrace")
    assert len(project.json("sql", "SELECT seq FROM writes")) == STEPS
    return [*found, disk(folder / ".agtrace")]


def main(rounds: int) -> None:
    for kind, title in KINDS.items():
        results = []
        for _ in range(rounds):
            with TemporaryDirectory() as folder:
                results.append(one_round(Path(folder), kind))
        bare, saving, recording, checkpoints, journal, log = map(median, zip(*results, strict=True))
        rows = {
            "Added CPU, ms a step": (saving - bare, recording - bare),
            "Disk as recorded, MB": (checkpoints, journal),
            "Disk once folded, MB": (checkpoints, log),
        }
        print(f"{title}: with no recorder, a step takes {bare:.2f} ms of CPU.")
        print(f"{'':<24}{'SQLite':>10}{'agtrace':>10}{'ratio':>10}")
        for label, (theirs, ours) in rows.items():
            print(f"{label:<24}{theirs:10.2f}{ours:10.2f}{ours / theirs:10.3f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 9)
