import json
from pathlib import Path

import pytest

from agtrace.store import Store
from agtrace.store.importing import import_files
from support.project import Project

DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture
def data():
    """The folder of real traces, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip(f"{DATA} is absent")
    return DATA


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One store for many tests, since making one is slow."""
    return Store(tmp_path_factory.mktemp("imported"))


@pytest.fixture
def imported(store, tmp_path):
    """Import bytes, or JSON values one a line, and return the runs with their events."""

    def run(*documents):
        file = tmp_path / "sample.json"
        lines = [d if isinstance(d, bytes) else json.dumps(d).encode() for d in documents]
        file.write_bytes(b"\n".join(lines))
        return list(store.recordings(import_files(store, [file])))

    return run


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """A project whose one run is of team.py, exported as run.jsonl."""
    project = Project(tmp_path_factory.mktemp("team"))
    project.run(Path(__file__).with_name("team.py").read_text())
    project.agtrace("export", "last", "-o", "run.jsonl")
    return project


@pytest.fixture
def records(team):
    """The records of that export, for a test to change."""
    return list(map(json.loads, (team.path / "run.jsonl").read_text().splitlines()))
