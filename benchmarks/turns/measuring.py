"""Runs a program in a folder of its own, and says what it cost."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.model import mock_model
from support.project import SWITCHES, Project

__all__ = [
    "AGTRACE",
    "PROGRAMS",
    "RECORDED",
    "SWITCHES",
    "Cost",
    "Project",
    "cost_of",
    "disk",
    "mock_model",
]

PROGRAMS = Path(__file__).parent / "programs"
AGTRACE = (sys.executable, "-m", "agtrace")
RECORDED = (*AGTRACE, "run", "--", sys.executable)


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """Of the whole command, with its children."""
    output: str


def cost_of(project: Project, *command: object) -> Cost:
    began, used = time.perf_counter(), _children_cpu()
    done: subprocess.CompletedProcess[str] = project.execute(*command, timeout=600)
    assert "agtrace:" not in done.stderr, done.stderr
    return Cost(time.perf_counter() - began, _children_cpu() - used, done.stdout)


def disk(folder: Path) -> float:
    """Return the megabytes of all files in a folder, with the space that they only reserve."""
    return sum(os.path.getsize(file) for file in folder.rglob("*") if file.is_file()) / 1e6


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
