"""What the README and the first page of the manual show is what happens."""

import re
from pathlib import Path

import agtrace.demo

ROOT = Path(__file__).parent.parent


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_readmes_finding_is_printed_by_its_team(project):
    team = Path(agtrace.demo.__file__).with_name("teams") / "trip_budget.py"
    project.execute(project.python, project.write(team.read_text(), team.name).name)
    assert project.agtrace("check", status=1).stdout.startswith(first_block("README.md", ""))


def test_the_first_example_runs_and_replays(project):
    project.run(first_block("docs/recording.md", "python"))
    assert [write["key"] for write in project.events("write")] == ["facts", "draft"]
    project.assert_replays()
