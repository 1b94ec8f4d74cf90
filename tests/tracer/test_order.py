"""Causal order comes from spawns, joins and signals, never from the clock."""

import asyncio
import queue
import threading
import time
from concurrent import futures

import pytest

import agtrace
from agtrace.audit.order import Order

pytestmark = pytest.mark.usefixtures("in_process")


def first():
    agtrace.claim("first", 1)


def second():
    agtrace.claim("second", 1)


async def do(*steps):
    for step in steps:
        result = step()
        if asyncio.iscoroutine(result) or asyncio.isfuture(result):
            await result


def in_threads(*bodies):
    threads = [threading.Thread(target=body) for body in bodies]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def pause():
    return asyncio.sleep(0.01)


def is_ordered(program):
    with agtrace.trace() as run:
        result = program()
        if asyncio.iscoroutine(result):
            asyncio.run(result)
    stored = agtrace.load(run)
    claims = {event.subject: event for event in stored.events if event.kind == "claim"}
    return Order(stored.recording).before(claims["first"], claims["second"])


def thread_join():
    in_threads(first)
    second()


def pool_result():
    with futures.ThreadPoolExecutor() as pool:
        pool.submit(first).result()
        pool.submit(second)


def pool_exit():
    with futures.ThreadPoolExecutor() as pool:
        pool.submit(first)
    second()


def thread_event():
    event = threading.Event()
    in_threads(lambda: (event.wait(), second()), lambda: (first(), event.set()))


def thread_queue():
    box = queue.Queue()
    in_threads(lambda: (box.get(), second()), lambda: (first(), box.put(1)))


def thread_lock():
    lock = threading.Lock()
    lock.acquire()
    in_threads(lambda: (lock.acquire(), second()), lambda: (first(), lock.release()))


def thread_barrier():
    barrier = threading.Barrier(2)
    in_threads(lambda: (barrier.wait(), second()), lambda: (first(), barrier.wait()))


def thread_condition():
    condition, done = threading.Condition(), []

    def waiter():
        with condition:
            condition.wait_for(lambda: done)
        second()

    def notifier():
        first()
        with condition:
            done.append(1)
            condition.notify()

    in_threads(waiter, notifier)


async def gather_then():
    await asyncio.gather(do(first), do(pause))
    second()


async def awaiting_a_finished_task():
    task = asyncio.create_task(do(first))
    await asyncio.create_task(do(pause, lambda: task, second))


async def task_event():
    event = asyncio.Event()
    await asyncio.gather(do(first, event.set), do(event.wait, second))


async def task_queue():
    box = asyncio.Queue()
    await asyncio.gather(do(first, lambda: box.put(1)), do(box.get, second))


async def task_future():
    future = asyncio.get_running_loop().create_future()
    await asyncio.gather(do(lambda: future, second), do(first, lambda: future.set_result(1)))


async def to_thread():
    await asyncio.to_thread(first)
    second()


async def wide_fan_outs():
    await asyncio.gather(do(first), *(do(lambda: agtrace.decide("x")) for _ in range(40)))
    await asyncio.gather(do(second), do(pause))


@pytest.mark.parametrize(
    "program",
    [
        thread_join, pool_result, pool_exit, thread_event, thread_queue, thread_lock,
        thread_barrier, thread_condition, gather_then, awaiting_a_finished_task, task_event,
        task_queue, task_future, to_thread, wide_fan_outs,
    ],
)  # fmt: skip
def test_a_cause_orders_two_events(program):
    assert is_ordered(program)


def sleeping_thread():
    in_threads(first, lambda: (time.sleep(0.02), second()))


def one_worker_two_jobs():
    with futures.ThreadPoolExecutor(1) as pool:
        pool.submit(first)
        time.sleep(0.02)
        pool.submit(second)


def jobs_of_unrelated_threads():
    with futures.ThreadPoolExecutor() as pool:
        in_threads(lambda: pool.submit(first), lambda: (time.sleep(0.02), pool.submit(second)))


async def gathered():
    await asyncio.gather(do(first), do(pause, second))


async def task_not_yet_awaited():
    task = asyncio.create_task(do(first))
    await pause()
    second()
    await task


@pytest.mark.parametrize(
    "program",
    [
        sleeping_thread,
        one_worker_two_jobs,
        jobs_of_unrelated_threads,
        gathered,
        task_not_yet_awaited,
    ],
)
def test_merely_happening_earlier_orders_nothing(program):
    assert not is_ordered(program)


def test_a_wait_that_is_never_woken_is_recorded():
    @agtrace.agent
    async def listener(box):
        await box.get()

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(listener(asyncio.Queue()), 0.01)

    with agtrace.trace() as run:
        asyncio.run(main())
    [wait] = [wait for wait in agtrace.load(run).recording.stuck if wait.act]
    assert (wait.agent, wait.on, wait.ended) == ("listener", "queue", "cancelled")
