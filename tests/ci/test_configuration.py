"""`[tool.agtrace]`: what it accepts, what it says of the rest, and what it changes."""

import re
from pathlib import Path
from textwrap import dedent

import msgspec
import pytest

import agtrace
from agtrace.audit.audit import audit
from agtrace.audit.configuration import load_settings
from agtrace.audit.settings import Settings
from agtrace.errors import AgtraceError

DOCS = Path(__file__).parents[2] / "docs" / "configuration.md"


@pytest.fixture
def configure(tmp_path):
    def load(text):
        (tmp_path / "pyproject.toml").write_text(dedent(text), encoding="utf-8")
        return load_settings(tmp_path)

    return load


@pytest.fixture
def recording(in_process):
    """A run in which editor overwrites writer's `steps[0]` (an error) and `title` (a warning)."""

    @agtrace.agent
    def writer(state):
        state["steps"][0] = ["research", "outline"]
        state["title"] = "First"

    @agtrace.agent
    def editor(state):
        state["steps"][0] = ["publish"]
        state["title"] = "Second"

    with agtrace.trace("team") as run:
        state = agtrace.shared({"steps": {0: []}, "title": ""})
        writer(state)
        editor(state)
    return agtrace.load(run).recording


def found(recording, settings):
    return {(f.severity, f.kind, f.subject) for f in audit(recording, settings).findings}


STEPS, TITLE = ("error", "overwrite", "steps[0]"), ("warning", "overwrite", "title")


def test_the_nearest_file_counts_even_without_our_table(configure, tmp_path):
    configure("[tool.agtrace]\nloop-rounds = 4")
    (tmp_path / "a/b").mkdir(parents=True)
    assert load_settings(tmp_path / "a/b").loop_rounds == 4
    (tmp_path / "a/pyproject.toml").write_text("[tool.ruff]")
    assert load_settings(tmp_path / "a/b") == Settings(root=tmp_path / "a")


def test_keys_take_hyphens_or_underscores_and_a_file_may_come_from_windows(configure):
    settings = configure("\ufeff[tool.agtrace]\r\nbloat_tokens = 50\r\nloop-similarity = 1\r\n")
    assert (settings.bloat_tokens, settings.loop_similarity) == (50, 1.0)


def test_the_documented_examples_are_valid_and_every_key_is_documented(configure):
    examples = re.findall(r"```toml\n(.*?)```", DOCS.read_text(), re.DOTALL)
    settings = configure("\n".join(examples))
    assert settings.agents["writer"].state == "myapp.models:Article"
    keys = {field.name.replace("_", "-") for field in msgspec.structs.fields(Settings)} - {
        "root",
        "loaded",
    }
    assert {key for key in keys if f"`{key}`" not in DOCS.read_text()} == set()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("bloat-token = 5", "no key 'bloat-token'. Did you mean 'bloat-tokens'?"),
        ("supress = []", "Did you mean 'suppress'?"),
        ("root = '/'", "no key 'root'"),
        ("zzz = 1", "Choose from: progress-keys,"),
        ("loop-rounds = 3\nloop_rounds = 4", "twice"),
        ("loop-rounds = '15'", 'must be a whole number from 1, and is "15"'),
        ("loop-rounds = true", "must be a whole number from 1"),
        ("loop-rounds = 2031-01-01", "must be a whole number from 1"),
        ("loop-similarity = 90", "must be a number from 0 to 1, and is 90"),
        ("loop-similarity = nan", "must be a number from 0 to 1"),
        ("progress-keys = 'stage'", "must be a list of strings"),
        ("severity = 'error'", "`severity` in [tool.agtrace] must be a table"),
        ("severity.stale_read = 'error'", "Did you mean stale-read?"),
        ("severity.loop = 'off'", '`loop` in [tool.agtrace.severity] must be "error" or "warning"'),
        ("agents = ['writer']", "one [tool.agtrace.agents.NAME] table for each"),
        ("agents.writer = 3", "[tool.agtrace.agents.writer] must be a table"),
        ("agents.writer.require = []", "Did you mean 'requires'?"),
        ("agents.writer.reads = 'goal'", "must be a list of strings"),
        ("agents.writer.state = 'app.Model'", 'must be like "package.module:name"'),
        ("suppress = {kind = 'loop'}", "one [[tool.agtrace.suppress]] table for each"),
        ("suppress = ['0123456789']", "number 1 must be a table"),
        ("suppress = [{kind = 'loop'}]", "number 1 needs a `reason`"),
        ("suppress = [{kind = 'loop', reason = ' '}]", "must be text that is not empty"),
        ("suppress = [{reason = 'x'}]", "would hide everything"),
        ("suppress = [{kind = 'lop', reason = 'x'}]", "Did you mean loop?"),
        ("suppress = [{id = 1234567890, reason = 'x'}]", "the quoted id"),
        ("detectors = ['checks:find']", "`detectors` in [tool.agtrace] must be a table"),
        ("detectors.loop = 'checks:find'", "must name a new kind"),
        ("secret-patterns = ['EMP-(']", "is not a regular expression"),
        ("loop-rounds = ", "is not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_file(configure, tmp_path, table, message):
    with pytest.raises(AgtraceError) as caught:
        configure(f"[tool.agtrace]\n{table}")
    assert message in str(caught.value)
    assert str(tmp_path / "pyproject.toml") in str(caught.value)


@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ("kind = 'overwrite'", set()),
        ("kind = 'loop'", {STEPS, TITLE}),
        ("subject = 'steps[0]'", {TITLE}),
        ("subject = 'steps'", {STEPS, TITLE}),
        ("subject = 'steps*'", {TITLE}),
        ("agent = 'writer', subject = 'title'", {STEPS}),
        ("agent = 'critic', subject = 'title'", {STEPS, TITLE}),
    ],
)
def test_a_suppression_hides_what_matches_all_its_fields(configure, recording, fields, left):
    settings = configure(f"tool.agtrace.suppress = [{{{fields}, reason = 'Meant'}}]")
    assert found(recording, settings) == left


