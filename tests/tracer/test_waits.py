"""Recording where agents wait changes nothing for the program."""

import asyncio
import contextlib
import dataclasses
import gc
import threading
import weakref

import pytest

import agtrace
from agtrace.adapters.runtime import notes

pytestmark = pytest.mark.usefixtures("in_process")


def run(body):
    with agtrace.trace():
        return asyncio.run(agtrace.agent(body)())


def test_a_lock_with_no_hash_and_a_queue_with_its_own_store_work():
    @dataclasses.dataclass
    class Named(asyncio.Lock):
        name: str

        def __post_init__(self):
            super().__init__()

    class Stack(asyncio.Queue):
        def _init(self, maxsize):
            self.items = []
            self._put, self._get = self.items.append, self.items.pop

        def empty(self):
            return not self.items

    async def body():
        async with Named("rows"):
            await (stack := Stack()).put(7)
            return await stack.get()

    assert run(body) == 7


def test_a_threads_own_is_alive_is_called_by_the_program_alone():
    calls = []

    class Worker(threading.Thread):
        def is_alive(self):
            calls.append(self)
            return super().is_alive()

    with agtrace.trace():
        (worker := Worker()).start()
        worker.join()
        assert not worker.is_alive()
    assert calls == [worker]


def test_a_semaphore_gains_no_field():
    async def body():
        async with (limit := asyncio.Semaphore()):
            return vars(limit).keys() - vars(asyncio.Semaphore()).keys()

    assert run(body) == set()


def test_a_result_that_was_awaited_is_freed_when_the_program_drops_it():
    class Result:
        pass

    async def make():
        return Result()

    async def body():
        result = weakref.ref(await asyncio.create_task(make()))
        await asyncio.sleep(0)
        return result() is None

    assert run(body)


def test_a_lasting_queue_keeps_nothing_of_the_runs_that_gave_up_on_it():
    async def poll(inbox):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(inbox.get(), 0.001)

    async def server(inbox):
        for _ in range(20):
            with agtrace.trace():
                await agtrace.agent(poll)(inbox)
                assert notes.about(inbox).given_up

    asyncio.run(server(inbox := asyncio.Queue()))
    gc.collect()
    assert len(notes.about(inbox).given_up) <= 1
