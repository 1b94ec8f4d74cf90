"""What an earlier release stored still opens, audits and replays.

Each folder here is named after a format, and holds a store and an export that it wrote from
`team.py`. The store has one run in its log and one still in a journal. From format 2 on,
there is also an archive to which each of `services.py` added its part, and from format 3 on an
export of `backlog.py`.
"""

import lzma
import shutil
import tarfile
from pathlib import Path

import pytest

from agtrace.events import FORMAT

HERE = Path(__file__).parent

formats = pytest.mark.parametrize("version", range(1, FORMAT + 1))


def assert_usable(project, run):
    shutil.copy(HERE / "team.py", project.path)
    assert [(f["kind"], f["subject"]) for f in project.findings(run)] == [("overwrite", "budget")]
    assert project.events("tool", run)[0]["result"]["valid"][2:] == [2**70, "terms " * 2000]
    assert project.json("replay", run, "--", project.python, "team.py")["identical"]


@formats
def test_a_store(project, version):
    with tarfile.open(HERE / str(version) / "store.tar.xz") as archive:
        archive.extractall(project.path, filter="data")
    runs = project.json("ls")
    assert [run["status"] for run in runs] == ["ok", "ok"]
    project.agtrace("verify")
    for run in runs:
        assert_usable(project, run["id"])


@formats
def test_an_export(project, version):
    assert_usable(project, HERE / str(version) / "run.jsonl")


@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_an_archive(project, version):
    with tarfile.open(HERE / str(version) / "archive.tar.xz") as archive:
        archive.extractall(project.path, filter="data")
    [finding] = project.findings("--from", "archive")
    assert (finding["kind"], finding["agents"]) == ("dropped-context", ["planner", "refunder"])
    project.agtrace("export", "last", "--from", "archive", "-o", "run.jsonl")
    shutil.copy(HERE / "services.py", project.path)
    command = ("--alone", "--", project.python, "services.py")
    assert project.json("replay", "run.jsonl", *command)["identical"]


@pytest.mark.parametrize("version", range(3, FORMAT + 1))
def test_an_export_with_runs_of_items(project, version):
    packed = (HERE / str(version) / "backlog.jsonl.xz").read_bytes()
    (project.path / "run.jsonl").write_bytes(lzma.decompress(packed))
    assert project.events("write", "run.jsonl")[-1]["value"] == [f"job {n}" for n in range(2, 1000)]
    shutil.copy(HERE / "backlog.py", project.path)
    assert project.json("replay", "run.jsonl", "--", project.python, "backlog.py")["identical"]
