"""Keys and hash fields as shared state. Two workers are stepped through one interleaving."""

import asyncio
import json
import time
from contextlib import suppress

import pytest

import agtrace
from agtrace.audit.audit import audit
from support.judged import in_threads, together, verdicts

pytestmark = pytest.mark.slow


def overlapping(first, second):
    """Run two generators as agents in threads: all of the second between the first's two halves."""
    turn = []  # a plain list orders nothing

    def wait_for(step):
        while step not in turn:
            time.sleep(0.001)

    @agtrace.agent
    def ann():
        steps = first()
        next(steps)
        turn.append("begun")
        wait_for("done")
        return next(steps, None)

    @agtrace.agent
    def bob():
        wait_for("begun")
        try:
            list(second() or ())
        finally:
            turn.append("done")

    in_threads(ann, bob)


def appending(db, item, **options):
    def steps():
        items = json.loads(db.get("notes") or "[]")
        yield
        db.set("notes", json.dumps([*items, item]), **options)

    return steps


@pytest.mark.parametrize("options", [{}, {"decode_responses": True}, {"protocol": 2}])
@pytest.mark.parametrize("initial", [None, '["old"]'])
def test_a_json_blob_written_back_loses_an_update(server, options, initial):
    db = server.client(**options)
    if initial:
        db.set("notes", initial)
    found = verdicts(overlapping, appending(db, "a"), appending(db, "b"))
    assert found == [("error", "overwrite", "notes")]


def test_a_session_with_a_lifetime_still_loses_updates(db):
    db.set("notes", '["old"]')
    found = verdicts(overlapping, appending(db, "a", ex=60), appending(db, "b", ex=60))
    assert found == [("error", "overwrite", "notes")]


@pytest.mark.parametrize("other_is_atomic", [False, True])
def test_a_counter_that_is_read_and_set_loses_a_count(db, other_is_atomic):
    def count():
        seen = int(db.get("done") or 0)
        yield
        db.set("done", seen + 1)

    def incr():
        db.incr("done")

    found = verdicts(overlapping, count, incr if other_is_atomic else count)
    assert found == [("error", "overwrite", "done")]


def test_writing_back_a_whole_hash_loses_only_the_field_that_changed(db):
    db.hset("job", mapping={"owner": "nobody", "score": 1, "title": "Dates"})

    def rewrite():
        job = db.hgetall("job")
        yield
        db.hset("job", mapping=job | {"owner": "ann"})

    def score():
        db.hset("job", "score", 9)

    assert verdicts(overlapping, rewrite, score) == [("error", "overwrite", "job.score")]


def test_different_fields_of_a_hash_do_not_collide(db):
    def own(field):
        def steps():
            before = db.hget("job", field)
            yield
            db.hset("job", field, f"{before} and more")

        return steps

    assert verdicts(overlapping, own("code"), own("tests")) == []


def test_a_read_and_a_write_in_tools_belong_to_the_agent(db):
    load = agtrace.tool(name="load")(lambda who: json.loads(db.get("notes") or "[]"))
    save = agtrace.tool(name="save")(lambda notes: db.set("notes", json.dumps(notes)))

    def note(text):
        def steps():
            notes = load(text)
            yield
            save([*notes, text])

        return steps

    assert verdicts(overlapping, note("a"), note("b")) == [("error", "overwrite", "notes")]


def test_a_failed_watch_that_starts_again_raises_no_alarm(db):
    from redis import WatchError

    attempts = []

    def watched():
        with db.pipeline() as pipe:
            while True:
                pipe.watch("notes")
                attempts.append(json.loads(pipe.get("notes") or "[]"))
                if len(attempts) == 1:
                    yield
                pipe.multi()
                with suppress(WatchError):
                    pipe.set("notes", json.dumps([*attempts[-1], "a"])).execute()
                    return

    assert verdicts(overlapping, watched, appending(db, "b")) == []
    assert attempts == [[], ["b"]]


