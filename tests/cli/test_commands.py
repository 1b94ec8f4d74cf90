"""`run`, `ls`, `show`, `sql` and `demo`, as real processes."""

import signal
import subprocess
import sys
import venv
from importlib.metadata import version

import pytest

TEAM = """
import agtrace
@agtrace.tool
def search(query):
    return ["a fact"]
@agtrace.agent
def researcher(state):
    state["facts"] = search("tides")
with agtrace.trace("article", goal="A summary"):
    researcher(agtrace.shared({"facts": []}))
"""


def test_the_version_is_that_of_the_installed_package(project):
    assert project.agtrace("--version").stdout == f"agtrace {version('agtrace')}\n"


def test_ls_lists_the_newest_first_and_a_prefix_names_a_run(project):
    project.run(TEAM)
    project.run(TEAM.replace("article", "second"))
    newest, oldest = project.json("ls")
    assert (newest["name"], oldest["name"], oldest["status"]) == ("second", "article", "ok")
    assert oldest["id"] in project.agtrace("ls").stdout
    assert len(project.events(run=oldest["id"][:8])) == oldest["events"]


def test_show_gives_a_call_as_one_event_with_its_result(project):
    project.run(TEAM)
    [call], [write] = project.events("tool"), project.events("write")
    assert (call["agent"], call["name"]) == ("researcher", "search")
    assert (call["arguments"], call["result"]) == ({"query": "tides"}, ["a fact"])
    assert (write["key"], write["value"]) == ("facts", ["a fact"])
    assert 'app.py:7  facts = ["a fact"] replaces #1' in project.agtrace("show", "last").stdout


def test_show_gives_awkward_values_as_strict_json(project):
    value = r"""[float("nan"), 2**70 + 1, "\ud800", b"\xff", {"$type": "Order", "id": 1}]"""
    project.run(f"import agtrace\nagtrace.claim('odd', {value})")
    shown = ["nan", 2**70 + 1, r"\ud800", "ÿ", {"$type": "Order", "id": 1}]
    assert project.events("claim")[0]["value"] == shown
    assert str(2**70 + 1) in project.agtrace("show", "last").stdout


def test_sql_sees_the_same_events_and_whole_values(project):
    project.run(TEAM.replace('["a fact"]', "[str(n) * 300 for n in range(50)]"))
    rows = project.json("sql", "SELECT seq, kind, agent FROM events ORDER BY seq")
    assert rows == [{key: e[key] for key in ("seq", "kind", "agent")} for e in project.events()]
    [write] = project.json("sql", "SELECT name, value, replaces FROM writes JOIN runs ON run = id")
    assert write == {"name": "article", "value": [str(n) * 300 for n in range(50)], "replaces": 1}


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM events",
        "COPY events TO 'copy.csv'",
        "SELECT * FROM read_text('app.py')",
        "SELECT 1; SELECT 2",
        "SELECT nonsense",
    ],
)
def test_sql_only_reads_the_log(project, query):
    project.run(TEAM)
    assert project.agtrace("sql", query, status=2).stderr.count("\n") == 1
    assert project.events()
    assert not (project.path / "copy.csv").exists()


@pytest.mark.parametrize("command", ["show", "check", "replay"])
def test_a_wrong_run_or_an_empty_store_gets_one_message(project, command):
    assert "There are no runs" in project.agtrace(command, "last", status=2).stderr
    assert not (project.path / ".agtrace").exists()
    project.run(TEAM)
    failed = project.agtrace(command, "nonesuch", "--json", status=2)
    assert (failed.stdout, failed.stderr.count("\n")) == ("", 1)
    assert "no run 'nonesuch'" in failed.stderr


def test_recorded_text_cannot_drive_the_terminal(project):
    project.run(TEAM.replace("article", r"\x1b]0;x\x07[red]").replace('"facts"', r'"\x1b[2J\r"'))
    for command in (["ls"], ["show", "last"], ["sql", "SELECT key FROM events"]):
        printed = project.agtrace(*command).stdout
        assert not {"\x1b", "\x07"} & set(printed)
        assert "\\x1b" in printed


def test_run_passes_streams_and_the_exit_status_through(project):
    project.write("""
        import sys, agtrace
        agtrace.claim("line", input())
        print("out"); print("err", file=sys.stderr); sys.exit(5)
    """)
    done = project.record("app.py", status=5, input="typed\n")
    assert (done.stdout, done.stderr) == ("out\n", "err\n")
    assert [(run["name"], run["status"]) for run in project.json("ls")] == [("app", "error")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_run_passes_signals_through(project, number):
    project.write("import time, agtrace\nagtrace.claim('n', 1)\nprint(flush=True)\ntime.sleep(60)")
    command = [sys.executable, "-m", "agtrace", "run", "--", sys.executable, "app.py"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project.path, env=project.env, **pipes) as running:
        running.stdout.readline()
        running.send_signal(number)
        running.communicate()
    assert running.returncode == -number


def test_run_keeps_only_the_programs_own_trace(project):
    project.write(TEAM)
    project.record("app.py")
    assert [run["name"] for run in project.json("ls")] == ["article"]
    project.assert_replays()


def test_run_leaves_the_programs_own_sitecustomize_working(project):
    project.write("import builtins\nbuiltins.customised = True", "site/sitecustomize.py")
    project.env["PYTHONPATH"] = str(project.path / "site")
    project.write(TEAM + "assert customised")
    project.record("app.py")


def test_a_run_that_recorded_nothing_says_why(project):
    venv.create(project.path / "bare")
    reasons = {
        "used no agent": [sys.executable, "-c", "print(1)"],
        "is not installed in": ["bare/bin/python", "-c", "print(1)"],
        "started no Python": ["echo", "1"],
    }
    for reason, command in reasons.items():
        done = project.agtrace("run", "--", *command)
        assert done.stdout == "1\n"
        assert reason in done.stderr
        assert reason in project.agtrace("run", "--check", "--", *command, status=2).stderr
    assert project.json("ls") == []
    assert "Cannot run nonesuch" in project.agtrace("run", "--", "nonesuch", status=2).stderr


def test_the_demo_shows_the_four_faults_and_a_healthy_run_and_each_replays(project):
    printed = project.agtrace("demo").stdout
    assert all(text in printed for text in ("500", "800", "agtrace replay"))
    assert "--> .agtrace/demo/invoice.py:" in printed
    runs = {run["id"]: run["name"] for run in project.json("ls")}
    assert printed.partition("agtrace replay ")[2].split()[0] in runs
    findings = project.json("check", status=1)["findings"]
    assert sorted((runs[f["run"]], f["kind"], f["severity"]) for f in findings) == [
        ("company-profile", "unresolved-conflict", "error"),
        ("invoice", "stale-read", "error"),
        ("refund-desk", "dropped-context", "error"),
        ("trip-budget", "overwrite", "error"),
    ]
    assert len(runs) == 5
    for run in runs:
        project.assert_replays(run)
