import re
from pathlib import Path

import pytest

from agtrace.audit.kinds import KINDS

PAGE = (Path(__file__).parents[2] / "docs" / "findings.md").read_text(encoding="utf-8")
IMPORTS = "import asyncio, agtrace; from typing import TypedDict\n\n"


@pytest.mark.slow
def test_each_kind_has_an_example_that_gives_the_finding_shown(project):
    pytest.importorskip("langgraph")
    shown = []
    for kind in KINDS:
        section = PAGE.partition(f"\n## {kind}\n")[2]
        code, printed = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
        file = re.search(r"--> (\w+\.py)", printed)[1]
        project.execute(project.python, project.write(IMPORTS + code, file).name)
        shown.append((printed.partition(":")[0], re.search(r"--> (\S+)", printed)[1]))
    found = [(f"{f['severity']}[{f['kind']}]", f["location"]) for f in project.findings()]
    assert sorted(found) == sorted(shown)