@pytest.mark.parametrize("watches_late", [False, True])
def test_a_transaction_does_not_guard_what_was_read_before_it(db, watches_late):
    def unguarded():
        notes = json.loads(db.get("notes") or "[]")
        yield
        with db.pipeline() as pipe:
            if watches_late:
                pipe.watch("notes")
                pipe.multi()
            pipe.set("notes", json.dumps([*notes, "a"])).execute()

    assert verdicts(overlapping, unguarded, appending(db, "b")) == [("error", "overwrite", "notes")]


def test_a_lock_that_ran_out_guards_nothing(db):
    def locked(item):
        def steps():
            while not db.set("lock", item, nx=True, px=30):
                time.sleep(0.005)
            yield from appending(db, item)()
            db.delete("lock")

        return steps

    assert verdicts(overlapping, locked("a"), locked("b")) == [("error", "overwrite", "notes")]


def test_blind_writes_of_different_values_race(db):
    def choose(value):
        def steps():
            yield
            db.set("design", value)

        return steps

    assert verdicts(overlapping, choose("REST"), choose("gRPC")) == [
        ("error", "overwrite", "design")
    ]


def test_a_write_that_waited_for_a_flag_does_not_race(db):
    def revise():
        yield
        assert db.get("ready")
        db.set("design", "gRPC")

    def draft():
        db.set("design", "REST")
        db.set("ready", 1)

    assert verdicts(overlapping, revise, draft) == []


def test_a_list_that_nobody_read_is_replaced(db):
    def program():
        agtrace.agent(name="planner")(lambda: db.set("steps", '["parse", "test"]'))()
        agtrace.agent(name="coder")(lambda: db.set("steps", '["ship"]'))()
        db.get("steps")

    assert verdicts(program) == [("error", "overwrite", "steps")]


@agtrace.tool
def charge(amount):
    return "paid"


@pytest.mark.parametrize(("reads_again", "found"), [(False, 1), (True, 0)])
def test_acting_on_a_value_that_changed_is_a_stale_read(db, reads_again, found):
    db.set("price", 100)

    def buy():
        price = db.get("price")
        yield
        charge(int(db.get("price") if reads_again else price))

    def reprice():
        db.set("price", 140)

    assert verdicts(overlapping, buy, reprice) == [("error", "stale-read", "price")] * found


def test_a_copy_in_a_message_goes_stale(db):
    db.set("price", 1000)

    def program():
        quote = lambda: db.rpush("orders", json.dumps({"price": int(db.get("price"))}))  # noqa: E731
        agtrace.agent(name="seller")(quote)()
        agtrace.agent(name="pricer")(lambda: db.set("price", 1400))()
        agtrace.agent(name="cashier")(lambda: charge(json.loads(db.lpop("orders"))["price"]))()

    assert verdicts(program) == [("error", "stale-read", "price")]


def cache_for_a_time(db, name):
    if db.get("answer:42") is None:
        yield
        db.setex("answer:42", 60, f"as {name} put it")


def named_cache(db, name):
    if not db.exists("cache:search"):
        yield
        db.set("cache:search", json.dumps({"answer": name}))


def rate_limit(db, name):
    used = int(db.get("calls") or 0)
    yield
    if used < 10:
        db.pipeline().incr("calls").expire("calls", 60).execute()


def sliding_window(db, name):
    db.zremrangebyscore("window", 0, time.time() - 60)
    db.zcard("window")
    yield
    db.zadd("window", {name: time.time()})


def heartbeat(db, name):
    db.hgetall("workers")
    yield
    db.set("pulse", time.time())
    db.set("leader", name, ex=5)
    db.hset("workers", name, time.time())


def seen_before(db, name):
    db.sismember("seen", "T-1")
    db.smembers("seen")
    yield
    db.sadd("seen", "T-1", name)
    db.setnx("first", name)
    db.hincrby("stats", "jobs")


def scripted(db, name):
    db.get("total")
    yield
    db.eval("return redis.call('set', KEYS[1], ARGV[1])", 1, "total", name)


def log(db, name):
    db.lrange("history", 0, -1)
    yield
    db.rpush("history", json.dumps({"by": name}))
    db.rpush("audit", f"{name} was here")
    db.xadd("events", {"by": name}, maxlen=100)


