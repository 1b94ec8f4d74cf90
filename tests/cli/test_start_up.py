"""The commands that are run most often load nothing slow that they can do without."""

import sys

import pytest

TEAM = """
    import agtrace
    agtrace.agent(name="scout")(lambda notes: notes.append("b"))(agtrace.shared(["a"]))
"""


@pytest.mark.parametrize(
    "command", ["ls", "show last --json", "check", "check last --fail-on loop"]
)
def test_a_small_store_is_read_without_the_slow_libraries(project, command):
    project.run(TEAM)
    done = project.execute(sys.executable, "-X", "importtime", "-m", "agtrace", *command.split())
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "duckdb" in loaded
    assert not loaded & {"pyarrow", "numpy", "pydantic", "asyncio", "agtrace.tracer.scribe"}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [("show", "Missing argument"), ("import", "Missing argument"), ("check --jobs x", "--jobs")],
)
def test_what_is_missing_or_no_number_is_still_refused(project, command, complaint):
    assert complaint in project.agtrace(*command.split(), status=2).stderr
