"""What each adapter adds, in recording and in replay, to a small input and to ten times as much.

Usage: python -m benchmarks.turns.adapters [--streamed] [NAME...]
       (AGTRACE_TEST_CREWAI_PYTHON names CrewAI's Python)

Figures are CPU milliseconds for one unit of work: with agtrace disabled, what recording adds to
that, and all of it in a replay. A framework's turn is two model calls, a tool call and a history
that grows; `--streamed` streams its replies. Start-up is what else the whole command costs more
under `agtrace run`.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.turns.measuring import AGTRACE, PROGRAMS, SWITCHES, Project, cost_of, mock_model
from support.redis_server import serving
from support.web import web_server

OPTIONS = [word for word in sys.argv[1:] if word == "--streamed"]
FRAMEWORKS = "langgraph openai_agents pydantic_ai autogen adk agent_framework crewai"
CASES = dict.fromkeys(FRAMEWORKS.split(), ("turn", 3)) | {
    "httpx": ("request", 60),
    "requests": ("request", 60),
    "urllib": ("request", 60),
    "aiohttp": ("request", 60),
    "stream": ("chunk", 700),
    "mcp": ("call", 40),
    "redis": ("command", 400),
    "chance": ("draw", 2100),
    "threads": ("thread", 200),
    "thread_pool": ("job", 300),
    "lock": ("hold", 800),
    "queue": ("item", 500),
    "tasks": ("task", 200),
    "task_queue": ("item", 800),
    "subprocess": ("program", 20),
    "python_child": ("Python", 1),
    "process_pool": ("job", 50),
    "process_queue": ("item", 300),
}
"""The unit of each, and how many make the small input."""


def measure(project: Project, name: str, times: int) -> tuple[str, float]:
    own = PROGRAMS / f"with_{name}.py"
    script = [own] if own.exists() else [PROGRAMS / "plumbing.py", name]
    program = project.python, *script, times, *OPTIONS
    commands = (
        ("env", "AGTRACE_DISABLE=1", *program),
        (*AGTRACE, "run", "--", *program),
        (*AGTRACE, "replay", "last"),
    )
    costs = [cost_of(project, *command) for command in commands]
    bare, recorded, replayed = (float(cost.output.split()[0]) for cost in costs)
    each = 1e3 / times
    cells = f"{bare * each:10.3f}{(recorded - bare) * each:+9.3f}{replayed * each:9.3f}"
    return cells, costs[1].cpu - recorded - costs[0].cpu + bare


def main(names: list[str], servers: dict[str, str], model: str) -> None:
    columns = f"{'bare':>10}{'record':>9}{'replay':>9}"
    print(f"{'':<28}{'Small':>28}{'Ten times as much':>28}\n{'':<28}{columns * 2}{'start-up':>10}")
    for name in names:
        python = os.environ.get(f"AGTRACE_TEST_{name.upper()}_PYTHON")
        if name == "crewai" and not python:
            print(f"{name:<28}skipped: its Python is not named")
            continue
        unit, times = CASES[name]
        with TemporaryDirectory() as folder:
            project = Project(Path(folder), python or sys.executable)
            project.use_model(model)
            project.env |= SWITCHES.get(name, {}) | servers
            cells, startups = zip(
                *(measure(project, name, times * n) for n in (1, 10)), strict=True
            )
        label = f"{name}, per {unit}"
        print(f"{label:<28}{''.join(cells)}{sum(startups) * 500:+10.0f}", flush=True)


if __name__ == "__main__":
    with (
        TemporaryDirectory() as data,
        serving(data) as redis,
        web_server() as web,
        mock_model(PROGRAMS / "model.py") as url,
    ):
        names = [word for word in sys.argv[1:] if word not in OPTIONS]
        main(names or list(CASES), {"REDIS_URL": redis.url, "WEB_URL": web.url}, url)
