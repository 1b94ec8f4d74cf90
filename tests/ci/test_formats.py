"""`check --format`: each format is well formed, whatever text the run holds."""

import json
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from agtrace.audit.check import check
from agtrace.audit.checked import Checked, Policy
from agtrace.audit.ci.formats import render
from agtrace.audit.settings import Settings
from agtrace.store import Store
from support.faulty_team import TEAM
from support.project import Project

FILE = "src/my team, v1/team.py"
AWKWARD = "100% <b>&]]> {0} [a](b)\n::error::x\r\x00\x1b[31m \uffff é 😀"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Two runs with the same error, one with a warning, one healthy, and one with a blind spot."""
    project = Project(tmp_path_factory.mktemp("formats"))
    project.write("", "pyproject.toml")
    project.write(TEAM, FILE)
    project.run(f"""
        import sys
        sys.path.insert(0, sys.path[0] + "/src/my team, v1")
        from team import *
        for _ in range(2):
            with agtrace.trace({AWKWARD!r}):
                work(careless=True, key={AWKWARD!r})
        with agtrace.trace("warned"):
            retitle()
        with agtrace.trace("healthy"):
            work()
    """)
    verdicts = list(check(Store(project.path / ".agtrace"), Settings()))
    verdicts[0].coverage.append(f"a gap {AWKWARD}")
    project.checked = Checked()
    for verdict in verdicts:
        project.checked.add(verdict)
    return project


@pytest.fixture
def show(recorded, monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)

    def show(name, root=recorded.path, checked=recorded.checked, **policy):
        text = render(name, checked, Policy(**policy), Settings(root=root))
        assert not re.search(r"[\x00-\x09\x0b-\x1f]", text)
        return text

    return show


def uri_of(location):
    return location["physicalLocation"]["artifactLocation"]["uri"]


def test_sarif_has_each_finding_once_with_its_rule_place_and_witness(show, recorded):
    log = json.loads(show("sarif"))
    [run] = log["runs"]
    error, warning = run["results"]
    assert log["version"] == "2.1.0"
    assert (error["level"], error["occurrenceCount"], warning["level"]) == ("error", 2, "warning")
    assert run["tool"]["driver"]["rules"][error["ruleIndex"]]["id"] == error["ruleId"]
    assert uri_of(error["locations"][0]) == "src/my%20team%2C%20v1/team.py"
    line = error["locations"][0]["physicalLocation"]["region"]["startLine"]
    assert "careless" in (recorded.path / FILE).read_text().split("\n")[line - 1]
    assert len(error["relatedLocations"]) >= 2
    assert "a gap" in json.dumps(run["invocations"][0]["toolExecutionNotifications"])


def test_recorded_text_is_neither_a_placeholder_nor_a_link_in_sarif(show):
    text = json.loads(show("sarif"))["runs"][0]["results"][0]["message"]["text"]
    assert "{{0}}" in text
    assert "](" not in text


def test_junit_fails_only_what_fails_the_check(show):
    [suite] = ElementTree.fromstring(show("junit").encode())
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    error, warning, healthy = suite.iter("testcase")
    assert (error.get("file"), error.find("failure").get("type")) == (FILE, "overwrite")
    assert "in 2 runs" in error.findtext("failure")
    assert "é 😀" in error.get("name")
    assert "warning[overwrite]" in warning.findtext("system-out")
    assert (healthy.get("name"), list(healthy)) == ("healthy", [])
    assert "a gap" in suite.findtext("system-out")
    assert len(ElementTree.fromstring(show("junit", strict=True)).findall(".//failure")) == 2


def test_github_has_one_command_a_finding_and_recorded_text_starts_none(show):
    error, warning, *notices, total = show("github").split("\n")
    properties, message = re.fullmatch(r"::error ([^:]*)::(.*)", error).groups()
    properties = dict(pair.split("=") for pair in properties.split(","))
    assert unquote(properties["file"]) == FILE
    assert "100%25" in message
    assert warning.startswith("::warning file=")
    assert {notice.partition(" ")[0] for notice in notices} == {"::notice"}
    assert total == "agtrace: runs 4, findings 2, failing 1"
    assert show("github", fail_on=["overwrite"]).count("\n::error file=") == 1


def test_paths_are_from_the_repository_the_project_or_where_the_run_began(
    show, recorded, monkeypatch, tmp_path
):
    def path(**options):
        result = json.loads(show("sarif", **options))["runs"][0]["results"][0]
        return unquote(uri_of(result["locations"][0]))

    assert path(root=recorded.path / "src") == FILE.removeprefix("src/")
    assert path(root=tmp_path) == FILE
    monkeypatch.setenv("GITHUB_WORKSPACE", str(recorded.path.parent))
    assert path() == f"{recorded.path.name}/{FILE}"


def test_no_findings_is_still_a_document(show):
    assert json.loads(show("sarif", checked=Checked()))["runs"][0]["results"] == []
    assert ElementTree.fromstring(show("junit", checked=Checked())).get("failures") == "0"


def test_the_command_prints_the_document_alone_with_the_checks_status(recorded):
    done = recorded.agtrace("check", "--format", "sarif", status=1)
    assert len(json.loads(done.stdout)["runs"][0]["results"]) == 2
    assert not recorded.agtrace("check", "--format", "junit", "--json", status=2).stdout
