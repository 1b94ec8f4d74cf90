import signal

import pytest
from hypothesis import settings

from support.project import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl+C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    """An empty folder for programs that run as real processes."""
    return Project(tmp_path)


@pytest.fixture(scope="session")
def session_store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def in_process(session_store, monkeypatch):
    """Let a test trace in its own process, which is far quicker: `agtrace.load(run)` reads it."""
    monkeypatch.setenv("AGTRACE_DIR", str(session_store))
