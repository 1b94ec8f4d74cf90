"""`check` on other processes: the report is the same, whatever happens to them."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from xml.etree import ElementTree

import duckdb
import pytest

from agtrace.audit import check as checking
from agtrace.audit.settings import Settings
from agtrace.store.archive.writer import archive
from support.cluster import dask_cluster
from support.hosts import Host
from support.needs import need_module
from support.s3 import SECRET

RUNS = 600
SETTINGS = """
    [tool.agtrace]
    severity.overwrite = "warning"
    detectors.dear = "checks:dear"
"""
# Its witness holds what cannot be pickled. `before` is the first thing that it does with a run.
DETECTOR = """
    import os, signal, time
    from agtrace.audit.finding import Exhibit, Finding
    from agtrace.events import Handoff, Tool
    from limits import LIMIT

    def dear(history):
        number = history.of(Handoff)[0].payload["number"]
        {before}
        for call in history.of(Tool):
            if call.result["price"] > LIMIT:
                yield Finding(
                    kind="dear", severity="warning", agents=(call.agent,), subject="price",
                    message="Too dear.",
                    witness=(Exhibit("acted", call, "got", call.result.keys()),),
                )
"""
DIE = "os.kill(os.getpid(), signal.SIGKILL)"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A store that takes more than one parcel, and its archive."""
    shop = Host(tmp_path_factory.mktemp("shop"))
    shop.serve("whole", 0, RUNS)
    archive(shop.store, str(shop.path / "archive"))
    return shop


@pytest.fixture
def analyst(host, recorded):
    analyst = host("analyst")
    analyst.env |= {"AGTRACE_DIR": str(recorded.store.folder.path), "PYTHONDONTWRITEBYTECODE": "1"}
    analyst.write(SETTINGS, "pyproject.toml")
    analyst.write("LIMIT = 390", "limits.py")
    analyst.detect = lambda before: analyst.write(DETECTOR.format(before=before), "checks.py")
    analyst.detect("")
    return analyst


def die_once(analyst):
    mark = repr(str(analyst.path / "died"))
    analyst.detect(f"if number == 300 and not os.path.exists({mark}): open({mark}, 'w'); {DIE}")


@pytest.mark.parametrize("archived", [False, True])
def test_workers_give_the_report_of_one_process_with_the_projects_settings(
    analyst, recorded, archived
):
    command = ("check", "--from", recorded.path / "archive") if archived else ("check",)
    alone, shared = (analyst.agtrace(*command, "--jobs", jobs, status=1) for jobs in (1, 2))
    assert shared.stdout == alone.stdout
    assert all(kind in shared.stdout for kind in ("warning[overwrite]", "warning[dear]"))
    assert f"in {RUNS // 25} runs" in shared.stdout
    assert shared.stderr.endswith(f"Checking runs: {RUNS} of {RUNS}\n")


@pytest.mark.parametrize(("events_a_worker", "workers"), [(10**6, 0), (100, 3)])
def test_workers_start_only_where_they_pay(recorded, monkeypatch, events_a_worker, workers):
    monkeypatch.setattr(checking, "_EVENTS_A_WORKER", events_a_worker)
    monkeypatch.setattr(checking, "_cores", lambda: 3)
    before = dict(os.environ)
    hired = checking._hire(recorded.store.consignment(None, False), Settings(), None, None)
    assert (hired.count() if hired else 0) == workers
    assert os.environ == before


def test_a_file_named_like_a_module_does_not_reach_the_workers(analyst):
    analyst.write("raise SystemExit('imported')", "pickle.py")
    command = "import sys; from agtrace.cli import main; main()"
    done = analyst.execute(sys.executable, "-P", "-c", command, "check", "last", "--jobs", 2)
    assert "in 1 run" in done.stdout


def test_a_worker_that_dies_costs_no_run(analyst):
    expected = analyst.json("check", "--jobs", 1)
    die_once(analyst)
    assert analyst.json("check", "--jobs", 2) == expected
    assert (analyst.path / "died").exists()


