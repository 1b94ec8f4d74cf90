"""Programs that are cut off while they wait, each beside the deadlock that it resembles."""

import asyncio
import contextlib

import pytest

import agtrace
from agtrace import agent, tool
from support.judged import judge, pause

pytestmark = pytest.mark.usefixtures("in_process")


async def cut_off(*coroutines):
    """Wait for their end, as a program with a time limit does, and give up."""
    task = asyncio.ensure_future(wait_for_all(coroutines))
    await pause(60)
    task.cancel()
    await asyncio.wait([task])


async def wait_for_all(coroutines):
    await asyncio.gather(*coroutines)


def named(name, function, *args):
    return agent(name=name)(function)(*args)


def severities(program):
    return [finding.severity for finding in judge(program) if finding.kind == "deadlock"]


async def slow_work():
    await asyncio.sleep(60)


async def hold(lock, then=slow_work, *args):
    async with lock:
        await pause(3)
        await then(*args)


async def relay(wait, then):
    await wait.wait()
    then.set()


async def serve(inbox, outbox):
    while True:
        outbox.put_nowait(await inbox.get())


@pytest.mark.parametrize("make", [asyncio.Lock, asyncio.Semaphore])
@pytest.mark.parametrize("nested", [True, False])
def test_a_lock_that_one_task_of_an_agent_holds_is_not_stuck_with_another(make, nested):
    async def later(lock):
        await pause(3)
        await hold(lock)

    async def fetch(one, other):
        await (hold(one, hold, other) if nested else asyncio.gather(hold(one), later(other)))

    async def program():
        hosts = make(), make()
        await cut_off(named("a", fetch, *hosts), named("b", fetch, *hosts[::-1]))

    assert severities(program) == ["error"] * nested


@pytest.mark.parametrize("heir_needs_it", [True, False])
def test_a_wait_is_for_whoever_has_the_lock_by_now(heir_needs_it):
    async def program():
        rows, text = asyncio.Lock(), asyncio.Lock()

        async def first():
            await hold(rows, pause, 6)
            await hold(text)

        heir = (hold, text) if heir_needs_it else ()
        await cut_off(
            named("first", first),
            named("heir", hold, rows, *heir),
            named("last", hold, text, hold, rows),
        )

    found = [(each.severity, set(each.agents)) for each in judge(program)]
    assert found == [("error", {"heir", "last"})] * heir_needs_it


def test_the_holders_of_another_run_are_not_taken_for_acts_of_this_one():
    async def request(locks):
        with agtrace.trace() as run:
            await cut_off(named("a", hold, locks[0]), named("b", hold, locks[1]))
        return run.id

    async def server():
        locks = asyncio.Lock(), asyncio.Lock()
        return await asyncio.gather(request(locks), request(locks[::-1]))

    assert [agtrace.load(run).findings for run in asyncio.run(server())] == [[], []]


async def in_a_group(coroutine):
    async with asyncio.TaskGroup() as group:
        group.create_task(coroutine)


async def in_a_wait(coroutine):
    await asyncio.wait([asyncio.create_task(coroutine)])


async def beside(coroutine):
    task = asyncio.create_task(coroutine)
    await slow_work()
    await task


@pytest.mark.parametrize("run", [lambda it: it, asyncio.create_task, in_a_group, in_a_wait, beside])
@pytest.mark.parametrize("helper", [hold, agent(name="helper")(hold)])
def test_waiting_with_a_lock_for_work_that_needs_it_deadlocks(run, helper):
    async def program():
        lock = asyncio.Lock()
        await cut_off(named("lead", hold, lock, lambda: run(helper(lock))))

    assert severities(program) == ["error"] * (run is not beside)


