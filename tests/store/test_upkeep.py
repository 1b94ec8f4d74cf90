"""`verify` and `prune`."""

import subprocess
import sys

import duckdb
import pytest

from agtrace.store import Store, upkeep
from support.crashes import WRITER

RUNS = """
import os, agtrace
for n in range({runs}):
    with agtrace.trace(f"run {{n}}"):
        for _ in range(3):
            agtrace.claim("size", ["five hundred", os.urandom({size}).hex()])
"""


@pytest.fixture
def store(project):
    project.run(RUNS.format(runs=2, size=5000))
    return Store(project.path / ".agtrace")


def test_an_untouched_store_is_whole(project, store):
    assert project.json("verify", status=0) == {"whole": True, "problems": []}


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ("UPDATE events SET agent = 'other' WHERE seq = 2", "event 2 was changed"),
        ("UPDATE events SET data = replace(data, 'size', 'area')", "event 1 was changed"),
        (
            "UPDATE attachments SET data = replace(data, 'five', 'nine')",
            "`piece` record was changed",
        ),
        ("UPDATE parts SET status = 'error'", "its row was changed"),
        ("DELETE FROM events WHERE seq = 3", "1 of its records are missing"),
        ("DELETE FROM attachments", "of a stored value is missing"),
        ("DELETE FROM parts WHERE name = 'run 0'", "that opens it is missing"),
    ],
)
def test_a_change_to_the_log_is_found(store, damage, expected):
    store.runs()
    with duckdb.connect(store.folder.database) as log:
        log.execute(damage)
    assert expected in "\n".join(upkeep.verify(store))


def test_a_change_to_a_journal_is_found(project, store):
    segment = min(store.folder.journals.iterdir())
    segment.write_bytes(segment.read_bytes().replace(b'"size"', b'"area"', 1))
    assert "1 of its records are missing" in project.agtrace("verify", status=1).stdout


def test_a_truncated_log_is_found(project, store):
    store.runs()
    store.folder.database.write_bytes(store.folder.database.read_bytes()[:20_000])
    assert "Cannot read the store" in project.agtrace("verify", status=1).stdout


def test_prune_frees_the_disk_and_spares_running_runs(project):
    store = Store(project.path / ".agtrace")
    command = [sys.executable, project.write(WRITER.replace("0.002", "0.5"), "writer.py"), "seen"]
    with subprocess.Popen(
        command, cwd=project.path, env=project.env, stdout=subprocess.PIPE
    ) as app:
        try:
            app.stdout.readline()
            project.run(RUNS.format(runs=10, size=600_000))
            assert project.json("prune", "--older-than", "1h")["deleted"] == []
            before = store.folder.database.stat().st_size
            pruned = project.json("prune", "--keep", 1)
            after = store.folder.database.stat().st_size  # before a read folds in newer events
        finally:
            app.kill()
    assert (len(pruned["deleted"]), len(pruned["spared"])) == (9, 1)
    assert [run.name for run in store.runs()] == ["run 9", "writer"]
    assert after < before / 2
    assert list(upkeep.verify(store)) == []


def test_prune_deletes_nothing_unless_told_what(project, store):
    project.agtrace("prune", status=2)
    project.agtrace("prune", "last", "nonesuch", status=2)
    project.agtrace("prune", "--older-than", "soon", status=2)
    project.agtrace("prune", "last")
    assert [run.name for run in store.runs()] == ["run 0"]
