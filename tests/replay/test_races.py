"""Races replay as they happened, and `explore` finds those that did not."""

import pytest

from agtrace.audit.order import Order
from agtrace.store import Store
from support.racy import hidden_race, racy_program
from support.web import web_server


@pytest.mark.parametrize("seed", range(12))
def test_a_racy_program_replays_to_the_same_order_and_result(project, seed):
    printed = project.run(racy_program(seed)).stdout
    assert project.assert_replays() == printed


@pytest.mark.parametrize("seed", range(3))
def test_the_generated_programs_really_race(project, seed):
    project.env["AGTRACE_DISABLE"] = "1"
    tame_values = racy_program(seed).replace("os.urandom(2).hex()", "name")
    first = project.run(tame_values).stdout
    assert any(project.run(tame_values).stdout != first for _ in range(20))


@pytest.mark.parametrize("seed", [0, 1], ids=["asyncio", "threads"])
def test_explore_finds_a_hidden_lost_update_and_stores_a_run_that_replays(project, seed):
    project.run(hidden_race(seed, locked=False))
    assert [f for f in project.findings() if f["severity"] == "error"] == []
    found = project.json("explore", "last", status=1)
    assert len(project.json("ls")) == 2
    assert [(f["kind"], f["subject"]) for f in project.findings(found["run"])] == [
        ("overwrite", "total")
    ]
    project.assert_replays(found["run"])


@pytest.mark.parametrize("seed", [0, 1], ids=["asyncio", "threads"])
def test_explore_finds_nothing_under_a_lock(project, seed):
    project.run(hidden_race(seed, locked=True))
    found = project.json("explore", "last", "--budget", 5, status=0)
    assert (found["schedules"], found["unfinished"], found["run"]) == (5, 0, None)
    assert len(project.json("ls")) == 1


def test_a_race_on_uvloop_replays(project):
    source = "import uvloop\n" + racy_program(3).replace("asyncio.run(", "uvloop.run(")
    printed = project.run(source).stdout
    assert project.assert_replays() == printed


@pytest.mark.parametrize(("recorded", "replayed"), [(0, 0.001), (0.001, 0)])
def test_a_sleep_of_another_length_changes_nothing(project, recorded, replayed):
    source = racy_program(5169).replace("    await asyncio.sleep(latency())\n    order", "PAUSE")
    assert "PAUSE" in source
    pause = "    await asyncio.sleep({})\n    order"
    printed = project.run(source.replace("PAUSE", pause.format(recorded))).stdout
    project.write(source.replace("PAUSE", pause.format(replayed)))
    assert project.assert_replays() == printed


def test_arguments_that_threads_race_to_pass_replay_with_what_tools_wrote_to_them(project):
    printed = project.run("""
        import hashlib, os, threading, agtrace
        @agtrace.tool
        def fill(job):
            job["total"] = job["n"] * 2
        @agtrace.agent
        def worker(job):
            job["done"] = True
        def work(first):
            for n in range(first, first + 20):
                job = {"n": n}
                for step in (fill, worker):
                    hashlib.sha256(os.urandom(2000 * os.urandom(1)[0])).digest()
                    step(job)
                assert job == {"n": n, "total": n * 2, "done": True}
        threads = [threading.Thread(target=work, args=(n * 100,)) for n in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    """).stdout
    assert project.assert_replays() == printed


def test_a_simple_queue_orders_its_threads_and_replays_who_took_what(project):
    printed = project.run("""
        import os, queue, threading, time, agtrace
        state = agtrace.shared({"plan": None})
        jobs, taken = queue.SimpleQueue(), []
        @agtrace.agent
        def planner():
            state["plan"] = "ready"
            for job in [*range(30), None, None, None]:
                time.sleep(os.urandom(1)[0] / 100_000)
                jobs.put_nowait(job)
        @agtrace.agent
        def worker(name):
            while (job := jobs.get(timeout=20)) is not None:
                agtrace.claim(f"job {job}", [name, state["plan"]])
                taken.append((job, name))
        threads = [threading.Thread(target=worker, args=(name,)) for name in "abc"]
        threads.append(threading.Thread(target=planner))
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        print(sorted(taken), jobs.empty(), isinstance(jobs, queue.SimpleQueue))
    """).stdout
    assert printed.endswith("True True\n")
    assert project.assert_replays() == printed
    recording = Store(project.path / ".agtrace").recording("last")
    write, *reads = (event for event in recording.events if event.kind in ("write", "read"))
    assert len(reads) == 30
    assert all(Order(recording).before(write, read) for read in reads)


GATHERERS = {
    "as_completed": "return [await f for f in asyncio.as_completed(map(fetch_async, range(12)))]",
    "wait": """
        done, _ = await asyncio.wait({asyncio.create_task(fetch_async(n)) for n in range(12)})
        return [task.result() for task in done]""",
    "executor": """
        loop = asyncio.get_running_loop()
        done, _ = await asyncio.wait([loop.run_in_executor(None, fetch, n) for n in range(12)])
        return [future.result() for future in done]""",
    "futures": """
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            done, _ = concurrent.futures.wait([pool.submit(fetch, n) for n in range(12)])
        return [future.result() for future in done]""",
    "ThreadPool": """
        with multiprocessing.pool.ThreadPool(3) as pool:
            found = [*pool.imap_unordered(fetch, range(8)), *pool.map(fetch, range(8, 16))]
            return found, pool.apply_async(fetch, (16,)).get()""",
}


@pytest.mark.parametrize("gatherer", GATHERERS)
def test_work_that_is_gathered_in_no_promised_order_replays(project, gatherer):
    body = GATHERERS[gatherer].replace("\n", "\n    ")
    printed = project.run(f"""
        import asyncio, concurrent.futures, multiprocessing.pool, os, time, agtrace
        @agtrace.agent
        def fetch(n):
            agtrace.tool(lambda n: time.sleep(os.urandom(1)[0] / 20_000))(n)
            return n
        @agtrace.agent
        async def fetch_async(n):
            await asyncio.sleep(os.urandom(1)[0] / 20_000)
            return n
        @agtrace.agent
        async def gather():
            {body}
        print(asyncio.run(gather()))
    """).stdout
    assert project.findings() == []
    assert project.assert_replays() == printed


def test_threads_replay_in_the_order_in_which_their_client_returned(project):
    """The client is slow with the first reply, so the two come back in the other order."""
    project.write("""
        import os, sys, threading, agtrace
        sys.path.append("site-packages")
        import client

        @agtrace.agent
        def worker(notes, name):
            client.ask(os.environ["URL"], name)
            notes.append(name)

        notes = []
        threads = [threading.Thread(target=worker, args=(notes, name)) for name in "ab"]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print(notes)
    """)
    library = """
        import select, urllib.request

        def ask(url, name):
            select.select([], [], [], 0.1 * (name == "b"))
            urllib.request.urlopen(url).read()
            select.select([], [], [], {} * (name == "a"))
    """
    project.write(library.format(0.5), "site-packages/client.py")
    with web_server() as server:
        project.env["URL"] = server.url
        assert project.record("app.py").stdout == "['b', 'a']\n"
    project.write(library.format(0), "site-packages/client.py")
    assert "['b', 'a']" in project.agtrace("replay", "last").stdout
