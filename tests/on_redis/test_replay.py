"""A replay serves every command from the log: the server is stopped before it begins."""

from pathlib import Path
from textwrap import dedent

import pytest

pytestmark = pytest.mark.slow

HEAD = """
import asyncio, json, os, threading, time
import redis, redis.asyncio
import agtrace
URL = os.environ["REDIS_URL"]
"""

EVERYTHING = """
@agtrace.tool
async def remember(db, fact):
    return await db.rpush("facts", fact)

@agtrace.agent
async def clerk(db):
    print(await db.set("plan", json.dumps({"steps": [1]}), ex=60), await db.get("plan"))
    print(await db.set("blob", bytes([255, 0, 200])), await db.mget("blob", "nothing"))
    print(await db.hset("job", mapping={"a": 1, "b": "x"}), await db.hgetall("job"))
    print(await db.incr("n"), await db.incrbyfloat("f", 0.1), await db.ttl("plan"))
    print(await db.sadd("seen", *range(40), "z"), list(await db.smembers("seen")))
    print(await db.zadd("rank", {"a": 1.5}), await db.zrange("rank", 0, -1, withscores=True))
    print(await remember(db, "sky"), await db.blpop("facts", 1), await db.blpop("facts", 0.01))
    print(await db.xgroup_create("s", "g", mkstream=True), await db.xadd("s", {"k": "v"}))
    print(await db.xreadgroup("g", "c", {"s": ">"}), await db.xpending("s", "g"))
    print(await db.register_script("return {KEYS[1], ARGV[1]}")(["k"], [7]), await db.time())
    try:
        await db.incr("job")
    except redis.ResponseError as error:
        print(repr(error))
    async with db.lock("guard", timeout=5) as lock:
        print(await lock.owned(), await lock.extend(1))
        print(await db.lock("guard").acquire(blocking=False))
    async with db.pipeline(transaction=False) as pipe:
        print(await pipe.get("n").incr("job").execute(raise_on_error=False), len(pipe))
        try:
            await pipe.incr("n").incr("job").execute()
        except redis.ResponseError as error:
            print(error)
    async with db.pipeline() as pipe:
        for interferes in (True, False):
            await pipe.watch("n")
            seen = int(await pipe.get("n"))
            if interferes:
                await db.incr("n")
            pipe.multi()
            try:
                print(await pipe.set("n", seen * 2).execute())
            except redis.WatchError as error:
                print(error)
        await pipe.watch("n")
    async with db.pubsub() as news:
        await news.psubscribe("news.*")
        print(await news.get_message(timeout=5), await news.get_message(timeout=0.01))
        print(await db.publish("news.eu", "up"))
        async for message in news.listen():
            print(message)
            await news.punsubscribe()

async def main():
    async with redis.asyncio.from_url(URL, **OPTIONS) as db:
        await clerk(db)

asyncio.run(main())
"""


def replays(project, program):
    """Record a program, and return its output once a replay has printed the same."""
    printed = project.record(project.write(HEAD + dedent(program)).name).stdout
    project.server.stop()
    assert project.assert_replays() == printed
    return printed


def without_async(program):
    for word in ("async ", "await ", ".asyncio"):
        program = program.replace(word, "")
    return program.replace("asyncio.run(main())", "main()")


@pytest.mark.parametrize("form", [str, without_async], ids=["async", "sync"])
@pytest.mark.parametrize(
    "options",
    [{"protocol": 2}, {"protocol": 3, "decode_responses": True, "encoding_errors": "replace"}],
    ids=["bytes", "text"],
)
def test_every_kind_of_command_replays(on_redis, form, options):
    printed = replays(on_redis, form(EVERYTHING).replace("OPTIONS", repr(options)))
    assert "Watched variable changed" in printed
    assert "Command # 2" in printed


def test_tracing_changes_neither_the_output_nor_the_data(on_redis):
    program = without_async(EVERYTHING).replace("OPTIONS", "{}").replace(", db.time()", "")
    on_redis.write(HEAD + program.replace('{"k": "v"}', '{"k": "v"}, id="1-1"'))
    db, seen = on_redis.server.client(), []
    on_redis.env["PYTHONHASHSEED"] = "1"
    for disabled in ("1", ""):
        on_redis.env["AGTRACE_DISABLE"] = disabled
        printed = on_redis.execute(on_redis.python, "app.py").stdout
        data = {key: db.dump(key) for key in db.scan_iter() if key not in (b"s", b"seen")}
        seen.append((sorted(printed), data, db.xrange("s"), db.smembers("seen")))
        db.flushall()
    assert seen[0] == seen[1]
    assert on_redis.events("command")


def test_a_replay_sends_nothing_to_a_server_that_is_there(on_redis):
    on_redis.run(HEAD + "agtrace.agent(name='a')(lambda: redis.from_url(URL).incr('n'))()")
    on_redis.assert_replays()
    assert on_redis.server.client().get("n") == b"1"


def test_a_fork_sends_only_the_commands_from_where_it_goes_live(on_redis):
    program = "agtrace.agent(name='a')(lambda: list(map(redis.from_url(URL).incr, 'xy')))()"
    on_redis.run(HEAD + program)
    on_redis.json("replay", "last", "--live-from", on_redis.events("command")[1]["seq"])
    assert on_redis.server.client().mget("x", "y") == [b"1", b"2"]


def test_another_command_than_recorded_is_a_divergence(on_redis):
    program = HEAD + "agtrace.agent(name='a')(lambda: redis.from_url(URL).set('plan', 'one'))()"
    on_redis.run(program)
    on_redis.write(program.replace("'one'", "'two'"))
    assert "two" in on_redis.json("replay", "last", status=1)["divergence"]["message"]
    assert on_redis.server.client().get("plan") == b"one"


