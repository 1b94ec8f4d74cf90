"""A run as one file: written safely, and the same run wherever it is imported."""

import json
import stat

import pyarrow.parquet as pq
import pytest

from agtrace.audit.audit import audit
from agtrace.cli.export import Format, export
from agtrace.errors import AgtraceError
from agtrace.recording import describe
from agtrace.store import Store, documents
from agtrace.store.export import export_chunks, export_text, write_export
from agtrace.store.importing import import_files
from agtrace.store.references import open_run, stored_lines


@pytest.fixture
def home(team):
    return Store(team.path / ".agtrace")


@pytest.fixture
def elsewhere(tmp_path):
    return Store(tmp_path / "elsewhere")


def saved(path, records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def first(records, kind):
    return next(record for record in records if record["kind"] == kind)


def test_an_imported_run_has_its_id_its_events_and_its_findings(team, home, elsewhere):
    original = home.recording("last")
    for _ in range(2):
        import_files(elsewhere, [team.path / "run.jsonl"])
    (copy,) = elsewhere.recordings(elsewhere.runs())
    assert (copy.info.id, copy.info.opened.source) == (original.info.id, "export")
    assert list(map(describe, copy.events)) == list(map(describe, original.events))
    assert "overwrite" in [finding.kind for finding in audit(copy).findings]


@pytest.mark.parametrize("how", [("-o", "t.parquet"), ("-o", "t", "--format", "parquet")])
def test_a_parquet_export_has_a_row_for_each_event(team, project, how):
    project.agtrace("export", team.path / "run.jsonl", *how)
    rows = pq.read_table(project.path / how[1]).to_pylist()
    events = project.json("show", team.path / "run.jsonl")["events"]
    assert [json.loads(row["data"]) for row in rows] == events
    assert [(row["seq"], row["key"]) for row in rows] == [(e["seq"], e.get("key")) for e in events]


def test_an_imported_run_replays_only_with_a_command(team, project):
    project.agtrace("import", team.path / "run.jsonl")
    assert "Name the command" in project.agtrace("replay", "last", status=2).stderr
    replayed = project.json("replay", "last", "--", project.python, team.path / "app.py")
    assert replayed["identical"] is True


def test_a_run_that_comes_home_is_still_one_run(team, home, elsewhere, tmp_path):
    import_files(elsewhere, [team.path / "run.jsonl"])
    write_export(elsewhere, tmp_path / "again.jsonl", export_chunks(elsewhere, "last"))
    runs = import_files(home, [team.path / "run.jsonl", tmp_path / "again.jsonl"])
    assert runs == home.runs() * 2
    assert runs[0].opened.source == "recorded"


def test_another_run_under_a_taken_id_gets_a_new_one(team, records, elsewhere, tmp_path):
    first(records, "claim")["value"] = "EUR"
    files = [team.path / "run.jsonl", saved(tmp_path / "other.jsonl", records)]
    one, other = import_files(elsewhere, files)
    assert one.id != other.id
    assert import_files(elsewhere, files[::-1]) == [other, one]
    assert "EUR" not in "".join(elsewhere.lines(one))
    assert "EUR" in "".join(elsewhere.lines(other))


@pytest.mark.parametrize("run", ["last", "", "../x", "a"])
def test_an_id_that_could_pass_for_another_reference_is_replaced(imported, records, run):
    (copy,) = imported(*(record | {"run": run} for record in records))
    assert len(copy.info.id) == 12
    assert copy.lost == 0


def test_a_piece_cannot_pass_itself_off_as_another_runs(team, records, elsewhere, tmp_path):
    piece = next(r for r in records if r["kind"] == "piece" and isinstance(r["value"], str))
    piece["value"] = "forged " * 80
    (run,) = import_files(elsewhere, [saved(tmp_path / "forged.jsonl", records)])
    assert piece["id"] not in "".join(elsewhere.lines(run))


def test_a_transcript_stays_a_transcript(imported, store, elsewhere, tmp_path):
    (run,) = imported([{"name": "a", "content": "Exported."}])
    write_export(store, tmp_path / "run.jsonl", export_chunks(store, run.info.id))
    (copy,) = import_files(elsewhere, [tmp_path / "run.jsonl"])
    assert (copy.id, copy.opened.source) == (run.info.id, "transcript")


def test_a_killed_run_is_still_a_killed_run(project, store):
    project.run("import os, agtrace; agtrace.agent(lambda: os._exit(9))()", status=9)
    home, file = Store(project.path / ".agtrace"), project.path / "run.jsonl"
    write_export(home, file, export_chunks(home, "last"))
    (copy,) = import_files(store, [file])
    assert copy.status == open_run(store, str(file)).info.status == "crashed"
    assert stored_lines(store, copy.id)[0][1:] == stored_lines(home, "last")[0][1:]


def test_a_reformatted_export_is_the_same_run(imported, records):
    pretty = [json.dumps(record, indent=2, sort_keys=True).encode() for record in records]
    assert imported(*pretty)[0].info == imported(*records)[0].info == imported(records)[0].info


def test_an_export_is_its_owners_alone_and_holds_no_secret(team):
    file = team.path / "run.jsonl"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "hunter2" not in file.read_text()


@pytest.mark.parametrize("form", [Format.AGTRACE, Format.OTLP])
def test_the_limits_on_other_files_keep_no_export_out(home, elsewhere, tmp_path, monkeypatch, form):
    monkeypatch.setenv("AGTRACE_DIR", str(home.folder.path))
    monkeypatch.setattr(documents, "MOST_ITEMS", 10)
    monkeypatch.setattr(documents, "LARGEST_FILE", 10)
    export("last", tmp_path / "run.json", form)
    assert [run.name for run in import_files(elsewhere, [tmp_path / "run.json"])] == ["trip"]


def test_a_run_of_the_largest_and_most_repeated_values_comes_back(project, elsewhere):
    project.run("""
        import agtrace

        deep = "bottom"
        for _ in range(200):
            deep = {(1, 2): ({"a": deep},)}
        grid = [[[0] * 100] * 100] * 100
        look = agtrace.tool(name="look")(lambda value: None)
        with agtrace.trace("extremes"):
            for value in (deep, grid, grid, grid):
                look(value)
    """)
    project.agtrace("export", "last", "-o", "run.jsonl")
    (copy,) = elsewhere.recordings(import_files(elsewhere, [project.path / "run.jsonl"]))
    assert copy.events == Store(project.path / ".agtrace").recording("last").events


def test_a_failed_export_leaves_the_old_file(team, tmp_path):
    (tmp_path / "kept").write_text("old")
    limit = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", team.python, "-Bm", "agtrace"]
    failed = team.execute(*limit, "export", "run.jsonl", "-o", tmp_path / "kept", status=2)
    assert "Cannot write" in failed.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "old")]


def test_an_export_goes_through_a_link_or_to_a_stream(team, home, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    write_export(home, tmp_path / "link", ["text"])
    assert (tmp_path / "target").read_text() == "text"
    assert team.agtrace("export", "last", "-o", "/dev/stdout").stdout == export_text(home, "last")


@pytest.mark.parametrize("name", ["log.duckdb", "mask.key", "journals/x.jsonl", ".", "no/x"])
def test_an_export_never_damages_the_store(home, name):
    with pytest.raises(AgtraceError, match=r"part of the store|Cannot write"):
        write_export(home, home.folder.path / name, ["text"])
    assert len(home.runs()) == 1
