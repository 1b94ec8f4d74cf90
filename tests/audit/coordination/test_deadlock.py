import asyncio
import contextlib
import itertools

import pytest

from agtrace import agent, handoff, receive
from support.judged import judge, pause, together, verdicts

pytestmark = pytest.mark.usefixtures("in_process")


async def give_up_on(*coroutines):
    jobs = asyncio.gather(*coroutines)
    await pause(30)
    jobs.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await jobs


async def take(first, second):
    async with first:
        await pause()
        async with second:
            pass


@pytest.mark.parametrize("opposite", [True, False])
def test_locks_that_are_taken_in_opposite_orders_deadlock(opposite):
    async def program():
        locks = asyncio.Lock(), asyncio.Lock()
        others = locks[::-1] if opposite else locks
        await give_up_on(agent(name="a")(take)(*locks), agent(name="b")(take)(*others))

    found = [(each.severity, each.kind, set(each.agents)) for each in judge(program)]
    assert found == [("error", "deadlock", {"a", "b"})] * opposite


def test_a_deadlock_between_two_calls_of_one_agent_tells_them_apart():
    async def program():
        locks, mover = (asyncio.Lock(), asyncio.Lock()), agent(name="mover")(take)
        await give_up_on(mover(*locks), mover(*locks[::-1]))

    [finding] = judge(program)
    assert "mover waited on a lock that another call of mover held" in finding.message


def test_agents_that_each_wait_for_the_other_to_go_first_deadlock():
    async def polite(inbox, outbox):
        outbox.put_nowait(await inbox.get())

    async def program():
        one, other = asyncio.Queue(), asyncio.Queue()
        await give_up_on(agent(name="a")(polite)(one, other), agent(name="b")(polite)(other, one))

    assert verdicts(program) == [("error", "deadlock", "queue")]


def test_agents_that_each_wait_for_the_others_answer_deadlock():
    async def ask(other, questions, answers):
        questions[other].put_nowait(handoff(other, "What is your price?"))
        receive(await answers.get())

    async def program():
        questions = {"buyer": asyncio.Queue(), "seller": asyncio.Queue()}
        await give_up_on(
            agent(name="buyer")(ask)("seller", questions, asyncio.Queue()),
            agent(name="seller")(ask)("buyer", questions, asyncio.Queue()),
        )

    assert verdicts(program) == [("error", "deadlock", "queue")]


@pytest.mark.parametrize("jobs", [0, 3])
def test_idle_workers_that_are_cancelled_at_the_end_are_not_deadlocked(jobs):
    async def serve(inbox, outbox):
        while True:
            outbox.put_nowait(await inbox.get())

    @agent
    async def boss(first, last):
        await pause(3)
        for job in range(jobs):
            first.put_nowait(job)
            await last.get()

    async def program():
        queues = [asyncio.Queue() for _ in range(3)]
        stages = [agent(name=f"stage{n}")(serve)(*queues[n : n + 2]) for n in range(2)]
        await together(give_up_on(*stages), boss(queues[0], queues[2]))

    assert verdicts(program) == []


@pytest.mark.parametrize("kind", ["Queue", "SimpleQueue"])
def test_threads_that_the_program_has_fed_are_idle_at_its_end(project, kind):
    project.run(f"""
        import pathlib, queue, threading, time, agtrace
        def serve(inbox, outbox):
            while True:
                outbox.put(inbox.get())
        with agtrace.trace():
            queues = [queue.{kind}() for _ in range(3)]
            queues[0].put("job")
            for n in range(2):
                stage = agtrace.agent(name=f"stage{{n}}")(serve)
                threading.Thread(target=stage, args=queues[n : n + 2], daemon=True).start()
            queues[2].get()
            time.sleep(0.1)
    """)
    assert project.findings() == []


@pytest.mark.parametrize("jobs", [0, 1])
def test_workers_that_share_a_queue_or_of_which_one_had_work_are_idle(jobs):
    async def serve(inbox):
        while True:
            await inbox.get()

    async def program():
        one = asyncio.Queue()
        other = asyncio.Queue() if jobs else one
        for job in range(jobs):
            one.put_nowait(job)
        await give_up_on(agent(name="a")(serve)(one), agent(name="b")(serve)(other))

    assert verdicts(program) == []


