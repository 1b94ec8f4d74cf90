"""Replay without a server of what real programs do around their agents: setup, names, shutdown."""

from textwrap import dedent

import pytest

pytestmark = pytest.mark.slow

HEAD = """
import asyncio, multiprocessing, os, signal, sys, threading, time
import redis, redis.asyncio, agtrace
URL = os.environ["REDIS_URL"]
db = redis.from_url(URL, decode_responses=True)
Process = multiprocessing.get_context("fork").Process
STOP = signal.SIGTERM
signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job lacks
"""
COUNTER = 'counter = agtrace.agent(name="counter")(lambda: db.incr("count"))\n'


def recorded(project, program, launched=True):
    source = HEAD + dedent(program)
    done = project.record(project.write(source).name) if launched else project.run(source)
    project.server.stop()
    return done.stdout


@pytest.mark.parametrize("launched", [True, False])
def test_commands_before_and_after_a_trace_are_served(on_redis, launched):
    program = """
        db.flushdb()
        db.pipeline().set("count", 41).hset("user", "password", "hunter2hunter2").execute()
        for _ in range(2):
            try:
                db.xgroup_create("orders", "tills", mkstream=True)
            except redis.ResponseError as error:
                print(str(error).split()[0])
        async def look():
            async with redis.asyncio.from_url(URL) as client:
                return await client.mget("count", "other")
        print(asyncio.run(look()))
        with agtrace.trace("count"):
            counter()
        print(db.get("count"))
        """
    printed = recorded(on_redis, COUNTER + dedent(program), launched)
    assert printed == "BUSYGROUP\n[b'41', None]\n42\n"
    assert on_redis.assert_replays() == printed
    assert [event["name"] for event in on_redis.events("command")] == ["INCRBY"]
    on_redis.agtrace("export", "last", "-o", "run.jsonl")
    assert "hunter2" not in (on_redis.path / "run.jsonl").read_text()


def test_setup_from_before_the_tracer_started_is_acknowledged(on_redis):
    setup = "assert db.ping()\ndb.delete('count', *db.scan_iter('old:*'))\ndb.set('count', 6)\n"
    run = "with agtrace.trace():\n    print(counter())"
    assert recorded(on_redis, setup + COUNTER + run, launched=False) == "7\n"
    assert on_redis.assert_replays() == "7\n"


def test_an_unrecorded_read_before_the_run_is_named(on_redis):
    recorded(on_redis, f"db.get('mode')\n{COUNTER}with agtrace.trace(): counter()", launched=False)
    assert "sent Redis GET at app.py:8" in on_redis.agtrace("replay", "last", status=1).stdout


def test_a_worker_that_names_itself_by_its_pid_replays(on_redis):
    program = """
        @agtrace.agent
        def worker():
            me = f"worker-{os.getpid()}"
            db.set("owner", me), db.hset("alive", me, os.getpid())
            print(db.get("owner") == me, db.hkeys("alive") == [me])
        child = Process(target=worker)
        child.start(), child.join()
        """
    assert recorded(on_redis, program) == on_redis.assert_replays() == "True True\n"
    on_redis.write(HEAD + dedent(program).replace("worker-", "other-"))
    assert not on_redis.json("replay", "last")["identical"]


def test_a_replay_signals_no_process_by_a_recorded_pid(on_redis):
    program = """
        @agtrace.agent
        def worker():
            db.rpush("hello", os.getpid())
            db.blpop("never")
        child = Process(target=worker)
        child.start()
        os.kill(int(db.blpop("hello")[1]), signal.SIGTERM)
        """
    recorded(on_redis, program)
    assert "had only when recorded" in on_redis.agtrace("replay", "last", status=1).stdout


WORKERS = {
    "blocking": """
        def work():
            stopping = []
            handler = lambda *_: stopping.append(True)
            signal.signal(signal.SIGTERM, handler)
            assert signal.getsignal(signal.SIGTERM) is handler
            counter(), db.rpush("ready", 1)
            while not stopping:
                db.blpop("jobs", 1)
            print(counter())
        """,
    "waiting": """
        def work():
            stopping = threading.Event()
            signal.signal(signal.SIGTERM, lambda *_: stopping.set())
            counter(), db.rpush("ready", 1)
            stopping.wait()
            print(counter())
        """,
    "exiting": """
        def work():
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            counter(), db.rpush("ready", 1)
            try:
                while not db.lpop("jobs"):
                    time.sleep(30)
            finally:
                print(counter())
        """,
    "interrupted": """
        STOP = signal.SIGINT
        def work():
            counter(), db.rpush("ready", 1)
            try:
                while not db.lpop("jobs"):
                    time.sleep(30)
            except KeyboardInterrupt:
                print(counter())
        """,
    "cancelled": """
        STOP = signal.SIGINT
        async def serve():
            counter(), db.rpush("ready", 1)
            await redis.asyncio.from_url(URL).blpop("jobs")
        def work():
            try:
                asyncio.run(serve())
            except KeyboardInterrupt:
                print(counter())
        """,
    "asyncio": """
        async def serve():
            stopping, client = asyncio.Event(), redis.asyncio.from_url(URL)
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
            counter(), db.rpush("ready", 1)
            while not stopping.is_set():
                await client.blpop("jobs", 1)
            print(counter())
        def work():
            asyncio.run(serve())
        """,
}


