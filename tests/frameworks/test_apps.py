"""Unmodified framework programs: each prints what it prints untraced, is judged as `cases.json`
says, and replays with the model gone."""

import json
import os

import pytest

from support.model import mock_model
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


def is_the_fault(finding, case):
    named = case["subject"].lower() in f"{finding['subject']} {finding['message']}".lower()
    agents = set(finding["agents"])
    return finding["kind"] in case["kinds"] and named and agents and agents <= set(case["agents"])


@pytest.mark.slow
@pytest.mark.parametrize(("case", "twin"), PROGRAMS, ids=[case[twin] for case, twin in PROGRAMS])
def test_a_program_is_unchanged_judged_rightly_and_replayed(tmp_path, case, twin):
    project = project_for(case, tmp_path)
    with mock_model() as url:
        project.use_model(url)
        printed = project.record(APPS / case[twin]).stdout
    assert case[f"{twin}_prints"] in printed

    findings = project.findings()
    errors = [finding for finding in findings if finding["severity"] == "error"]
    if twin == "bad":
        enough = findings if case["severity"] == "any" else errors
        assert any(is_the_fault(finding, case) for finding in enough), findings
        assert all(is_the_fault(finding, case) for finding in errors), errors
    else:
        assert not errors
        assert not any(is_the_fault(finding, case) for finding in findings)

    del project.env["OPENAI_API_KEY"]
    assert case[f"{twin}_prints"] in project.assert_replays()
