"""`pytest --agtrace`, on real suites in real processes."""

import os
import re
import sys
from xml.etree import ElementTree

import pytest

from agtrace.replay.replay import Replayer
from agtrace.store import Store
from support.faulty_team import TEAM
from support.model import mock_model
from support.needs import need_module
from support.project import APPS, Project

SUITE = """
    import multiprocessing, random, threading, unittest
    import agtrace, pytest
    from team import *

    def test_healthy():
        work()

    def test_faulty():
        random.random()
        work(careless=True)

    def test_traces_nothing():
        random.random()

    def test_warning():
        retitle()

    def test_own_trace():
        with agtrace.trace("inner"):
            work(careless=True)

    def test_fails_by_itself():
        work(careless=True)
        assert [object()] == [1, 2]

    @pytest.mark.parametrize("careless", [False, True], ids=["a/b::c", "with space"])
    def test_parameters(careless):
        work(careless)

    @pytest.mark.agtrace_expect("overwrite", agent="editor", subject="notes")
    def test_expected():
        work(careless=True)

    @pytest.mark.agtrace_expect("overwrite")
    def test_expected_but_absent():
        work()

    @pytest.mark.agtrace_expect("overwrite", subject="notes")
    def test_expected_and_another():
        work(careless=True)
        work(careless=True, key="plan")

    @pytest.mark.agtrace_expect("overwrit")
    def test_misspelt_marker():
        work()

    @pytest.fixture
    def own_fixture():
        work(careless=True)

    def test_own_fixture(own_fixture):
        pass

    @pytest.fixture(scope="module")
    def shared_fixture():
        work(careless=True)

    def test_shared_fixture(shared_fixture):
        pass

    @pytest.fixture
    def open_trace():
        with agtrace.trace("around"):
            yield

    def test_trace_in_a_fixture(open_trace):
        work(careless=True)

    @pytest.fixture
    def careless_teardown():
        yield
        work(careless=True)

    def test_teardown(careless_teardown):
        pass

    def test_thread():
        thread = threading.Thread(target=work, args=[True])
        thread.start()
        thread.join()

    def test_forked_child():
        lookup("parent")
        child = multiprocessing.get_context("fork").Process(target=work, args=[True])
        child.start()
        child.join()

    def test_moves_the_store(monkeypatch, tmp_path):
        monkeypatch.setenv("AGTRACE_DIR", str(tmp_path / "other"))
        with agtrace.trace("elsewhere"):
            work(careless=True)

    def test_skips():
        work()
        pytest.skip("not today")

    class TestCase(unittest.TestCase):
        def test_unittest(self):
            work(careless=True)

    @pytest.mark.asyncio
    @pytest.mark.parametrize("careless", [False, True])
    async def test_asyncio(careless):
        await race(careless)

    @pytest.fixture(scope="module")
    def anyio_backend():
        return "asyncio"

    @pytest.fixture(scope="module")
    async def server(anyio_backend):
        yield

    @pytest.mark.anyio
    @pytest.mark.parametrize("careless", [False, True])
    async def test_anyio(careless):
        await race(careless)

    @pytest.mark.anyio
    @pytest.mark.parametrize("careless", [False, True])
    async def test_anyio_on_a_shared_loop(server, careless):
        await race(careless)
"""
PASSING = {
    "test_healthy", "test_traces_nothing", "test_warning", "test_parameters[a/b::c]",
    "test_expected", "test_asyncio[False]", "test_anyio[False]",
    "test_anyio_on_a_shared_loop[False]",
}  # fmt: skip
PLUGINS = "-p agtrace -p asyncio -p anyio -p xdist"


