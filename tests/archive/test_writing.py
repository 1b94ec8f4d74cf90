"""`archive`: whatever happens to a command, each record ends up in the archive once."""

import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from agtrace.errors import AgtraceError
from agtrace.store.archive.reader import Archive
from agtrace.store.archive.writer import archive

# Pauses in the middle of its run, and then may take a message that makes it part of another.
SLOW = """
    import sys, agtrace

    @agtrace.agent
    def writer(state, word):
        state["text"] += word * 5000

    with agtrace.trace("slow"):
        state = agtrace.shared({"text": ""})
        writer(state, "early ")
        print(flush=True)
        if message := sys.stdin.read():
            agtrace.receive(message)
        writer(state, "late ")
"""

# Is killed just before its n-th step that changes a file.
DYING = """
    import os, shutil, signal, sys
    from agtrace.store import Store
    from agtrace.store.archive import outbox, shelf, writer

    left = int(sys.argv[2])

    def mortal(step):
        def wrapper(*arguments, **options):
            global left
            if (left := left - 1) == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return step(*arguments, **options)
        return wrapper

    outbox.Outbox.seal, shelf.Shelf.put = mortal(outbox.Outbox.seal), mortal(shelf.Shelf.put)
    shelf.sync, shutil.rmtree = mortal(shelf.sync), mortal(shutil.rmtree)
    writer.archive(Store(), sys.argv[1])
"""


def lines_in(source):
    return {run.id: (run.status, source.lines(run)) for run in source.runs()}


def plain_rows(folder):
    """The events as another engine sees them, with a glob and nothing else."""
    return sorted(
        duckdb.sql(f"SELECT run, seq, data FROM '{folder}/events/*/*.parquet'").fetchall()
    )


def stored_rows(*hosts):
    query = "SELECT run, seq, data::VARCHAR FROM events"
    return sorted(tuple(row) for host in hosts for row in host.store.query(query)[1])


