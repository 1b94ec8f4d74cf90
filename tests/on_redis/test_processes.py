"""Teams of several processes. Each verdict must hold however far apart their clocks are."""

from pathlib import Path
from textwrap import dedent

import pytest

from support.clocks import verdicts_by_clocks

pytestmark = pytest.mark.slow

TEAM = Path(__file__).parents[2] / "examples" / "coding_team" / "team.py"
PLANTED = (
    ("error", "dropped-context", "BUG-4821"),
    ("error", "duplicate", "merge"),
    ("error", "overwrite", "coding-team:board"),
)
HEAD = """
import json, multiprocessing, os, pathlib, subprocess, sys, time
import redis, agtrace
db = redis.from_url(os.environ["REDIS_URL"], decode_responses=True)

def reach(step):  # files order nothing that agtrace sees
    pathlib.Path(step).touch()

def wait_for(step):
    while not os.path.exists(step):
        time.sleep(0.005)

def in_processes(*jobs):
    children = [multiprocessing.get_context("fork").Process(target=job) for job in jobs]
    for child in children:
        child.start()
    for child in children:
        child.join()
        assert child.exitcode == 0
"""


def verdicts(project, program):
    project.record(project.write(HEAD + dedent(program)).name)
    [found] = verdicts_by_clocks(project)
    return list(found)


