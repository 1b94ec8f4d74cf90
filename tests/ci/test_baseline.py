"""A baseline accepts today's findings, and no others."""

import pytest

from agtrace.audit.ci import baseline
from agtrace.audit.finding import Finding
from agtrace.errors import AgtraceError
from support.faulty_team import TEAM


def finding(subject="notes", severity="error", **fields):
    return Finding(kind="overwrite", severity=severity, agents=("a", "b"), subject=subject,
                   message="", witness=(), **fields)  # fmt: skip


def test_only_a_new_finding_fails_even_after_the_code_moves(project):
    project.write(TEAM, "team.py")
    project.run("import team\nteam.work(careless=True)")
    project.agtrace("check", "--write-baseline", "ci/known.json")

    project.write("    # moved\n" * 5 + TEAM, "team.py")
    project.run("import team\nteam.work(careless=True)")
    assert "baseline" in project.agtrace("check", "--baseline", "ci/known.json").stdout

    project.run("import team\nteam.work(careless=True, key='plan')")
    found = project.json("check", "--baseline", "ci/known.json", status=1)["findings"]
    assert [new["subject"] for new in found] == ["plan"]


def test_a_warning_that_became_an_error_is_new(tmp_path):
    baseline.write(tmp_path / "b", [finding("a", "warning"), finding("b"), finding("b", "warning")])
    accepts = baseline.read(tmp_path / "b").accepts
    assert [accepts(finding("a", "warning")), accepts(finding("a"))] == [True, False]
    assert [accepts(finding("b", "warning")), accepts(finding("b"))] == [True, True]


def test_the_file_is_the_same_whatever_the_runs_their_order_and_their_values(tmp_path):
    one = [finding("ORD-1", stable_subject="order", run="1"), finding("\ud800")]
    other = [finding("\ud800", location="x:3"), finding("ORD-2", stable_subject="order", run="2")]
    assert baseline.write(tmp_path / "one", one) == baseline.write(tmp_path / "other", other * 2)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "other").read_bytes()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    file = tmp_path / "known.json"
    baseline.write(file, [finding()])
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert baseline.read(file).accepts(finding())
    assert baseline.write(file, []) == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is not a baseline"),
        (b'{"findings": []}', "is not a baseline"),
        (b'{"agtrace_baseline": 1, "findings": [{"severity": "error"}]}', "field `id`"),
        (b'{"agtrace_baseline": 2, "entries": {}}', "Upgrade agtrace"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unusable_file_is_an_error_and_not_an_empty_baseline(tmp_path, content, message):
    if content is not None:
        (tmp_path / "known.json").write_bytes(content)
    with pytest.raises(AgtraceError, match=message):
        baseline.read(tmp_path / "known.json")


def test_writing_never_replaces_another_kind_of_file(tmp_path):
    (tmp_path / "run.jsonl").write_text('{"kind": "opened"}')
    with pytest.raises(AgtraceError, match="is not a baseline"):
        baseline.write(tmp_path / "run.jsonl", [])
    assert (tmp_path / "run.jsonl").read_text() == '{"kind": "opened"}'
    with pytest.raises(AgtraceError, match="Cannot write"):
        baseline.write(tmp_path, [])
