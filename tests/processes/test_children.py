"""The children of a program are part of its run, in causal order, and replay with it."""

from textwrap import dedent

import pytest

from agtrace.audit.order import Order
from agtrace.store import Store

START_METHODS = ["fork", "spawn", "forkserver"]

TEAM = """
    import os, random, sys, time, agtrace
    @agtrace.tool
    def look_up(n):
        with open("effects", "a") as effects:
            effects.write(".")
        time.sleep(random.random() / 20)
        return random.random()
    @agtrace.agent
    def worker(n):
        return n, look_up(n)
"""


def program(main):
    return dedent(TEAM) + dedent(main)


def last_run(project):
    store = Store(project.path / ".agtrace")
    assert len(store.runs()) == 1
    return store.recording("last")


def assert_whole_replay(project, printed):
    effects = (project.path / "effects").read_text()
    assert sorted(project.assert_replays().splitlines()) == sorted(printed.splitlines())
    assert (project.path / "effects").read_text() == effects


def claims(recording):
    return [event for event in recording.events if event.kind == "claim"]


@pytest.mark.parametrize("method", START_METHODS)
def test_starting_and_joining_a_process_are_causes(project, method):
    project.write(f"""
        import multiprocessing, agtrace
        def work(n):
            agtrace.claim("n", n)
        if __name__ == "__main__":
            work(0)
            Process = multiprocessing.get_context({method!r}).Process
            children = [Process(target=work, args=(1,)) for _ in range(2)]
            for child in children: child.start()
            for child in children: child.join()
            work(2)
    """)
    project.record("app.py")
    recording = last_run(project)
    first, one, other, last = claims(recording)
    order = Order(recording)
    assert [claim.value for claim in (first, one, other, last)] == [0, 1, 1, 2]
    assert all(order.before(first, child) and order.before(child, last) for child in (one, other))
    assert order.concurrent(one, other)
    assert recording.lost == 0
    project.assert_replays()


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run([sys.executable, 'app.py', 'child'])",
        "subprocess.run([sys.executable, 'app.py', 'child'], env=os.environ | {'A': 'b'})",
        "subprocess.run(f'{sys.executable} app.py child', shell=True)",
        "os.system(f'{sys.executable} app.py child')",
        "asyncio.run(start_async())",
        "os.waitpid(os.fork() or (agtrace.claim('n', worker(1)), os._exit(0)), 0)",
    ],
)
def test_any_way_of_starting_a_program_orders_and_replays_it(project, start):
    project.write(
        program(f"""
        import asyncio, subprocess
        async def start_async():
            await (await asyncio.create_subprocess_exec(sys.executable, "app.py", "child")).wait()
        agtrace.claim("n", worker(len(sys.argv)))
        if not sys.argv[1:]:
            {start}
            agtrace.claim("n", 3)
        """)
    )
    project.record("app.py")
    recording = last_run(project)
    before, child, after = claims(recording)
    assert Order(recording).before(before, child)
    assert Order(recording).before(child, after)
    assert_whole_replay(project, "")


@pytest.mark.parametrize("children", [1, 2])
def test_a_launcher_that_records_nothing_itself_replays(project, children):
    project.write(program("print(agtrace.handoff('user', 1).id[-2:], worker(sys.argv[2]))"))
    project.write(
        f"""
        import subprocess, sys
        for n in range({children}):
            subprocess.run([sys.executable, "app.py", "--api-key=swordfish-1234", str(n)])
        """,
        "launch.py",
    )
    line = f"{project.python} -c pass; {project.python} launch.py"
    printed = project.agtrace("run", "--", "sh", "-c", line).stdout
    assert len({event["id"] for event in project.events("handoff")}) == children
    assert_whole_replay(project, printed)
    project.agtrace("export", "last", "-o", "run.jsonl")
    assert "swordfish" not in (project.path / "run.jsonl").read_text()
    assert project.json("replay", "run.jsonl", "--", "sh", "-c", line)["identical"]


