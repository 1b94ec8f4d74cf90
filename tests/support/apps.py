"""The framework programs in `tests/apps`, and the environment that each needs."""

import json
import os

from support.needs import missing
from support.project import APPS, SWITCHES, Project

CASES = json.loads((APPS / "cases.json").read_text())
PROGRAMS = [(case, twin) for case in CASES for twin in ("bad", "ok") if case[twin]]


def project_for(case, path):
    if case["env"] == "main":
        return Project(path)
    project = Project(path, os.environ.get("AGTRACE_TEST_CREWAI_PYTHON") or missing("CrewAI"))
    project.env |= SWITCHES["crewai"]
    return project
