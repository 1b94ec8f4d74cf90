"""The `check` command and its report."""

import os
import time
from types import SimpleNamespace

import pytest

from agtrace.audit.markers import is_progress_marker
from agtrace.audit.settings import Settings

TEAM = """
import sys, agtrace

@agtrace.agent
def legal(state):
    state["risks"] = ["a lawsuit\\x1b[2J"] if "error" in sys.argv else "a lawsuit"

@agtrace.agent
def finance(state):
    state["risks"], password = type(state["kind"])(["runway"]), "sk-proj-abcdefghij0123456789ABCD"

with agtrace.trace(sys.argv[1]):
    state = agtrace.shared({"kind": [] if "error" in sys.argv else ""})
    legal(state)
    if "fixed" not in sys.argv:
        finance(state)
"""


@pytest.fixture
def record(project):
    file = project.write(TEAM)
    os.utime(file, (0, time.time() - 5))
    return lambda *arguments: project.execute(project.python, "app.py", *arguments)


def test_a_finding_reads_like_a_compiler_error_and_is_shown_once(project, record):
    record("deal", "error")
    record("deal", "error")
    report = project.agtrace("check", status=1).stdout
    assert report.count("error[overwrite]: finance replaced risks") == 1
    for part in (
        "--> app.py:9",
        "legal wrote risks",
        'app.py:5  state["risks"] = [',
        "why:",
        "fix:",
    ):
        assert part in report
    assert "in 2 runs" in report
    assert report.endswith("1 error in 2 runs.\n")
    assert "\x1b" not in report
    assert "abcdefghij" not in report

    first, second = project.findings()
    assert first["id"] == second["id"]
    assert first["run"] != second["run"]
    assert (first["agents"], first["subject"], first["location"]) == (
        ["legal", "finance"], "risks", "app.py:9",
    )  # fmt: skip

    project.write("# edited\n" + TEAM)
    assert 'state["risks"]' not in project.agtrace("check", status=1).stdout


def test_only_older_runs_failing_hints_at_latest(project, record):
    record("deal", "error")
    project.agtrace("export", "last", "-o", "old.jsonl")
    record("deal", "fixed")
    assert "--latest" in project.agtrace("check", status=1).stdout
    assert project.agtrace("check", "--latest").stdout == "No findings in 1 run.\n"
    assert len(project.findings("old.jsonl", "last", "old.jsonl")) == 1


def test_a_warning_fails_only_when_asked(project, record):
    record("deal")
    assert "warning[overwrite]" in project.agtrace("check", "--fail-on", "leak").stdout
    project.agtrace("check", "--strict", status=1)
    project.agtrace("check", "--fail-on", "leak,overwrite", status=1)
    assert "overwrite?" in project.agtrace("check", "--fail-on", "overwite", status=2).stderr


def test_no_run_to_check_is_never_a_pass(project):
    done = project.agtrace("check", "--json", status=2)
    assert done.stdout == ""
    assert "no runs" in done.stderr


def test_run_check_judges_only_the_runs_that_it_made(project, record):
    command = ("run", "--check", "--", project.python, "app.py", "deal")
    assert "error[overwrite]" in project.agtrace(*command, "error", status=1).stdout
    assert "No findings in 1 run" in project.agtrace(*command, "fixed").stdout


def test_what_an_async_main_does_itself_is_no_blind_spot(project):
    project.run(
        """
        import asyncio, agtrace

        async def main():
            agtrace.tool(lambda: 1)()
            await asyncio.to_thread(agtrace.agent(lambda: 2))

        with agtrace.trace():
            asyncio.run(main())
        """
    )
    assert project.agtrace("check").stdout == "No findings in 1 run.\n"


def test_a_run_with_blind_spots_is_not_called_clean(project):
    project.run(
        """
        import os, threading, agtrace
        with agtrace.trace("empty"):
            agtrace.tool(lambda: 1)()
        with agtrace.trace("partial"):
            agtrace.agent(lambda state: state.update(a=1))({"a": 0})
            stray = threading.Thread(target=agtrace.shared({}).update, args=[{"b": 1}])
            stray.start()
            stray.join()
            os._exit(0)
        """
    )
    report = project.agtrace("check").stdout
    assert report.startswith("No findings in what could be seen of 2 runs.")
    for spot in ("No agent acted", "cut off", "only inferred", "belongs to no agent: b"):
        assert spot in report
    assert len(project.json("check")["coverage"]) == 4


@pytest.mark.parametrize(
    ("key", "marks"),
    [
        *((key, True) for key in ("status", "job.status", "currentAgent", "temp:updated_at")),
        *((key, True) for key in ("__interrupt__", "thoughts[3]", "beat", "jobs[2].beat_at")),
        *((key, False) for key in ("draft", "next_payment", "steps", "status_code", "done")),
    ],
)
def test_progress_markers_are_the_usual_names_and_the_projects_own(key, marks):
    history = SimpleNamespace(settings=Settings(progress_keys=("beat*",)))
    assert is_progress_marker(history, key) is marks