def test_programs_that_a_shell_starts_at_once_replay(project):
    project.write(program("sys.stdout.write(f'{worker(sys.argv[1])}\\n')"))
    line = " & ".join(f"{project.python} app.py {name}" for name in "abb") + "; wait"
    printed = project.agtrace("run", "--", "sh", "-c", line).stdout
    assert len({event.strand for event in last_run(project).events}) == 3
    assert_whole_replay(project, printed)


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize(
    "work",
    [
        "pool.map(worker, range(6), 1)",
        "list(pool.imap_unordered(worker, range(6)))",
        "pool.apply_async(worker, [1]).get(), pool.starmap(worker, [[2]])",
        "[f.result() for f in as_completed([executor.submit(worker, n) for n in range(6)])]",
        "asyncio.run(in_order_of_arrival(executor))",
    ],
)
def test_a_pool_replays_whichever_worker_takes_a_job(project, method, work):
    project.write(
        program(f"""
        import asyncio, multiprocessing
        from concurrent.futures import ProcessPoolExecutor, as_completed
        SALT = random.random()
        async def in_order_of_arrival(executor):
            loop = asyncio.get_running_loop()
            jobs = [loop.run_in_executor(executor, worker, n) for n in (1, 2, 3)]
            return [await job for job in asyncio.as_completed(jobs)]
        @agtrace.agent
        def supervisor():
            context = multiprocessing.get_context({method!r})
            with ProcessPoolExecutor(3, context) as executor, context.Pool(3) as pool:
                return {work}
        if __name__ == "__main__":
            print(supervisor())
        """)
    )
    printed = project.record("app.py").stdout
    recording = last_run(project)
    supervisor, *workers = [event for event in recording.events if event.kind == "agent"]
    assert {act.parent for act in workers} == {supervisor.seq}
    ends = [recording.by_seq[act.end] for act in (supervisor, *workers)]
    assert all(Order(recording).before(end, ends[0]) for end in ends[1:])
    assert project.findings() == []
    assert_whole_replay(project, printed)


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("traced", ["command", "block"])
def test_workers_that_compete_for_a_queue_replay(project, method, traced):
    project.write(
        program(f"""
        import contextlib, multiprocessing
        def serve(name, tasks, results, seen, lock):
            for n in iter(tasks.get, None):
                with lock:
                    seen[n] = name
                results.put((name, worker(n)))
        def main():
            context = multiprocessing.get_context({method!r})
            shared = context.Queue(), context.Queue(), context.Manager().dict(), context.Lock()
            team = [context.Process(target=serve, args=(name, *shared)) for name in "ab"]
            for process in team: process.start()
            for task in (*range(8), None, None): shared[0].put(task)
            print([shared[1].get() for _ in range(8)], dict(shared[2]))
            for process in team: process.join()
        if __name__ == "__main__":
            with agtrace.trace() if {traced == "block"} else contextlib.nullcontext():
                main()
        """)
    )
    done = (
        project.record("app.py")
        if traced == "command"
        else project.execute(project.python, "app.py")
    )
    assert sum(event.kind == "agent" for event in last_run(project).events) == 8
    assert_whole_replay(project, done.stdout)


def test_a_message_on_a_queue_orders_the_processes(project):
    project.write("""
        import multiprocessing, agtrace
        def child(queue):
            agtrace.claim("n", 1)
            queue.put("done")
            queue.close(), __import__("time").sleep(0.2)
        queue = multiprocessing.Queue()
        multiprocessing.get_context("fork").Process(target=child, args=[queue]).start()
        queue.get()
        agtrace.claim("n", 2)
    """)
    project.record("app.py")
    recording = last_run(project)
    assert Order(recording).before(*claims(recording))


def test_a_child_that_its_parent_stops_replays_up_to_there(project):
    project.write(
        program("""
        import subprocess
        if sys.argv[1:]:
            while True:
                worker(1)
        child = subprocess.Popen([sys.executable, "app.py", "child"])
        @agtrace.tool
        def wait_for_work():
            while not os.path.exists("effects") or os.path.getsize("effects") < 3:
                time.sleep(0.01)
        wait_for_work()
        child.terminate()
        print(child.wait())
        """)
    )
    assert_whole_replay(project, project.record("app.py").stdout)


@pytest.mark.parametrize("change", ["worker(n + 1)", "worker(n), worker(n)", "None"])
def test_a_change_in_a_child_is_a_divergence(project, change):
    source = program("""
        import multiprocessing
        def job(n):
            return WORK
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(job, [1, 2])
    """)
    project.write(source.replace("WORK", "worker(n)"))
    project.record("app.py")
    project.write(source.replace("WORK", change))
    assert project.json("replay", "last", status=1)["identical"] is False
    assert (project.path / "effects").read_text() == ".."


def test_a_child_that_outlives_its_parent_is_checked_to_its_end(project):
    source = program("""
        import subprocess
        if sys.argv[1:]:
            worker(1)
            MORE
        else:
            subprocess.Popen([sys.executable, "app.py", "child"])
            agtrace.tool(lambda: time.sleep(3))()
    """)
    project.write(source.replace("MORE", ""))
    project.record("app.py")
    project.assert_replays()
    project.write(source.replace("MORE", "sum(range(10**7)), agtrace.claim('n', 1)"))
    assert "claim" in project.agtrace("replay", "last", status=1).stdout