@pytest.mark.parametrize("worker", WORKERS)
def test_a_worker_that_stops_gracefully_replays(on_redis, worker):
    stop = """
        child = Process(target=work)
        child.start(), db.blpop("ready"), time.sleep(0.3)
        os.kill(child.pid, STOP), child.join()
        print(child.exitcode)
        """
    printed = recorded(on_redis, COUNTER + dedent(WORKERS[worker]) + dedent(stop))
    assert printed == on_redis.assert_replays() == "2\n0\n"


def test_seeding_around_a_trace_makes_no_second_run(on_redis):
    program = """
        db.set("count", 1)
        with agtrace.trace("count"):
            counter()
        db.rpush("jobs", "STOP")
        """
    recorded(on_redis, COUNTER + dedent(program))
    assert [run["name"] for run in on_redis.json("ls")] == ["count"]


def test_a_worker_from_before_the_trace_joins_by_message_and_replays(on_redis):
    program = """
        import subprocess
        coder = agtrace.agent(name="coder")(lambda task: db.rpush("done", task.payload.upper()))

        @agtrace.agent
        def planner():
            db.rpush("jobs", agtrace.handoff("coder", "fix", instructions="Do").model_dump_json())
            return db.blpop("done")[1]

        if sys.argv[1:]:
            while (job := db.blpop("jobs")[1]) != "STOP":
                coder(agtrace.receive(job))
        else:
            db.flushdb()
            worker = subprocess.Popen([sys.executable, "app.py", "coder"])
            with agtrace.trace("team"):
                print(planner())
            db.rpush("jobs", "STOP"), worker.wait()
        """
    assert recorded(on_redis, program) == on_redis.assert_replays() == "FIX\n"
    on_redis.write(HEAD + dedent(program).replace("upper", "title"))
    assert not on_redis.json("replay", "last")["identical"]


RAW_TEAM = """
    import json, subprocess
    from contextlib import nullcontext
    ship = agtrace.tool(name="ship")(lambda order_id: "shipped")
    shipper = agtrace.agent(name="shipper")(lambda job: ship(job.get("order_id", "unknown")))

    @agtrace.agent
    def clerk(order):
        db.rpush("jobs", json.dumps({"boxes": 2} | ({} if DROPS else {"order_id": order})))
        return db.blpop("done")[1]

    if sys.argv[1:]:
        with WORKER:
            while job := json.loads(db.blpop("jobs")[1]):
                db.rpush("done", shipper(job))
    else:
        worker = subprocess.Popen([sys.executable, "app.py", "worker"])
        for order in ORDERS:
            with agtrace.trace("team", goal=f"Ship order {order}"):
                print(clerk(order))
        db.rpush("jobs", "null"), worker.wait()
"""


def raw_team(worker="nullcontext()", drops=False, orders=("ORD-5512",)):
    program = RAW_TEAM.replace("WORKER", worker).replace("DROPS", str(drops))
    return program.replace("ORDERS", str(orders))


@pytest.mark.parametrize("worker", ["nullcontext()", "agtrace.trace('worker')"])
def test_a_worker_outside_the_trace_joins_it_by_raw_json(on_redis, worker):
    printed = recorded(on_redis, raw_team(worker, drops=True))
    assert [run["name"] for run in on_redis.json("ls")] == ["team"]
    [finding] = on_redis.findings()
    assert (finding["kind"], finding["agents"]) == ("dropped-context", ["clerk", "shipper"])
    assert on_redis.assert_replays() == printed


def test_a_worker_adds_to_the_run_of_each_raw_message(on_redis):
    recorded(on_redis, raw_team(orders=("ORD-1001", "ORD-1002")))
    shipped = [on_redis.events("tool", run["id"])[0]["arguments"] for run in on_redis.json("ls")]
    assert shipped == [{"order_id": "ORD-1002"}, {"order_id": "ORD-1001"}]
    assert on_redis.findings() == []
