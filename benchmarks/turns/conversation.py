"""A conversation of 300 calls through the OpenAI SDK, recorded and replayed, beside vcrpy.

Usage: python -m benchmarks.turns.conversation [ROUNDS]

Added CPU is that of the calls, less the same with no recorder. Each figure is the median of the
rounds, in which the contenders take turns. Replay is the whole command, with the model gone.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.turns.measuring import (
    AGTRACE,
    PROGRAMS,
    RECORDED,
    Project,
    cost_of,
    disk,
    mock_model,
)

CALLS = 300


def one_round(folder: Path) -> dict[str, float]:
    project, program = Project(folder), (PROGRAMS / "conversation.py", CALLS)
    with_vcr = (sys.executable, *program, "vcr/cassette.yaml")
    with mock_model() as url:
        project.use_model(url)
        commands = {"bare": (sys.executable, *program), "vcrpy": with_vcr}
        commands["agtrace"] = (*RECORDED, *program)
        found = {name: float(cost_of(project, *words).output) for name, words in commands.items()}
    found |= {"vcrpy disk": disk(folder / "vcr"), "journal": disk(folder / ".agtrace")}
    for name, words in {"vcrpy": with_vcr, "agtrace": (*AGTRACE, "replay", "last")}.items():
        found[f"{name} seconds"], found[f"{name} cpu"], _ = cost_of(project, *words)
    found["log"] = disk(folder / ".agtrace")
    assert len(project.json("sql", "SELECT seq FROM calls WHERE kind = 'model'")) == CALLS
    return found


def main(rounds: int) -> None:
    results = defaultdict(list)
    for _ in range(rounds):
        with TemporaryDirectory() as folder:
            for name, value in one_round(Path(folder)).items():
                results[name].append(value)
    usual = {name: median(values) for name, values in results.items()}
    added = [(usual[name] - usual["bare"]) / CALLS * 1000 for name in ("vcrpy", "agtrace")]
    rows = {
        "Added CPU, ms a call": added,
        "Disk as recorded, MB": (usual["vcrpy disk"], usual["journal"]),
        "Disk once folded, MB": (usual["vcrpy disk"], usual["log"]),
        "Replay, seconds": (usual["vcrpy seconds"], usual["agtrace seconds"]),
        "Replay, CPU seconds": (usual["vcrpy cpu"], usual["agtrace cpu"]),
    }
    print(f"With no recorder, a call takes {usual['bare'] / CALLS * 1000:.2f} ms of CPU.")
    print(f"{'':<24}{'vcrpy':>10}{'agtrace':>10}{'ratio':>10}")
    for label, (theirs, ours) in rows.items():
        print(f"{label:<24}{theirs:10.2f}{ours:10.2f}{ours / theirs:10.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