@pytest.mark.parametrize(
    "use",
    [
        cache_for_a_time,
        named_cache,
        rate_limit,
        sliding_window,
        heartbeat,
        seen_before,
        scripted,
        log,
    ],
)
def test_an_ordinary_use_by_two_agents_at_once_is_clean(db, use):
    assert verdicts(overlapping, lambda: use(db, "ann"), lambda: use(db, "bob")) == []


def test_two_fillers_of_a_lasting_cache_are_only_warned(db):
    def fill(name):
        if db.get("summary:7") is None:
            yield
            db.set("summary:7", f"as {name} put it")

    found = verdicts(overlapping, lambda: fill("ann"), lambda: fill("bob"))
    assert found == [("warning", "overwrite", "summary:7")]


def test_equal_keys_in_two_databases_are_apart(server):
    one, other = server.client(db=1), server.client(db=2)
    assert verdicts(overlapping, appending(one, "a"), appending(other, "b")) == []


@pytest.mark.parametrize("locks", [False, True])
def test_tasks_that_share_an_async_client_need_a_lock(server, locks):
    import redis.asyncio

    async def program():
        async with redis.asyncio.from_url(server.url) as db:

            @agtrace.agent
            async def worker(name):
                async with db.lock("guard", sleep=0.001) if locks else asyncio.Lock():
                    notes = json.loads(await db.get("notes") or "[]")
                    await asyncio.sleep(0.02)
                    await db.set("notes", json.dumps([*notes, name]))
                    await db.set("editor", name)

            await together(*map(worker, "abc"))

    lost = [("error", "overwrite", "editor"), ("error", "overwrite", "notes")]
    assert sorted(verdicts(program)) == ([] if locks else lost)


def test_a_contract_covers_keys_only_if_it_names_one(db):
    def program():
        @agtrace.agent(writes=["draft"])
        def writer():
            with db.lock("guard"):
                db.set("draft", "text")
                db.set("budget", 5)

        writer()
        agtrace.agent(name="other", writes=["plan"])(lambda: db.set("scratch", 1))()

    assert verdicts(program) == [("error", "forbidden-access", "budget")]


def test_a_write_by_a_script_is_not_quoted_as_a_value(db):
    def add_ten():
        total = int(db.get("total"))
        yield
        db.set("total", total + 10)

    def add_one():
        db.eval("return redis.call('incr', KEYS[1])", 1, "total")
        yield

    db.set("total", 1)
    with agtrace.trace() as run:
        overlapping(add_ten, add_one)
    [finding] = agtrace.load(run).findings
    assert "changed it to what EVAL left" in finding.message
    assert finding.witness[1].label.endswith("changed total by EVAL")


def test_coverage_names_what_scripts_and_outsiders_changed(db):
    with agtrace.trace() as run:
        db.mset({"plan": "one", "total": 1})
        db.eval("return redis.call('incr', KEYS[1])", 1, "total")
        connection = db.connection_pool.make_connection()  # beneath what is traced
        connection.send_command("SET", "plan", "two")
        connection.read_response()
        agtrace.agent(name="reader")(lambda: db.mget("plan", "total"))()
    notes = " ".join(audit(agtrace.load(run).recording).coverage)
    assert "gave total values that are not known" in notes
    assert "outside the run changed plan." in notes


def test_a_reply_that_overtakes_the_write_it_saw_is_put_after_it(server):
    import redis.asyncio

    async def program():
        async with (
            redis.asyncio.from_url(server.url) as db,
            redis.asyncio.from_url(server.url) as slow,
        ):

            async def late(reply, **options):
                await asyncio.sleep(0.05)
                return reply

            slow.set_response_callback("RPUSH", late)
            await together(db.blpop("q", 5), slow.rpush("q", "a job"))

    with agtrace.trace() as run:
        asyncio.run(program())
    sent, got = (
        event for event in agtrace.load(run).events if event.kind in ("handoff", "receive")
    )
    assert (sent.kind, got.id) == ("handoff", sent.id)
    assert got.seq < sent.seq in got.after