@pytest.mark.parametrize("room", [1, 0])
def test_agents_that_each_wait_for_room_in_a_queue_are_a_doubt(room):
    @agent
    async def boss(jobs, results):
        for job in range(6):
            await jobs.put(job)
        await asyncio.Future()

    @agent
    async def worker(jobs, results):
        while True:
            await results.put(item=await jobs.get())

    async def program():
        queues = asyncio.Queue(room), asyncio.Queue(room)
        await give_up_on(boss(*queues), worker(*queues))

    assert verdicts(program) == [("warning", "deadlock", "queue")] * room


def test_an_agent_that_waits_for_the_lock_of_its_caller_deadlocks():
    async def program():
        lock = asyncio.Lock()

        @agent
        async def child():
            await lock.acquire()

        @agent
        async def parent():
            async with lock:
                await child()

        await give_up_on(parent())

    [finding] = judge(program)
    assert (finding.severity, finding.agents) == ("error", ("child", "parent"))


def test_agents_that_give_up_waiting_and_end_well_are_only_a_doubt():
    async def poll(inbox):
        with contextlib.suppress(asyncio.CancelledError):
            await inbox.get()
        return "nothing today"

    async def program():
        await give_up_on(*(agent(name=name)(poll)(asyncio.Queue()) for name in "ab"))

    assert verdicts(program) == [("warning", "deadlock", "queue")]


def test_threads_that_are_deadlocked_when_the_process_is_killed(project):
    project.run(
        """
        import os, pathlib, threading, time, agtrace
        with agtrace.trace("stuck"):
            locks, holding = (threading.Lock(), threading.Lock()), threading.Barrier(2)
            def take(first, second):
                with first:
                    holding.wait()
                    second.acquire()
            for name, order in (("a", locks), ("b", locks[::-1])):
                threading.Thread(target=agtrace.agent(name=name)(take), args=order).start()
            journals = lambda: b"".join(map(pathlib.Path.read_bytes, pathlib.Path().glob(".agtrace/journals/*")))
            while journals().count(b'"on":"lock"') < 2:
                time.sleep(0.01)
            os.kill(os.getpid(), 9)
        """,  # noqa: E501
        status=-9,
    )
    report = project.agtrace("check", status=1).stdout
    assert "error[deadlock]" in report
    assert "a waited on a lock that b held" in report
    assert "second.acquire()" in report
    assert "cut off" in report


async def wait_on_condition(condition):
    async with condition:
        await condition.wait()


WAITS = {
    "queue": (asyncio.Queue, lambda queue: queue.get()),
    "event": (asyncio.Event, lambda event: event.wait()),
    "semaphore": (lambda: asyncio.Semaphore(0), lambda semaphore: semaphore.acquire()),
    "condition": (asyncio.Condition, wait_on_condition),
    "future": (asyncio.Future, lambda future: future),
}


@pytest.mark.parametrize("on", WAITS)
@pytest.mark.parametrize("limited", [True, False])
def test_agents_that_wait_in_vain_deadlock_with_or_without_a_time_limit(on, limited):
    make, wait = WAITS[on]

    async def polite(signal):
        await (asyncio.wait_for(wait(signal), 0.2) if limited else wait(signal))

    async def program():
        acts = [agent(name=name)(polite)(make()) for name in "ab"]
        await (asyncio.gather(*acts, return_exceptions=True) if limited else give_up_on(*acts))

    assert verdicts(program) == [("error", "deadlock", on)]


@pytest.mark.parametrize("limit", [0.001, 60])
def test_agents_that_poll_with_a_time_limit_are_not_deadlocked(limit):
    async def poll(inbox, enough):
        for turn in itertools.count():
            if turn == 2 or limit > 1:
                enough.set()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(inbox.get(), limit)

    async def program():
        enough = asyncio.Event()
        for name in "ab":
            asyncio.ensure_future(agent(name=name)(poll)(asyncio.Queue(), enough))  # noqa: RUF006
        await enough.wait()
        await pause(3)

    assert verdicts(program) == []


def test_agents_that_sleep_for_ever_or_wait_for_slow_work_are_not_deadlocked():
    async def parked():
        await asyncio.Future()

    async def slow():
        await asyncio.shield(asyncio.sleep(60))

    for body in (parked, slow):

        async def program(body=body):
            await give_up_on(*(agent(name=name)(body)() for name in "ab"))

        assert verdicts(program) == []


