"""`--from`: an archive answers as one store would that had recorded everything."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import duckdb
import pyarrow.parquet as pq
import pytest

from agtrace.errors import AgtraceError
from agtrace.store.archive import layout, reader
from agtrace.store.archive.reader import Archive
from agtrace.store.archive.shelf import Shelf
from agtrace.store.archive.writer import archive
from support.hosts import Host
from support.needs import need_program
from support.s3 import KEY, SECRET
from support.viewer import browsing, serving

DAY = 86_400
DOCS = Path(__file__).parents[2] / "docs" / "archive.md"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A host whose runs, one with values that are stored in pieces, are all in ./archive."""
    shop = Host(tmp_path_factory.mktemp("shop"))
    shop.serve("whole", 0, 4)
    shop.run("""
        import agtrace

        @agtrace.trace("large", goal="Summarise this. " * 1000)
        def main(text):
            state = agtrace.shared({})
            agtrace.agent(name="reader")(lambda: state.update(text=text))()

        main("Chapter one. " * 1000)
    """)
    shop.agtrace("archive", "archive")
    return shop


@pytest.mark.parametrize(
    "command",
    [
        ("ls",),
        ("show", "last"),
        ("blame", "last", "text"),
        ("check", "last"),
        ("check", "--latest"),
        ("check",),
    ],
)
def test_a_command_says_the_same_of_the_archive_as_of_the_store(shop, command):
    def said(*options):
        answer = shop.json(*command, *options)
        if command[0] == "check":  # an archive is checked in the order of its files
            return {key: sorted(answer[key], key=repr) for key in ("findings", "coverage", "runs")}
        return answer

    assert said("--from", "archive") == said()


@pytest.mark.parametrize("table", ["runs", "events", "calls", "reads", "writes", "handoffs"])
def test_a_table_is_the_same_in_the_archive_as_in_the_store(shop, table):
    query = f"FROM {table} ORDER BY 1, 2"
    columns, rows = Archive(str(shop.path / "archive")).query(query)
    assert rows
    assert (columns, rows) == shop.store.query(query)


def test_an_archived_run_is_exported_and_replayed(shop):
    shop.agtrace("export", "last", "--from", "archive", "-o", "run.jsonl")
    shop.agtrace("replay", "run.jsonl", "--", shop.python, "app.py")


@pytest.mark.parametrize(
    "query", ["FROM 'archive/events/*/*.parquet'", "FROM read_text('app.py')", "DROP VIEW events"]
)
def test_a_query_reaches_no_file_and_changes_nothing(shop, query):
    said = shop.agtrace("sql", query, "--from", "archive", status=2).stderr
    assert re.search("disabled by configuration|read-only", said)


def test_a_query_cannot_make_duckdb_fetch_an_extension(shop):
    names = ("autoinstall_known_extensions", "autoload_known_extensions", "enable_external_access")
    query = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
    assert Archive(str(shop.path / "archive")).query(query)[1] == [[False] * 3]


def test_the_documented_queries_run_in_another_engine(shop, monkeypatch):
    monkeypatch.chdir(shop.path)
    queries = re.findall(r"```sql\n(.*?)```", DOCS.read_text(), re.DOTALL)
    assert queries
    assert all(duckdb.connect().sql(query).fetchall() for query in queries)


def test_the_drop_between_two_services_with_skewed_clocks_is_found(host, destination):
    front, back = host("front", skew=600), host("back", skew=-DAY)
    back.serve("back", messages=front.serve("front", 1, 2))
    healthy, faulty = front.store.runs()
    for service in (back, front):
        service.agtrace("archive", destination)

    analyst = host("analyst")
    listed = analyst.json("ls", "--from", destination)
    report = analyst.json("check", "--from", destination, status=1)

    assert [(run["id"], run["name"]) for run in listed] == [
        (run.id, run.name) for run in (healthy, faulty)
    ]
    assert listed[0]["events"] == healthy.events + back.store.find(healthy.id).events
    [drop] = report["findings"]
    assert (drop["kind"], drop["severity"], drop["run"]) == ("dropped-context", "error", faulty.id)
    assert (drop["agents"], drop["subject"]) == (["intake", "packer"], "order_id")
    assert report["coverage"] == []
    assert not analyst.store.folder.path.exists()