class Suite(Project):
    def __init__(self, path, tests):
        super().__init__(path)
        # The frameworks that are installed bring slow plugins of their own.
        self.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": PLUGINS}
        self.write("[pytest]\nasyncio_default_fixture_loop_scope = function", "pytest.ini")
        self.write(TEAM, "tests/team.py")
        self.write(tests, "tests/test_team.py")

    def pytest(self, *arguments, status=None):
        """Return the output, and for each test that did not pass its outcome and its text."""
        report = self.path / "report.xml"
        done = self.execute(
            sys.executable, "-m", "pytest", "--strict-markers", f"--junitxml={report}", *arguments,
            status=status,
        )  # fmt: skip
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
        outcomes = {}
        for case in cases:
            outcomes.setdefault(case.get("name"), []).extend((end.tag, end.text) for end in case)
        return done.stdout + done.stderr, outcomes

    def runs(self):
        return {run.name: run for run in Store(self.path / ".agtrace").runs()}

    def divergence(self, name, monkeypatch):
        monkeypatch.setattr(os, "environ", self.env)
        replayer = Replayer.of(Store(self.path / ".agtrace"), self.runs()[name].id)
        return replayer.replay().verdict.divergence


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    suite = Suite(tmp_path_factory.mktemp("suite"), SUITE)
    suite.output, suite.outcomes = suite.pytest("--agtrace", status=1)
    return suite


def kinds_of(outcomes):
    return {name: [kind for kind, _ in ends] for name, ends in outcomes.items()}


def test_an_error_finding_is_one_failure_of_its_test(judged):
    expected = {name: [] if name in PASSING else ["failure"] for name in judged.outcomes}
    expected |= {"test_skips": ["skipped"], "test_teardown": ["error"]}
    assert kinds_of(judged.outcomes) == expected
    assert judged.outcomes.keys() > PASSING


def test_each_such_failure_is_the_finding(judged):
    others = {"test_fails_by_itself", "test_expected_but_absent", "test_misspelt_marker"}
    for name in judged.outcomes.keys() - PASSING - others - {"test_skips"}:
        assert judged.outcomes[name][0][1].count("error[overwrite]") == 1, name


def test_the_command_in_a_failure_replays_that_test_alone_and_offline(judged):
    [(_, text)] = judged.outcomes["test_faulty"]
    assert "tests/team.py:" in text
    replayed = judged.assert_replays(re.search(r"agtrace replay (\w+)", text)[1])
    assert "1 passed" in replayed
    assert "LIVE" not in replayed


@pytest.mark.parametrize(
    "name",
    [
        "inner",
        "tests/test_team.py::test_fails_by_itself",
        "tests/test_team.py::test_parameters[a/b::c]",
        "tests/test_team.py::test_shared_fixture (fixture shared_fixture)",
        "tests/test_team.py::test_asyncio[True]",
        "tests/test_team.py::test_anyio[True]",
    ],
)
def test_a_run_of_a_test_replays(judged, name, monkeypatch):
    assert judged.divergence(name, monkeypatch) is None


def test_a_run_is_named_by_its_test_and_only_tests_that_trace_have_one(judged):
    runs = judged.runs()
    assert runs["tests/test_team.py::test_healthy"].status == "ok"
    assert runs["tests/test_team.py::test_fails_by_itself"].status == "error"
    assert runs["inner"].opened.test == "tests/test_team.py::test_own_trace"
    assert not [name for name in runs if "traces_nothing" in name or "own_trace" in name]
    assert not [run for run in runs.values() if run.opened.implicit]


def test_a_test_that_fails_by_itself_keeps_its_failure_and_shows_the_finding(judged):
    [(_, text)] = judged.outcomes["test_fails_by_itself"]
    assert "AssertionError" in text
    assert re.search(r"Captured agtrace call -+\nerror\[overwrite\]", judged.output)


def test_the_marker_insists_on_its_finding_and_excuses_no_other(judged):
    text = {name: ends[0][1] for name, ends in judged.outcomes.items() if ends}
    assert "lacks a finding that it expects: overwrite" in text["test_expected_but_absent"]
    assert "plan" in text["test_expected_and_another"]
    assert "Did you mean overwrite?" in text["test_misspelt_marker"]


def test_warnings_are_in_the_summary(judged):
    assert re.search(r"= agtrace =+\nwarning\[overwrite\]: .*title", judged.output)


def test_xdist_gives_the_same_outcomes_summary_and_replays(judged, tmp_path, monkeypatch):
    suite = Suite(tmp_path, SUITE)
    output, outcomes = suite.pytest("--agtrace", "-n", "2", status=1)
    assert kinds_of(outcomes) == kinds_of(judged.outcomes)
    totals = re.search(r"Runs checked: .*", judged.output)[0]
    assert totals in output
    assert suite.divergence("tests/test_team.py::test_asyncio[True]", monkeypatch) is None


