"""What recording adds to a turn in each framework: two model calls, a tool call and a history.

Usage: python -m benchmarks.turns.frameworks [NAME...]
       (AGTRACE_TEST_CREWAI_PYTHON names CrewAI's Python)

Figures are CPU milliseconds a turn, as `without agtrace + added`. Start-up is what else the whole
command costs more under `agtrace run`.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.turns.measuring import AGTRACE, PROGRAMS, SWITCHES, Project, cost_of, mock_model

NAMES = ("langgraph", "openai_agents", "pydantic_ai", "autogen", "adk", "agent_framework", "crewai")
CASES = {"6 turns": (6,), "60 turns": (60,), "20, streamed": (20, "streamed")}


def measure(project: Project, name: str) -> str:
    cells, startups = [], []
    for case in CASES.values():
        program = project.python, PROGRAMS / f"with_{name}.py", *case
        costs = [cost_of(project, *start, *program) for start in ((), (*AGTRACE, "run", "--"))]
        bare, recorded = (float(cost.output.split()[-1]) for cost in costs)
        cells.append(f"{bare / case[0] * 1e3:10.1f} {(recorded - bare) / case[0] * 1e3:+5.1f}")
        startups.append(costs[1].cpu - recorded - costs[0].cpu + bare)
    return f"{name:<16}{''.join(cells)}{sorted(startups)[1] * 1e3:+12.0f}"


if __name__ == "__main__":
    print(f"{'':<16}{''.join(f'{case:>16}' for case in CASES)}{'start-up':>12}")
    with mock_model(PROGRAMS / "model.py") as url:
        for name in sys.argv[1:] or NAMES:
            python = os.environ.get(f"AGTRACE_TEST_{name.upper()}_PYTHON")
            if name == "crewai" and not python:
                continue
            with TemporaryDirectory() as folder:
                project = Project(Path(folder), python or sys.executable)
                project.use_model(url)
                project.env |= SWITCHES.get(name, {})
                print(measure(project, name), flush=True)
