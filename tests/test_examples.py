"""Every example is healthy as it stands, has the fault that its README names, and replays."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from agtrace.audit.audit import audit
from agtrace.replay.replay import Replayer
from agtrace.store import Store

EXAMPLES = Path(__file__).parent.parent / "examples"
ROW = re.compile(r"^\| \[(\w+\.py)\].* (error|warning) `([a-z-]+)` \|$", re.MULTILINE)
PROMISED = {
    file: (severity, kind)
    for file, severity, kind in ROW.findall((EXAMPLES / "README.md").read_text())
}


def run_and_replay(project, file, *switches):
    """Return an example's findings, once it is known to replay."""
    done = project.execute(sys.executable, EXAMPLES / file, *switches)
    assert done.stdout.strip()
    assert not done.stderr
    replayer = Replayer.of(Store(project.path / ".agtrace"), "last")
    assert replayer.replay(stdout=subprocess.DEVNULL).verdict.divergence is None
    return [(finding.severity, finding.kind) for finding in audit(replayer.recording).findings]


def test_the_readme_lists_every_example():
    assert sorted(PROMISED) == sorted(file.name for file in EXAMPLES.glob("*.py"))


@pytest.mark.parametrize("file", PROMISED)
def test_an_example_is_healthy(project, file):
    assert run_and_replay(project, file) == []


@pytest.mark.parametrize("file", PROMISED)
def test_its_switch_plants_one_fault(project, file):
    assert run_and_replay(project, file, "--fault") == [PROMISED[file]]