def test_a_program_that_a_tool_starts_is_served_with_it_unless_it_has_agents(project):
    source = program("""
        import subprocess
        @agtrace.tool
        def run_code():
            return subprocess.check_output([sys.executable, "app.py", "child"])
        print(CHILD if sys.argv[1:] else run_code())
    """)
    project.write(source.replace("CHILD", "look_up(1)"))
    assert_whole_replay(project, project.record("app.py").stdout)
    project.write(source.replace("CHILD", "worker(1)"))
    project.record("app.py")
    assert "`python app.py child`" in project.agtrace("replay", "last", status=2).stderr


def test_a_run_of_several_processes_cannot_be_forked(project):
    project.write(program("worker(1), os.waitpid(os.fork() or (worker(2), os._exit(0)), 0)"))
    project.record("app.py")
    assert "several processes" in project.agtrace("replay", "last", "--live", status=2).stderr


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_process_has_a_memory_of_its_own(project, method):
    project.write(f"""
        import multiprocessing, agtrace
        state = agtrace.shared({{"count": 0}})
        def count(n):
            @agtrace.agent(name=f"counter {{n}}")
            def counter():
                state["count"] += n
            counter()
        if __name__ == "__main__":
            count(5)
            with multiprocessing.get_context({method!r}).Pool(2, maxtasksperchild=1) as pool:
                pool.map(count, [1, 2], 1)
    """)
    project.record("app.py")
    assert len({event["state"] for event in project.events("write")}) == 3
    assert project.findings() == []


def test_a_child_with_another_store_has_a_run_of_its_own(project):
    project.write(
        program("""
        import subprocess
        worker(1)
        if not sys.argv[1:]:
            subprocess.run([sys.executable, "app.py", "x"], env=os.environ | {"AGTRACE_DIR": "b"})
        """)
    )
    project.record("app.py")
    assert [run.status for run in Store(project.path / "b").runs()] == ["ok"]
    assert sum(event.kind == "agent" for event in last_run(project).events) == 1


def test_a_signal_that_a_program_sends_itself_is_handled_once_in_a_replay(project):
    main = """
        import asyncio, signal
        calls = []
        async def in_a_loop():
            asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, calls.append, "loop")
            for _ in range(2):
                signal.raise_signal(signal.SIGUSR2)
                await asyncio.sleep(0.1)
        signal.signal(signal.SIGUSR1, lambda *_: calls.append("plain"))
        worker(0), signal.raise_signal(signal.SIGUSR1), asyncio.run(in_a_loop())
        print(worker(calls)[0])
        """
    printed = project.run(program(main)).stdout
    assert printed == project.assert_replays() == "['plain', 'loop', 'loop']\n"


def test_a_watchdog_ends_the_process_while_another_thread_hangs_in_the_tracer(project):
    project.write("""
        import _thread, os, select, time, agtrace
        agtrace.claim("n", 1)
        _thread.start_new_thread(lambda: (select.select([], [], [], 1), os._exit(7)), ())
        with agtrace.tracer.run.lock:
            time.sleep(30)
    """)
    project.record("app.py", status=7)


def test_a_python_that_starts_after_its_replay_has_ended_does_not_run_live(project):
    project.write("open('effects', 'a').write('.')", "late.py")
    project.write("""
        import subprocess, sys, agtrace
        agtrace.agent(lambda: 1)()
        wait = 'while [ -d "$AGTRACE_SCRATCH" ]; do sleep 0.1; done'
        subprocess.Popen(["sh", "-c", f"{wait}; {sys.executable} late.py"])
    """)
    project.record("app.py")  # which waits for the shell, as that holds the pipes
    project.assert_replays()
    assert (project.path / "effects").read_text() == "."


def test_a_pools_results_may_name_another_worker_but_no_other_value(project):
    source = program("""
        import multiprocessing
        def job(n):
            return worker(n), os.getpid(), multiprocessing.current_process().name, 1234567
        @agtrace.agent
        def boss():
            with multiprocessing.get_context("fork").Pool(3) as pool:
                return pool.map(job, range(8), 1)
        boss()
    """)
    project.record(project.write(source).name)
    project.assert_replays()
    project.write(source.replace("1234567", "7654321"))
    assert not project.json("replay", "last")["identical"]


def test_a_replay_waits_for_a_child_that_is_still_computing(project):
    project.write(
        program("""
        import asyncio, multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        def job(n):
            if os.path.exists("slow"):
                sum(range(10**8 * (n == 1)))
            return worker(n)
        @agtrace.agent
        async def supervisor():
            with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as executor:
                loop, arrived = asyncio.get_running_loop(), []
                async def ask(n):
                    await asyncio.sleep(n - 1)
                    arrived.append(await loop.run_in_executor(executor, job, n))
                await asyncio.gather(ask(1), ask(2))
                return arrived
        print(asyncio.run(supervisor()))
        """)
    )
    printed = project.record("app.py").stdout
    (project.path / "slow").touch()
    assert_whole_replay(project, printed)