def test_without_the_flag_the_installed_plugin_loads_nothing_and_stores_nothing(project):
    project.write(
        """
        import sys, pytest

        @pytest.mark.agtrace_expect("overwrite")
        def test_inert():
            ours = {name for name in sys.modules if name.startswith("agtrace")}
            assert ours == {"agtrace", "agtrace.errors", "agtrace.pytest_plugin"}
        """,
        "test_inert.py",
    )
    project.execute(sys.executable, "-m", "pytest", "--strict-markers")
    assert not (project.path / ".agtrace").exists()


def test_runs_replay_when_pytest_began_below_its_rootdir(tmp_path, monkeypatch):
    suite = Suite(tmp_path, SUITE)
    suite.path = tmp_path / "tests"
    suite.pytest("--agtrace", "-k", "test_healthy or test_own_trace", status=1)
    assert suite.divergence("tests/test_team.py::test_healthy", monkeypatch) is None
    assert suite.divergence("inner", monkeypatch) is None


def test_settings_the_baseline_and_strictness_apply(tmp_path):
    tests = """
        from team import *
        def test_old(): work(careless=True)
        def test_suppressed(): work(careless=True, key="scratch")
        def test_new(): work(careless=True, key="plan")
        def test_warning(): retitle()
    """
    suite = Suite(tmp_path, tests)
    suite.write('[[tool.agtrace.suppress]]\nsubject = "scratch"\nreason = "Ours"', "pyproject.toml")
    suite.pytest("--agtrace", "-k", "test_old", status=1)
    suite.agtrace("check", "--write-baseline", "known.json")

    _, outcomes = suite.pytest("--agtrace-baseline=known.json", "--agtrace-fail-on=overwrite")

    assert {name for name, ends in outcomes.items() if ends} == {"test_new", "test_warning"}


def test_a_gate_that_could_check_nothing_is_a_usage_error(tmp_path):
    suite = Suite(tmp_path, "def test_nothing(): pass")
    assert "Nothing was checked" in suite.pytest("--agtrace", status=0)[0]
    suite.env["AGTRACE_DISABLE"] = "1"
    assert "AGTRACE_DISABLE is set" in suite.pytest("--agtrace", status=4)[0]


def test_the_fixture_replays_a_checked_in_run_and_fails_when_the_code_departs(tmp_path):
    tests = """
        def test_same(agtrace_replay): agtrace_replay("run.jsonl", "tests/app.py")
        def test_changed(agtrace_replay): agtrace_replay("run.jsonl", "tests/app.py", "careless")
        def test_no_file(agtrace_replay): agtrace_replay("gone.jsonl", "tests/app.py")
        def test_no_command(agtrace_replay): agtrace_replay("run.jsonl")
    """
    suite = Suite(tmp_path, tests)
    suite.write("import sys, team\nteam.work(careless=len(sys.argv) > 1)", "tests/app.py")
    suite.record("tests/app.py")
    suite.agtrace("export", "last", "-o", "run.jsonl")
    suite.path = tmp_path / "tests"

    output, outcomes = suite.pytest("-s", status=1)

    assert outcomes["test_same"] == []
    assert "the replay of run.jsonl diverged" in outcomes["test_changed"][0][1]
    assert "Cannot read" in outcomes["test_no_file"][0][1]
    assert "Name the program too" in outcomes["test_no_command"][0][1]
    assert "LIVE" not in output


@pytest.mark.slow
def test_a_framework_team_with_no_decorator_is_judged_and_replays(tmp_path, monkeypatch):
    need_module("langgraph")
    tests = f"""
        import runpy
        def test_ok(): runpy.run_path("{APPS}/langgraph_inplace_ok.py")
        def test_bad(): runpy.run_path("{APPS}/langgraph_inplace_bad.py")
    """
    suite = Suite(tmp_path, tests)
    with mock_model() as url:
        suite.use_model(url)
        _, outcomes = suite.pytest("--agtrace", status=1)
    assert outcomes["test_ok"] == []
    assert "error[discarded-write]" in outcomes["test_bad"][0][1]
    assert suite.divergence("tests/test_team.py::test_bad", monkeypatch) is None