def test_a_finding_is_suppressed_by_its_id(configure, recording):
    error = audit(recording).findings[0]
    settings = configure(f"tool.agtrace.suppress = [{{id = '{error.id}', reason = 'Meant'}}]")
    assert found(recording, settings) == {TITLE}


def test_a_kind_takes_the_projects_severity(configure, recording):
    settings = configure("tool.agtrace.severity.overwrite = 'error'")
    assert found(recording, settings) == {STEPS, ("error", "overwrite", "title")}


def test_a_progress_key_of_the_project_gives_no_overwrite(configure, recording):
    assert found(recording, configure("tool.agtrace.progress-keys = ['title']")) == {STEPS}


def test_a_contract_binds_an_agent_that_declares_none(configure, recording):
    settings = configure("tool.agtrace.agents.editor.writes = ['steps']")
    assert ("error", "forbidden-access", "title") in found(recording, settings)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def other(history): ...", "Cannot load the detector"),
        ("def find(history:", "SyntaxError"),
        ("def find(history):\n    yield 1 / 0", r"ZeroDivisionError: .*broken\w*\.py:2"),
        ("def find(history): raise SystemExit(0)", "SystemExit"),
        ("def find(history): return ['bad']", "must yield `Finding` objects"),
        (
            "from agtrace.audit.finding import Finding\n"
            "def find(history): yield Finding(kind='other', severity='error', agents=(), "
            "subject='', message='', witness=())",
            "no key of",
        ),
    ],
)
def test_a_broken_detector_stops_the_audit(
    configure, recording, tmp_path, monkeypatch, body, message
):
    module = f"broken_{abs(hash(body))}"
    (tmp_path / f"{module}.py").write_text(body)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(AgtraceError, match=message):
        audit(recording, configure(f"tool.agtrace.detectors.ours = '{module}:find'"))


def test_the_documented_detector_fails_a_check_from_a_subfolder(project):
    text = DOCS.read_text()
    project.write(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], "checks.py")
    project.write(re.search(r"\[tool.agtrace.detectors\]\n[^`]*", text)[0], "pyproject.toml")
    project.path /= "service"
    project.run("""
        import agtrace
        refund = agtrace.tool(name="refund")(lambda order: "done")
        agtrace.agent(name="cashier")(lambda: refund("A1"))()
    """)

    [finding] = project.json("check", "--fail-on", "unapproved-refund", status=1)["findings"]

    assert (finding["kind"], finding["agents"]) == ("unapproved-refund", ["cashier"])
    assert finding["location"].startswith("app.py:")


def test_the_tracer_reads_the_documented_spelling_too(project):
    project.write("[tool.agtrace]\nsecret-fields = ['ssn']", "pyproject.toml")
    project.run("import agtrace\nagtrace.agent(name='clerk')(lambda ssn: None)('078-05-1120')")
    assert project.events("agent")[0]["arguments"]["ssn"].startswith("[masked")


def test_a_bad_file_is_one_message_and_status_2(project):
    project.write("[tool.agtrace]\nloop-round = 3", "pyproject.toml")
    done = project.agtrace("check", status=2)
    assert done.stderr.count("\n") == 1
    assert "Did you mean 'loop-rounds'?" in done.stderr