@pytest.mark.parametrize("switches", [(), ("--fault",)], ids=["healthy", "faulty"])
def test_the_coding_team_is_one_run_that_replays_without_redis(on_redis, switches):
    printed = on_redis.agtrace("run", "--", on_redis.python, TEAM, *switches).stdout
    on_redis.server.stop()
    assert len(on_redis.json("ls")) == 1
    agents = {(event["agent"], event["seq"] // 10**9) for event in on_redis.events("agent")}
    assert sorted(name for name, _ in agents) == ["coder", "planner", "tester"]
    assert len({process for _, process in agents}) == 3
    assert verdicts_by_clocks(on_redis) == {PLANTED if switches else ()}
    assert on_redis.assert_replays() == printed


@pytest.mark.parametrize("agents", [True, False])
def test_a_lost_update_is_proved_by_values_alone(on_redis, agents):
    program = f"""
        def worker(me, other):
            def work():
                db.incr("rounds")
                notes = json.loads(db.get("notes"))
                reach(me), wait_for(other)
                db.set("notes", json.dumps([*notes, me]))
            return agtrace.agent(name=me)(work) if {agents} else work

        def seed():
            db.set("notes", '["seed"]')
            reach("seeded")

        def later(job):
            return lambda: (wait_for("seeded"), job())

        in_processes(seed, later(worker("ann", "bob")), later(worker("bob", "ann")))
        """
    assert verdicts(on_redis, program) == [("error", "overwrite", "notes")]


GUARDS = {
    "lock": """
        def update():
            with db.lock("guard", sleep=0.001):
                change(db)
        """,
    "set nx": """
        def update():
            while not db.set("guard", "mine", nx=True, ex=30):
                time.sleep(0.001)
            change(db)
            db.eval("return redis.call('del', KEYS[1])", 1, "guard")
        """,
    "token": """
        db.rpush("guard", "token")
        def update():
            db.blpop("guard", 30)
            change(db)
            db.rpush("guard", "token")
        """,
    "watch": """
        def update():
            def attempt(pipe):
                seen = int(pipe.get("level") or 0)
                pipe.multi()
                pipe.set("level", (seen + 1) % 3)
            db.transaction(attempt, "level")
        """,
}


@pytest.mark.parametrize("guard", GUARDS)
def test_guarded_updates_are_clean_although_their_values_recur(on_redis, guard):
    program = """
        def change(db):
            db.set("level", (int(db.get("level") or 0) + 1) % 3)
            db.set("total", int(db.get("total") or 0) + 1)
            db.set("editor", os.getpid())

        @agtrace.agent
        def worker():
            for _ in range(15):
                update()
                db.incr("count")

        in_processes(worker, worker, worker)
        """
    assert verdicts(on_redis, dedent(GUARDS[guard]) + dedent(program)) == []


PRICING = """
charge = agtrace.tool(name="charge")(lambda amount: "paid")

@agtrace.agent
def buyer():
    price = int(db.get("price"))
    reach("read"), wait_for("changed")
    charge(3 * (int(db.get("price")) if LOOKS_AGAIN else price))

@agtrace.agent
def pricer():
    wait_for("read")
    db.set("price", 140)
    reach("changed")

db.setnx("price", 100)
"""
AS_PROGRAMS = """
if sys.argv[1:]:
    globals()[sys.argv[1]]()
else:
    for child in [subprocess.Popen([sys.executable, "app.py", name]) for name in NAMES]:
        child.wait()
"""
SIGNALS = {
    "files": "",
    "keys": """
        def reach(step): db.set(step, 1)
        def wait_for(step):
            while not db.get(step): time.sleep(0.005)
        """,
    "lists": """
        def reach(step): db.rpush(step, "go")
        def wait_for(step): db.blpop(step)
        """,
}


@pytest.mark.parametrize(
    ("signals", "again"), [("files", False), ("keys", False), ("lists", False), ("keys", True)]
)
def test_a_stale_read_is_found_however_the_programs_wait_for_each_other(on_redis, signals, again):
    settings = f"LOOKS_AGAIN, NAMES = {again}, ('buyer', 'pricer')\n"
    program = settings + dedent(SIGNALS[signals]) + PRICING + AS_PROGRAMS
    assert verdicts(on_redis, program) == ([] if again else [("error", "stale-read", "price")])


def test_a_parent_that_is_no_sibling_of_its_child_reads_stale_too(on_redis):
    start = "multiprocessing.get_context('fork').Process(target=pricer).start(); buyer()"
    program = "LOOKS_AGAIN = False" + PRICING + start
    assert verdicts(on_redis, program) == [("error", "stale-read", "price")]


def test_a_stop_flag_that_each_call_checks_is_polled(on_redis):
    program = """
        @agtrace.agent
        def step():
            if db.get("stop"):
                return False
            reach("working"), wait_for("stopped")
            return db.incr("steps")

        @agtrace.agent
        def supervisor():
            wait_for("working"), db.set("stop", 1), reach("stopped")

        in_processes(lambda: step() and step(), supervisor)
        """
    assert verdicts(on_redis, program) == []


def test_a_revision_that_the_reader_asked_for_by_a_key_is_not_stale(on_redis):
    program = """
        @agtrace.agent
        def reviewer():
            db.set("feedback", "shorten " + db.get("draft"))
            wait_for("revised")
            return "Reviewed one draft."

        @agtrace.agent
        def writer():
            wait_for("feedback")
            db.set("draft", "short")
            reach("revised")

        db.set("draft", "a long first draft")
        in_processes(reviewer, writer)
        """
    assert verdicts(on_redis, dedent(SIGNALS["keys"]) + dedent(program)) == []


@pytest.mark.parametrize(
    ("seed", "acts", "found"),
    [("", 1, ["error"]), ("old", 1, ["warning"]), ("old", 2, [])],
    ids=["unfilled", "side by side", "worker"],
)
def test_a_change_after_the_act_counts_only_between_programs_of_one_act(
    on_redis, seed, acts, found
):
    program = f"""
        NAMES = "write", "research"
        writer = agtrace.agent(name="writer")(lambda: f"From {{db.get('facts')}}")
        researcher = agtrace.agent(name="researcher")(lambda: db.set("facts", "new"))

        def write():
            for _ in range({acts}):
                writer()
            reach("written")

        def research():
            wait_for("written")
            researcher()

        if {seed!r}:
            db.setnx("facts", {seed!r})
        """
    found = [(severity, "stale-read", "facts") for severity in found]
    assert verdicts(on_redis, dedent(program) + AS_PROGRAMS) == found


def test_children_with_runs_of_their_own_say_so_and_leave_a_replay_alone(on_redis):
    program = """
        add = agtrace.agent(name="add")(lambda: db.set("total", int(db.get("total") or 0) + 1))
        if sys.argv[1:]:
            with agtrace.trace("own"):
                add()
        else:
            with agtrace.trace("team"):
                in_processes(add)
                subprocess.run([sys.executable, "app.py", "own"], check=True)
        """
    on_redis.record(on_redis.write(HEAD + dedent(program)).name)
    on_redis.server.stop()
    runs = {run["name"]: run["id"] for run in on_redis.json("ls")}
    assert "A child process opened" in str(on_redis.json("check", runs["own"])["coverage"])
    assert "A child process opened" not in str(on_redis.json("check", runs["team"])["coverage"])
    assert on_redis.assert_replays(runs["team"]) == ""


def test_work_that_a_killed_worker_had_done_is_done_again(on_redis):
    program = """
        charge = agtrace.tool(name="charge")(lambda order: "paid")

        @agtrace.agent
        def cashier(job):
            charge(job["order"])

        def first():
            cashier(db.xreadgroup("tills", "one", {"orders": ">"})[0][1][0][1])
            reach("charged")
            os._exit(0)

        def second():
            wait_for("charged")
            cashier(db.xautoclaim("orders", "tills", "two", 0)[1][0][1])

        db.xgroup_create("orders", "tills", mkstream=True)
        db.xadd("orders", {"order": "ORD-1001"})
        in_processes(first, second)
        """
    assert verdicts(on_redis, program) == [("error", "duplicate", "charge")]


def test_a_busy_counter_loses_updates_under_any_clocks(on_redis):
    program = """
        def worker(me, other):
            for turn in range(10):
                total = int(db.get("total") or 0)
                reach(f"{me}{turn}"), wait_for(f"{other}{turn}")
                db.set("total", total + 1)

        ann, bob = (agtrace.agent(name=name)(worker) for name in ("ann", "bob"))
        in_processes(lambda: ann("ann", "bob"), lambda: bob("bob", "ann"))
        """
    assert verdicts(on_redis, program) == [("error", "overwrite", "total")]