def files_in(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


def start_slow(shop):
    command = [sys.executable, shop.write(SLOW)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    program = subprocess.Popen(command, cwd=shop.path, env=shop.env, text=True, **pipes)
    program.stdout.readline()
    return program


def test_a_repeat_adds_only_the_new_runs(host, destination):
    shop = host("shop")
    shop.serve("whole", 0, 3)
    assert shop.json("archive", destination)["runs"] == 3
    assert shop.agtrace("archive", destination).stdout.endswith("is up to date.\n")
    shop.serve("whole", 3, 1)
    assert shop.agtrace("archive", destination).stdout.startswith("Added 1 run to ")
    assert shop.json("ls", "--from", destination) == shop.json("ls")
    query = "SELECT * FROM events ORDER BY run, seq"
    assert shop.json("sql", query, "--from", destination) == shop.json("sql", query)


def test_many_runs_share_three_files_which_a_repeat_leaves_alone(host, folder):
    shop = host("shop")
    shop.serve("whole", 0, 200)
    archive(shop.store, str(folder))
    written = files_in(folder)
    shutil.copytree(shop.path, host("clone").path, dirs_exist_ok=True)
    for same in (shop, host("clone")):
        assert archive(same.store, f"{folder}/../{folder.name}/").runs == 0
    assert len(written) == 3
    assert files_in(folder) == written
    assert plain_rows(folder) == stored_rows(shop)
    assert folder.stat().st_mode & 0o077 == 0


def test_a_store_larger_than_a_batch_goes_in_several(host, folder):
    shop = host("shop")
    shop.serve("whole", 0, 10)
    assert archive(shop.store, str(folder), batch_bytes=20_000).batches > 2
    assert lines_in(Archive(str(folder))) == lines_in(shop.store)


def test_a_run_that_is_archived_as_it_grows_has_each_row_once(host, folder):
    shop = host("shop")
    with start_slow(shop) as program:
        archive(shop.store, str(folder))
        assert [run.status for run in Archive(str(folder)).runs()] == ["running"]
        assert lines_in(Archive(str(folder))) == lines_in(shop.store)
        assert archive(shop.store, str(folder)).runs == 0
        program.communicate("")
    assert archive(shop.store, str(folder)).runs == 1
    assert lines_in(Archive(str(folder))) == lines_in(shop.store)
    assert plain_rows(folder) == stored_rows(shop)
    for query in ("SELECT id, status, events FROM runs", "FROM writes ORDER BY seq"):
        assert Archive(str(folder)).query(query) == shop.store.query(query)


def test_a_run_that_is_killed_after_archiving_stops_being_a_running_one(host, folder):
    shop = host("shop")
    with start_slow(shop) as program:
        archive(shop.store, str(folder))
        program.kill()
    archive(shop.store, str(folder))
    assert [run.status for run in Archive(str(folder)).runs()] == ["crashed"]
    assert plain_rows(folder) == stored_rows(shop)


def test_a_part_that_joins_a_run_after_archiving_is_read_only_as_that_part(host, folder):
    front, shop = host("front"), host("shop")
    message = front.serve("front", 0, 1).partition(" ")[2]
    with start_slow(shop) as program:
        archive(shop.store, str(folder))
        program.communicate(message)
    archive(shop.store, str(folder))
    assert lines_in(Archive(str(folder))) == lines_in(shop.store)
    assert [run.id for run in shop.store.runs()] == [run.id for run in front.store.runs()]
    query = "SELECT run, seq FROM events ORDER BY seq"
    assert Archive(str(folder)).query(query) == shop.store.query(query)


@pytest.mark.slow
def test_a_kill_at_any_step_loses_and_doubles_nothing(host, tmp_path):
    shop = host("shop")
    shop.write(DYING, "dying.py")
    shop.serve("whole", 0, 2)
    for step in range(1, 99):
        folder = tmp_path / f"archive{step}"
        done = shop.execute(shop.python, "dying.py", folder, step, status=None)
        cut_off = Archive(str(folder))
        assert lines_in(cut_off) in ({}, lines_in(shop.store))
        assert not cut_off.unreadable
        shop.serve("whole", 0, 1)  # so that a second attempt would not choose the same batch
        archive(shop.store, str(folder))
        assert plain_rows(folder) == stored_rows(shop)
        assert lines_in(Archive(str(folder))) == lines_in(shop.store)
        assert {file.suffix for file in files_in(folder)} == {".parquet"}
        if done.returncode != -signal.SIGKILL:
            break
    assert (done.returncode, step > 8) == (0, True)


def test_an_archive_that_cannot_be_written_gets_its_batch_later(host, folder):
    shop = host("shop")
    shop.serve("whole", 0, 2)
    folder.mkdir()
    (folder / "attachments").touch()
    with pytest.raises(AgtraceError, match="Cannot write"):
        archive(shop.store, str(folder))
    (folder / "attachments").unlink()
    assert archive(shop.store, str(folder)).runs == 2
    assert plain_rows(folder) == stored_rows(shop)


def test_hosts_and_commands_that_archive_at_once_double_nothing(host, destination):
    shops = [host(name) for name in "abc"]
    for number, shop in enumerate(shops):
        shop.serve("whole", 10 * number, 5)
    with ThreadPoolExecutor(4) as threads:
        added = threads.map(lambda shop: shop.json("archive", destination), [*shops, shops[0]])
        assert sum(report["runs"] for report in added) == 15
    query = "SELECT run, seq, data::VARCHAR FROM events ORDER BY ALL"
    rows = shops[0].json("sql", query, "--from", destination)
    assert [tuple(row.values()) for row in rows] == stored_rows(*shops)


def test_pruned_runs_stay_in_the_archive(host, folder):
    shop = host("shop")
    shop.serve("whole", 0, 3)
    archive(shop.store, str(folder))
    before = lines_in(shop.store)
    shop.agtrace("prune", "--keep", 1)
    assert archive(shop.store, str(folder)).runs == 0
    assert lines_in(Archive(str(folder))) == before


def test_a_deleted_batch_is_archived_again_with_what_built_on_it(host, folder):
    shop = host("shop")
    with start_slow(shop) as program:
        archive(shop.store, str(folder))
        first = files_in(folder)
        program.communicate("")
    archive(shop.store, str(folder))
    next(file for file in first if "parts" in file.parts).write_bytes(b"noise")
    with pytest.raises(AgtraceError, match="delete the three files"):
        archive(shop.store, str(folder))
    for file in first:
        file.unlink()
    assert archive(shop.store, str(folder)).runs == 1
    assert lines_in(Archive(str(folder))) == lines_in(shop.store)


def test_a_run_that_two_stores_have_is_read_once(host, folder):
    shop, laptop = host("shop"), host("laptop")
    shop.serve("whole", 0, 1)
    shop.agtrace("export", "last", "-o", laptop.path / "run.jsonl")
    laptop.agtrace("import", "run.jsonl")
    for each in (shop, laptop):
        archive(each.store, str(folder))
    [run], both = shop.store.runs(), Archive(str(folder))
    assert both.query("SELECT count(*) FROM events")[1] == [[run.events]]
    assert len(both.recording(run.id).events) == run.events


def test_neither_a_secret_nor_the_key_of_its_mask_leaves_the_store(host, folder):
    shop, secret = host("shop"), "sk-proj-abcdefghij0123456789ABCD"
    shop.run(f"import agtrace; agtrace.agent(lambda key: None)({secret!r})")
    archive(shop.store, str(folder))
    key = shop.store.folder.key()
    rows = [duckdb.read_parquet(str(file)).fetchall() for file in files_in(folder)]
    everything = repr([rows, files_in(folder)])
    assert "<lambda>" in everything
    assert secret not in everything
    assert key[:4].hex() not in everything
    assert not any(key in file.read_bytes() for file in files_in(folder))