def test_failures_and_timeouts_replay(on_redis):
    printed = replays(
        on_redis,
        """
        from redis.backoff import NoBackoff
        from redis.retry import Retry
        db = redis.from_url(URL, socket_timeout=0.2, retry=Retry(NoBackoff(), 0))

        @agtrace.agent
        async def waiter():
            try:
                await asyncio.wait_for(redis.asyncio.from_url(URL).blpop("q"), 0.1)
            except TimeoutError:
                print("gave up")
            for attempt in (lambda: db.blpop("q"), lambda: db.set("k", {}), db.shutdown, db.ping):
                try:
                    attempt()
                except redis.RedisError as error:
                    print(type(error).__name__)

        asyncio.run(waiter())
        """,
    )
    assert printed.split() == ["gave", "up", "TimeoutError", "DataError", "ConnectionError"]


def test_competing_threads_and_tasks_replay_as_they_were_served(on_redis):
    replays(
        on_redis,
        """
        db, done = redis.Redis.from_url(URL), []

        @agtrace.agent
        def worker(name):
            while job := db.blpop("jobs", 0.2):
                with db.lock("guard", sleep=0.001):
                    db.set("total", int(db.get("total") or 0) + int(job[1]))
                    db.rpush("done", name)

        @agtrace.agent
        async def task(db, name):
            while job := await db.lpop("done"):
                done.append((name, job))

        async def main():
            async with redis.asyncio.from_url(URL) as db:
                await asyncio.gather(*(task(db, name) for name in "xyz"))

        threads = [threading.Thread(target=worker, args=[name]) for name in "abc"]
        for thread in threads:
            thread.start()
        db.rpush("jobs", *range(20))
        for thread in threads:
            thread.join()
        asyncio.run(main())
        print(db.get("total"), done)
        """,
    )
    assert on_redis.findings() == []


@pytest.mark.parametrize("stops", [True, False])
def test_a_listener_thread_replays_without_its_empty_polls(on_redis, stops):
    replays(
        on_redis,
        f"""
        db, heard = redis.from_url(URL), threading.Semaphore(0)

        @agtrace.agent
        def reader(message):
            print(message["data"], db.incr("heard"))
            heard.release()

        news = db.pubsub()
        news.subscribe(news=reader)
        news.get_message(timeout=5)
        thread = news.run_in_thread(daemon={not stops})
        for item in ("one", "two"):
            time.sleep(0.05)
            db.publish("news", item)
            heard.acquire()
        if {stops}:
            thread.stop()
            thread.join()
        """,
    )
    assert len(on_redis.events("command")) == 8
    assert [event["agent"] for event in on_redis.events("receive")] == ["reader"] * 2


def test_an_async_listener_replays_up_to_its_cancellation(on_redis):
    replays(
        on_redis,
        """
        async def main():
            db, heard = redis.asyncio.from_url(URL), asyncio.Queue()
            news = db.pubsub()
            await news.subscribe(news=agtrace.agent(name="reader")(lambda m: heard.put_nowait(m)))
            await news.get_message(timeout=5)
            listening = asyncio.create_task(news.run())
            await db.publish("news", "one")
            print(await heard.get())
            listening.cancel()
            await asyncio.wait([listening])
            await news.aclose()
            await db.aclose()

        asyncio.run(main())
        """,
    )


def test_a_daemon_that_still_waits_at_the_end_replays(on_redis):
    replays(
        on_redis,
        """
        db, done = redis.from_url(URL), threading.Event()

        @agtrace.agent
        def worker():
            while True:
                print(db.blpop("jobs"))
                done.set()

        threading.Thread(target=worker, daemon=True).start()
        db.rpush("jobs", "one")
        done.wait()
        time.sleep(0.2)
        print("over")
        """,
    )


def test_a_client_that_connects_as_it_is_made_replays(on_redis):
    replays(
        on_redis,
        """
        @agtrace.agent
        def clerk():
            print(redis.Redis.from_url(URL, single_connection_client=True).incr("n"))

        clerk()
        """,
    )


def test_explore_refuses_to_reorder_what_redis_ordered(on_redis):
    replays(
        on_redis,
        """
        db = redis.from_url(URL)
        taker = threading.Thread(target=agtrace.agent(name="taker")(lambda: db.blpop("q", 5)))
        taker.start()
        db.rpush("q", 1)
        taker.join()
        """,
    )
    assert "Redis" in on_redis.agtrace("explore", "last", status=2).stderr


def test_a_librarys_own_commands_are_served_but_not_judged(on_redis):
    on_redis.write("def enqueue(db): return db.rpush('jobs', 'a job')", "site-packages/spool.py")
    program = """
        import sys
        sys.path.append("site-packages")
        import spool
        print(agtrace.agent(name="clerk")(lambda: spool.enqueue(redis.from_url(URL)))())
        """
    assert replays(on_redis, program) == "1\n"
    checked = on_redis.json("check")
    assert checked["findings"] == []
    assert "What spool did on Redis" in str(checked["coverage"])


def test_the_manuals_other_bus_is_traced_and_replays(on_redis):
    page = (Path(__file__).parents[2] / "docs" / "redis.md").read_text()
    client = """
        from types import SimpleNamespace as Client
        def take(seconds):
            text = redis.from_url(URL).lpop("tasks")
            return text and Client(value=lambda: text)
        producer = Client(produce=redis.from_url(URL).rpush, flush=lambda: None)
        consumer = Client(poll=take)
        """
    example = page.partition("```python\n")[2].partition("```")[0]
    program = dedent(client) + example + 'planner({"id": "BUG-1"})\nserve()'
    assert replays(on_redis, program) == "Fixed BUG-1\n"
    assert [event["agent"] for event in on_redis.events("receive")] == ["coder"]
    assert on_redis.findings() == []