@pytest.mark.parametrize("releases", [True, False])
def test_permits_that_are_used_up_are_not_held(releases):
    async def spend(tokens):
        for _ in range(2):
            await tokens.acquire()
            await pause()

    async def borrow(tokens):
        for _ in range(2):
            await tokens.acquire()
            await pause()
        tokens.release()

    async def program():
        tokens = asyncio.Semaphore(2)
        await cut_off(*(named(name, borrow if releases else spend, tokens) for name in "ab"))

    assert severities(program) == ["error"] * releases


@pytest.mark.parametrize("timer", [True, False])
def test_what_a_timer_will_give_is_not_waited_for_in_vain(timer):
    async def client():
        answer = asyncio.Future()
        if timer:
            asyncio.get_running_loop().call_later(60, answer.set_result, 1)
        await answer

    async def program():
        await cut_off(named("a", client), named("b", client))

    assert severities(program) == ["error"] * (not timer)


async def heartbeat():
    while True:
        await asyncio.sleep(1e-9)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (agent(slow_work), []),
        (agent(name="research")(tool(slow_work)), []),
        (slow_work, ["warning"]),
        (agent(heartbeat), ["warning"]),
        (pause, ["error"]),
    ],
)
def test_agents_that_wait_while_slow_work_is_cut_off_are_not_deadlocked(source, expected):
    async def program():
        facts, draft = asyncio.Event(), asyncio.Event()
        await cut_off(
            source(), named("writer", relay, facts, draft), named("editor", relay, draft, facts)
        )

    assert severities(program) == expected


@pytest.mark.parametrize("fed", [True, False])
def test_a_pipeline_that_the_program_feeds_is_idle_when_it_is_stopped(fed):
    async def program():
        queues = [asyncio.Queue() for _ in range(4)]
        if fed:
            queues[0].put_nowait("job")
        await cut_off(*(named(f"stage{n}", serve, *queues[n : n + 2]) for n in range(3)))

    assert severities(program) == ["error"] * (not fed)


def test_workers_that_never_had_work_and_are_stopped_unawaited_are_only_a_doubt():
    async def program():
        workers = [named(name, serve, asyncio.Queue(), asyncio.Queue()) for name in "ab"]
        tasks = list(map(asyncio.create_task, workers))
        await pause(9)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    assert severities(program) == ["warning"]


def test_tools_that_ask_a_person_and_time_out_are_only_a_doubt():
    @tool
    async def ask(answers):
        async with asyncio.timeout(0.2):
            await answers.get()

    async def gate():
        await ask(asyncio.Queue())

    async def program():
        with contextlib.suppress(TimeoutError):
            await asyncio.gather(named("a", gate), named("b", gate), return_exceptions=True)

    assert severities(program) == ["warning"]


@pytest.mark.parametrize("other_job", ["lead", "slow"])
def test_jobs_that_wait_for_jobs_of_their_own_full_pool_deadlock(project, other_job):
    project.run(f"""
        import threading, time, agtrace
        from concurrent import futures
        both = threading.Barrier(2)
        def lead():
            both.wait()
            pool.submit(int).result(0.3)
        def slow():
            both.wait()
            time.sleep(0.6)
        with agtrace.trace(), futures.ThreadPoolExecutor(2) as pool:
            futures.wait([pool.submit(agtrace.agent(job)) for job in (lead, {other_job})])
    """)
    found = [(each["severity"], each["kind"]) for each in project.findings()]
    assert found == [("error", "deadlock")] * (other_job == "lead")


def test_a_caller_that_holds_the_lock_and_waits_unseen_is_a_doubt(project):
    project.run("""
        import threading, time, agtrace
        lock = threading.Lock()
        @agtrace.agent
        def helper():
            lock.acquire()
        @agtrace.agent
        def lead():
            with lock:
                threading.Thread(target=helper, daemon=True).start()
                time.sleep(60)
        with agtrace.trace():
            threading.Thread(target=lead, daemon=True).start()
            time.sleep(0.5)
    """)
    assert [(f["severity"], f["kind"]) for f in project.findings()] == [("warning", "deadlock")]
