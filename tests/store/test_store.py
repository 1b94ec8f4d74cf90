"""Nothing is lost or doubled, whoever is killed, and a store that cannot be used says why."""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from agtrace.errors import AgtraceError
from agtrace.store import Store, database
from support.crashes import WRITER, kill_at_random

ONE_CLAIM = "import agtrace\nwith agtrace.trace('one'):\n    agtrace.claim('n', 1)"


@pytest.fixture
def store(project):
    return Store(project.path / ".agtrace")


def claims(store):
    return [event.value for event in store.recording("last").events if event.kind == "claim"]


@pytest.mark.parametrize(
    ("ending", "status"), [("os._exit(7)", 7), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)]
)
def test_an_abrupt_end_loses_nothing_and_is_listed_as_crashed(project, store, ending, status):
    project.run(
        f"""
        import os, agtrace
        @agtrace.agent
        def planner(state):
            for n in range(1000):
                state["plan"] = n
            {ending}
        planner(agtrace.shared({{}}))
        """,
        status=status,
    )
    recording = store.recording("last")
    assert [event.value for event in recording.events if event.kind == "write"] == [*range(1000)]
    assert recording.info.status == "crashed"


def test_killing_writers_and_folders_loses_and_doubles_nothing(project):
    for seed in range(4):
        kill_at_random(project, random.Random(seed))


def test_a_running_program_is_seen_as_it_goes(project, store):
    command = [sys.executable, project.write(WRITER), "acknowledged"]
    with subprocess.Popen(
        command, cwd=project.path, env=project.env, stdout=subprocess.PIPE
    ) as app:
        app.stdout.readline()
        early = store.find("last")
        time.sleep(0.05)
        later = store.find("last")
        app.kill()
    assert (early.status, later.status, store.find("last").status) == (
        "running",
        "running",
        "crashed",
    )
    assert 0 < early.events < later.events


@pytest.mark.parametrize("damage", [b"\xff{", b"\0", b'"kine"', b'"kind":[],"x"'])
def test_a_torn_or_damaged_record_costs_only_itself(project, store, damage):
    project.run(ONE_CLAIM + "\n    agtrace.claim('n', 2)\n    agtrace.claim('n', 3)")
    [segment] = store.folder.journals.iterdir()
    lines = segment.read_bytes().rstrip(b"\0").splitlines(keepends=True)
    lines[2], lines[4] = lines[2].replace(b'"kind"', damage), lines[4][:20]
    segment.write_bytes(b"".join(lines))
    assert claims(store) == [1, 3]
    assert store.recording("last").lost == 1


def test_a_forked_worker_with_a_run_of_its_own_ends_it(project, store):
    project.run("""
        import multiprocessing, agtrace
        worker = multiprocessing.get_context("fork").Process(target=agtrace.agent(print))
        worker.start(); worker.join()
    """)
    assert [run.status for run in store.runs()] == ["ok"]


def test_many_writers_and_readers_share_one_store(project, store):
    project.write(ONE_CLAIM)

    def write_then_read(_):
        project.execute(sys.executable, "app.py")
        return len(project.json("ls")), len(store.runs())

    with ThreadPoolExecutor(4) as pool:
        assert all(min(seen) >= 1 for seen in pool.map(write_then_read, range(4)))
    assert store.query("SELECT count(*), count(DISTINCT run) FROM events")[1] == [[4, 4]]


def test_someone_elses_shell_blocks_no_recording_and_gets_named(project, store, monkeypatch):
    project.run(ONE_CLAIM)
    store.runs()
    hold = f"import duckdb; held = duckdb.connect({str(store.folder.database)!r}); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    monkeypatch.setattr(database, "_PATIENCE", 0.2)
    with subprocess.Popen([sys.executable, "-uc", hold], **pipes) as shell:
        shell.stdout.readline()
        project.run(ONE_CLAIM)
        with pytest.raises(AgtraceError, match="Another program has"):
            store.runs()
        shell.communicate(b"\n")
    assert len(store.runs()) == 2


def test_changing_folder_does_not_move_the_store(project, store):
    project.run(ONE_CLAIM + "\n    import os; os.chdir('/')\n    agtrace.claim('n', 'x' * 200_000)")
    assert claims(store) == [1, "x" * 200_000]


def test_a_full_disk_gives_one_warning_and_a_run_that_is_never_called_clean(project):
    done = project.execute(
        sys.executable,
        project.write("""
            import os, resource, signal, agtrace
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            with agtrace.trace():
                agtrace.claim("n", 1)
                resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
                for _ in range(3):
                    agtrace.claim("n", os.urandom(200_000).hex())
            print("finished")
        """),
    )
    assert (done.stdout, done.stderr.count("agtrace:")) == ("finished\n", 1)
    assert Store(project.path / ".agtrace").recording("last").lost == 3
    assert "missing" in str(project.json("check")["coverage"])


def test_a_newer_format_is_refused_and_left_as_it_is(project, store):
    project.run(ONE_CLAIM)
    store.runs()
    with duckdb.connect(store.folder.database) as log:
        log.execute("UPDATE format SET version = version + 1")
    assert "Upgrade agtrace" in project.agtrace("ls", status=2).stderr


def test_a_newer_journal_is_refused_and_kept(project, store):
    project.run("import agtrace.events\nagtrace.events.FORMAT += 1\n" + ONE_CLAIM)
    [segment] = store.folder.journals.iterdir()
    assert "Upgrade agtrace" in project.agtrace("ls", status=2).stderr
    assert segment.exists()


@pytest.mark.parametrize("path", [".agtrace", ".agtrace/log.duckdb"])
def test_an_unreadable_store_gets_one_message(project, path):
    project.write(os.urandom(9000).hex(), path)
    failed = project.agtrace("ls", status=2)
    assert failed.stderr.startswith("agtrace: Cannot read the store")
    assert failed.stderr.count("\n") == 1