def test_a_run_that_kills_every_worker_is_reported_with_its_parcel(analyst):
    analyst.detect(f"if number == 300: {DIE}")
    done = analyst.agtrace("check", "--json", "--jobs", 2, status=2)
    report = json.loads(done.stdout)
    assert 0 < len(report["runs"]) == RUNS - len(report["unreadable"]) < RUNS
    assert "died" in done.stderr
    assert done.stderr.count("\n") < 30


@pytest.mark.parametrize(("send", "stop"), [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)])
def test_workers_end_with_the_command(analyst, send, stop):
    analyst.detect("open(f'{os.getpid()}.begun', 'w'); time.sleep(600)")
    command = [sys.executable, "-m", "agtrace", "check", "--jobs", "2"]
    with subprocess.Popen(
        command, cwd=analyst.path, env=analyst.env, stderr=subprocess.PIPE, process_group=0
    ) as check:
        while len(list(analyst.path.glob("*.begun"))) < 2:
            assert check.poll() is None
            time.sleep(0.05)
        send(check.pid, stop)
        # The workers hold the pipe open for as long as they live.
        assert b"Traceback" not in check.communicate(timeout=60)[1]


def test_a_damaged_run_is_reported_in_every_format_and_never_passes(host):
    shop = host("shop")
    shop.serve("whole", 2, 3)
    damaged = shop.store.runs()[1].id
    with duckdb.connect(shop.store.folder.database) as log:
        log.execute("""UPDATE parts SET opened = '{"kind": "opened"}' WHERE id = ?""", [damaged])

    def report(*options):
        done = shop.agtrace("check", *options, status=2)
        assert done.stderr.startswith(f"agtrace: Run {damaged} was left out. A record is damaged")
        return done.stdout

    assert report() == "No findings in 2 runs. More could not be checked.\n"
    assert ElementTree.fromstring(report("--format", "junit").encode()).get("errors") == "1"
    [invocation] = json.loads(report("--format", "sarif"))["runs"][0]["invocations"]
    assert invocation["executionSuccessful"] is False
    assert report("--format", "github").startswith("::error ")
    report("--write-baseline", "known.json")
    assert not (shop.path / "known.json").exists()


def test_a_detector_that_fails_on_one_run_spares_the_others(analyst):
    analyst.detect("1 / (number - 300)")
    report = json.loads(analyst.agtrace("check", "--json", status=2).stdout)
    [failed] = report["unreadable"]
    assert "ZeroDivisionError" in failed["message"]
    assert len(report["runs"]) == RUNS - 1


@pytest.mark.slow
def test_a_cluster_reads_a_bucket_with_todays_detectors_and_survives_a_worker(
    analyst, bucket, tmp_path
):
    need_module("distributed")
    url = bucket.url(tmp_path.name)
    analyst.agtrace("archive", url)
    expected = analyst.json("check", "--from", url, "--jobs", 1)
    with dask_cluster(2) as cluster:
        die_once(analyst)
        assert analyst.json("check", "--from", url, "--dask", cluster.address) == expected
        assert sorted(worker.poll() or 0 for worker in cluster.workers) == [-signal.SIGKILL, 0]

        analyst.write("LIMIT = 0", "limits.py")
        findings = analyst.json("check", "--dask", cluster.address)["findings"]
        assert sum(finding["kind"] == "dear" for finding in findings) == 2 * RUNS
        assert SECRET[-10:] not in cluster.log.read_text()


@pytest.mark.slow
def test_a_scheduler_that_is_not_there_is_one_message(analyst):
    need_module("distributed")
    analyst.env["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "1s"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        said = analyst.agtrace("check", "--dask", address, status=2).stderr
    assert said.startswith(f"agtrace: Cannot use the Dask cluster at {address}")
    assert said.count("\n") == 1
