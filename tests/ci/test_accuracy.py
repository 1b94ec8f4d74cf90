"""A sample of the generated evaluation, on its development set."""

import json
import sys
from pathlib import Path

import pytest

from agtrace.audit.kinds import KINDS
from support.needs import need_module

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_planted_faults_of_every_kind_are_found_and_healthy_teams_have_no_error(project):
    need_module("langgraph")
    project.env["PYTHONPATH"] = str(ROOT)
    done = project.execute(sys.executable, "-m", "benchmarks.accuracy", "--seeds", "4", "--json")

    figures = json.loads(done.stdout)
    total = figures["planted"].pop("all")
    assert figures["healthy"]["with an error"] == 0
    assert {kind for kind, row in figures["planted"].items() if row["found"]} == set(KINDS)
    assert total["on the right agents"] >= 0.95 * total["runs"]
    assert total["findings per cause"] <= 1.05