def test_since_keeps_a_run_whole_whose_parts_have_different_dates(host, folder):
    old, front, back = host("old", skew=-5 * DAY), host("front"), host("back", skew=-DAY)
    old.serve("whole", 0, 1)
    back.serve("whole", 0, 1)
    back.serve("back", messages=front.serve("front", 2, 1))
    for each in (old, front, back):
        archive(each.store, str(folder))
    [run] = front.store.runs()
    today = datetime.fromtimestamp(run.opened.time, UTC).date()
    next(folder.glob(f"parts/date={today - timedelta(5)}/*")).write_bytes(b"never opened")

    [found] = Archive(str(folder), today).runs()

    assert (found.id, len(found.parts)) == (run.id, 2)
    assert len(front.json("ls", "--from", folder, "--since", today - timedelta(1), status=0)) == 2
    with pytest.raises(AgtraceError, match=r"no runs .* since 9999"):
        Archive(str(folder), date.max).require_runs()


def test_runs_that_span_many_files_share_a_parcel_so_that_each_is_opened_seldom(host, folder):
    front, back = host("front"), host("back")
    back.serve("back", messages=front.serve("front", 0, 500))
    for each in (front, back):
        archive(each.store, str(folder / "few"))
        archive(each.store, str(folder / "many"), batch_bytes=200_000)
    few, many = (Archive(str(folder / name)).consignment(None, False) for name in ("few", "many"))
    [parcel] = many.parcels
    assert len(list(few.parcels)) > 1
    assert sorted(len(run.status) for run in parcel.open()) == [2] * 500


@pytest.fixture
def two_batches(host, folder):
    """A host, the ids in its sound batch, and a way to the files of its other one."""
    shop = host("shop")
    shop.serve("whole", 2, 2)
    archive(shop.store, str(folder))
    [doomed], first = (folder / "parts").glob("*/*"), {run.id for run in shop.store.runs()}
    shop.serve("whole", 4, 3)
    archive(shop.store, str(folder))
    sound = {run.id for run in shop.store.runs()} - first
    return shop, sound, lambda table: folder / table / doomed.parent.name / doomed.name


