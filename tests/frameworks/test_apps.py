"""Unmodified framework programs: each prints what it prints untraced, is judged as `cases.json`
says, and replays with the model gone."""

import pytest

from support.apps import PROGRAMS, project_for
from support.model import mock_model
from support.project import APPS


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
        untraced = project.execute(project.python, APPS / case[twin]).stdout
        printed = project.record(APPS / case[twin]).stdout
    assert printed == untraced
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