@pytest.mark.parametrize("permits", [2, 3])
def test_callers_that_hold_every_permit_which_their_helpers_need_deadlock(permits):
    @agent
    async def helper(limit):
        async with limit:
            pass

    @agent
    async def lead(limit):
        async with limit:
            await pause()
            await asyncio.create_task(helper(limit))

    async def program():
        limit = asyncio.Semaphore(permits)
        await give_up_on(lead(limit), lead(limit))

    assert verdicts(program) == [("error", "deadlock", "join and semaphore")] * (permits == 2)


@pytest.mark.parametrize("awaited", [True, False])
def test_a_standstill_after_other_work_is_sure_if_the_program_waited_for_its_end(awaited):
    async def polite(signal):
        await signal.wait()

    async def program():
        agent(name="planner")(lambda: None)()
        both = asyncio.gather(*(agent(name=name)(polite)(asyncio.Event()) for name in "ab"))
        with contextlib.suppress(TimeoutError):
            await (asyncio.wait_for(both, 0.05) if awaited else give_up_on(both))

    assert verdicts(program) == [("error" if awaited else "warning", "deadlock", "event")]


def test_a_ring_that_has_passed_each_task_on_is_idle():
    async def relay(to, inbox, outbox, starts):
        if starts:
            outbox.put_nowait(handoff(to, 0))
        while True:
            count = receive(await inbox.get()).payload
            if not starts:
                outbox.put_nowait(handoff(to, count + 1))

    async def program():
        boxes = {name: asyncio.Queue() for name in "abc"}
        ring = ("ab", "bc", "ca")
        await give_up_on(*(agent(name=a)(relay)(b, boxes[a], boxes[b], a == "a") for a, b in ring))

    assert verdicts(program) == []


@pytest.mark.parametrize("retries", [True, False])
def test_a_timeout_that_breaks_a_circle_of_locks_is_no_cure_without_a_retry(project, retries):
    project.run(f"""
        import threading, agtrace
        with agtrace.trace():
            locks, holding = (threading.Lock(), threading.Lock()), threading.Barrier(2)
            def take(first, second, limit):
                with first:
                    holding.wait()
                    taken = second.acquire(timeout=limit)
                if taken or ({retries} and second.acquire()):
                    second.release()
            threads = [
                threading.Thread(target=agtrace.agent(name=name)(take), args=given)
                for name, given in (("a", (*locks, 0.3)), ("b", (*locks[::-1], 60)))
            ]
            [thread.start() for thread in threads], [thread.join() for thread in threads]
    """)
    found = [(each["severity"], each["kind"]) for each in project.findings()]
    assert found == [("error", "deadlock")] * (not retries)
    project.agtrace("replay", "last")


@pytest.mark.parametrize(
    ("make", "wait"),
    [
        ("futures.Future()", "it.result(0.3)"),
        ("queue.Queue()", "it.get(timeout=0.3)"),
        ("threading.Event()", "assert it.wait(0.3)"),
        ("threading.Semaphore(0)", "assert it.acquire(timeout=0.3)"),
        ("threading.Condition()", "it.acquire(); assert it.wait(0.3)"),
    ],
)
def test_threads_that_each_fail_as_their_time_is_up_deadlock_and_replay(project, make, wait):
    project.run(f"""
        import queue, threading, agtrace
        from concurrent import futures
        def polite(it):
            {wait}
        with agtrace.trace(), futures.ThreadPoolExecutor() as pool:
            for name in "ab":
                pool.submit(agtrace.agent(name=name)(polite), {make})
    """)
    assert [(f["severity"], f["kind"]) for f in project.findings()] == [("error", "deadlock")]
    project.agtrace("replay", "last")


def test_agents_that_have_talked_and_are_then_awaited_in_vain_are_a_doubt():
    async def chat(inbox, outbox):
        outbox.put_nowait("hello")
        await inbox.get()
        outbox.put_nowait(await inbox.get())

    async def program():
        one, other = asyncio.Queue(), asyncio.Queue()
        both = agent(name="a")(chat)(one, other), agent(name="b")(chat)(other, one)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*both), 0.05)

    assert verdicts(program) == [("warning", "deadlock", "queue")]