def flip_a_bit(file):
    column = pq.read_metadata(file).row_group(0).column(layout.TABLES["events"].names.index("data"))
    data = bytearray(file.read_bytes())
    data[column.dictionary_page_offset + column.total_compressed_size // 2] ^= 1
    file.write_bytes(data)


def lose_a_row(file):
    pq.write_table(pq.ParquetFile(file).read().slice(1), file)


def upgrade(file):
    table = pq.ParquetFile(file).read()
    pq.write_table(table.replace_schema_metadata({layout.VERSION_KEY: "99"}), file)


@pytest.mark.parametrize(
    ("table", "damage", "cause"),
    [
        ("events", Path.unlink, "No such file"),
        ("events", flip_a_bit, "checksum"),
        ("events", lose_a_row, "does not hold the records"),
        ("attachments", lambda file: file.write_bytes(b""), "0 bytes"),
        ("parts", lambda file: file.write_bytes(file.read_bytes()[:-9]), "Its runs were left out"),
        ("parts", upgrade, "Upgrade agtrace"),
    ],
)
def test_a_damaged_file_is_reported_and_the_rest_is_checked(
    two_batches, folder, table, damage, cause
):
    shop, sound, file = two_batches
    damage(file(table))

    done = shop.agtrace("check", "--from", folder, "--json", status=2)

    report = json.loads(done.stdout)
    assert sound <= set(report["runs"])
    assert len(report["runs"]) < 5
    assert report["unreadable"] == report["coverage"]
    assert cause in report["unreadable"][0]["message"]
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_no_other_answer_passes_for_whole_when_a_file_is_damaged(two_batches, folder):
    shop, sound, file = two_batches
    file("events").write_bytes(b"noise")
    failed = shop.agtrace("sql", "SELECT count(*) FROM events", "--from", folder, status=2)
    assert (failed.stdout, file("events").name in failed.stderr) == ("", True)
    file("parts").write_bytes(b"noise")
    listed = shop.agtrace("ls", "--from", folder, status=2)
    assert all(run in listed.stdout for run in sound)
    assert file("parts").name in listed.stderr


def test_an_open_archive_follows_the_batches_that_come_and_go(two_batches, folder, monkeypatch):
    shop, sound, file = two_batches
    monkeypatch.setattr(reader, "_FRESH_SECONDS", -1)
    opened = Archive(str(folder))
    before = opened.stamp()
    assert opened.stamp() == before
    file("parts").unlink()
    assert opened.stamp() != before
    assert {run.id for run in opened.runs()} == sound
    archive(shop.store, str(folder))
    opened.stamp()
    assert opened.runs() == shop.store.runs()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("check", "--from", "nowhere"), "There are no runs in"),
        (("ui", "--from", "nowhere"), "There are no runs in"),
        (("check", "--from", ""), "name is empty"),
        (("archive", "app.py"), "app.py"),
        (("show", "zzz", "--from", "archive"), "There is no run 'zzz'"),
        (("show", "\udcff", "--from", "archive"), "There is no run"),
        (("ls", "--since", "2020-01-01"), "needs --from"),
    ],
)
def test_a_wrong_archive_is_one_message(shop, arguments, cause):
    done = shop.agtrace(*arguments, status=2)
    assert (done.stdout, done.stderr.count("\n"), cause in done.stderr) == ("", 1, True)


@pytest.mark.parametrize(
    "url",
    [
        "unknown://key:hush-hush@bucket/runs",
        "unknown://bucket/runs?token=hush-hush",
        "unknown://key:hush hush@bucket/runs",
        "unknown://key:12/hush@bucket/runs",
        "unknown://key:hush?hush@bucket/runs",
        "unknown://key:hush@hush@bucket/runs",
        "unknown:/key:hush@bucket/runs",
    ],
)
def test_the_credentials_in_an_unusable_url_are_not_repeated(url):
    with pytest.raises(AgtraceError) as refused:
        Archive(url)
    assert "hush" not in str(refused.value)


def test_a_folder_is_named_as_it_is_whatever_its_name_holds(tmp_path):
    name = tmp_path / "me@work 100%?"
    assert Shelf.at(str(name)).shown == str(name)
    assert Shelf.at("file:///srv/me@work/runs").shown == "file:///srv/me@work/runs"


@pytest.mark.slow
def test_the_credentials_of_a_bucket_are_never_printed(shop, bucket):
    right, wrong = bucket.url("private"), bucket.url("private", secret="not-" + SECRET)
    refused = (
        shop.agtrace("archive", wrong, status=2),
        shop.agtrace("ls", "--from", wrong, status=2),
    )
    granted = shop.agtrace("archive", right), shop.agtrace("show", "z", "--from", right, status=2)
    for done in (*refused, *granted):
        said = done.stdout + done.stderr
        assert "s3://runs/private" in said
        assert not any(secret in said for secret in (KEY, SECRET, quote(SECRET, safe="")))


@pytest.mark.slow
def test_the_viewer_shows_the_runs_and_findings_of_an_archive(shop, host):
    chromium = need_program("chromium", "chromium-browser", "google-chrome")
    with (
        serving(host("analyst"), "--from", shop.path / "archive") as url,
        browsing(chromium) as web,
    ):
        page = web.new_page()
        page.set_default_timeout(90_000)
        page.goto(url)
        page.locator("tr.linked a", has_text="overwrite").click()
        page.get_by_text("read total").first.wait_for()
        assert page.locator("h1").inner_text() == "order-0"
