"""What the README and the manual show is what happens.

The examples of the other pages need a server or several files, and run with their topics' tests.
"""

import re
from pathlib import Path

import pytest
import typer.main

from agtrace.audit.configuration import load_settings
from agtrace.cli import app
from support.needs import need_module

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    found = re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [text for kind, text in found if kind == language]


def test_the_readmes_program_gives_the_finding_shown(project):
    project.record(project.write(blocks("README.md", "python")[0]).name)
    assert project.agtrace("check", status=1).stdout.startswith(blocks("README.md", "text")[0])
    project.assert_replays()


@pytest.mark.parametrize("page", ["recording.md", "processes.md"])
def test_an_example_runs_clean_and_replays(project, page):
    project.run(blocks(f"docs/{page}", "python")[0])
    assert len(project.events("agent")) == 2
    assert project.findings() == []
    project.assert_replays()


@pytest.mark.slow
def test_the_opentelemetry_examples_run(project):
    need_module("smolagents")
    receive, send = blocks("docs/opentelemetry.md", "python")
    project.run(f"""{receive}
import agtrace, opentelemetry.trace, smolagents
opentelemetry.trace.set_tracer_provider(provider)
{send}
smolagents.FinalAnswerTool()("done")
""")
    assert project.events("tool")[0]["name"] == "final_answer"


def test_the_pytest_examples_pass(project):
    expecting, replaying = blocks("docs/ci.md", "python")
    project.write("""
        import agtrace
        @agtrace.agent
        def writer(state): state["draft"] = "Tides follow the moon."
        @agtrace.agent
        def editor(state): state["draft"] = ""
        def refund():
            state = agtrace.shared({})
            writer(state), editor(state)
        if __name__ == "__main__":
            refund()
    """)
    project.execute(project.python, "app.py", "refund")
    (project.path / "tests" / "runs").mkdir(parents=True)
    project.agtrace("export", "last", "-o", "tests/runs/refund.jsonl")
    tests = f"import app, pytest\n{expecting.replace('...', 'app.refund()')}\n{replaying}"
    project.write(tests, "test_team.py")
    assert "2 passed" in project.execute(project.python, "-m", "pytest", "--agtrace").stdout


def test_the_hosts_shown_are_accepted(project, monkeypatch):
    project.write(blocks("docs/processes.md", "toml")[0], "pyproject.toml")
    monkeypatch.chdir(project.path)
    assert "localhost:8001" in load_settings().propagate_to


@every_page
def test_each_command_and_option_shown_exists(page):
    commands = typer.main.get_command(app).commands
    text = page.read_text()
    for line in re.findall(
        r"(?:^\$? ?|`|bin/)agtrace ([a-z]+(?: +[^`#&\n]*)?)", text, re.MULTILINE
    ):
        name, *words = line.partition(" -- ")[0].replace("[", " ").replace("]", " ").split()
        if f"\nagtrace {line}" in text and line not in "".join(blocks(page, "sh")):
            continue  # a sentence that begins with the name
        known = {option for p in commands[name].params for option in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if re.fullmatch(r"--?[a-z-]+", word)} - {"--"} <= known, line


@every_page
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
