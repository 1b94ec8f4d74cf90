"""One store for all tests of the viewer: the demo, a chat with a model, and hostile text."""

from pathlib import Path

import pytest

from agtrace.store import Store
from support.model import mock_model
from support.project import Project

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def stocked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("viewer"))
    project.agtrace("demo")
    with mock_model() as url:
        project.use_model(url)
        for program in sorted(PROGRAMS.glob("*.py")):
            project.execute(project.python, program)
    return project


@pytest.fixture(scope="session")
def ids(stocked):
    """The id of the newest run of each name."""
    runs = Store(stocked.path / ".agtrace").runs()
    return {run.name.partition(" ")[0]: run.id for run in reversed(runs)}
