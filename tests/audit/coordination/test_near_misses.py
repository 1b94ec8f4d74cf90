"""Faults that look like a sound pattern, and sound programs that look like a fault."""

import asyncio
import contextlib
import dataclasses

import pytest

from agtrace import agent, handoff, receive, shared, tool
from support.judged import pause, together, verdicts

pytestmark = pytest.mark.usefixtures("in_process")


@tool
def charge(what):
    return "done"


def beside(reader, state, **changes):
    """Return a program in which another agent changes the state while the reader waits."""

    @agent
    async def changer(state):
        await pause()
        for key, value in changes.items():
            state.update({key: value}) if isinstance(state, dict) else setattr(state, key, value)

    async def program():
        watched = shared(state)
        await together(reader(watched), changer(watched))

    return program


def test_waking_a_receiver_does_not_deliver_a_message():
    @agent
    async def boss(ready):
        await pause()
        handoff("worker", {"job": "refund 5521"})
        ready.set()

    @agent
    async def worker(ready):
        await ready.wait()
        charge("nothing")

    async def program():
        ready = asyncio.Event()
        await together(worker(ready), boss(ready))

    assert verdicts(program) == [("error", "dead-letter", "worker")]


def test_an_error_result_that_the_work_went_on_from_makes_no_retry():
    @tool
    def coupon(order):
        return {"error": "no coupon"}

    @agent
    def worker(job):
        coupon(job.payload)
        charge(job.payload)

    def program():
        job = handoff("worker", "ORD-1")
        worker(job)
        worker(job)

    assert verdicts(program) == [("error", "duplicate", "charge")]


def test_receiving_an_argument_twice_is_one_delivery():
    @agent
    def worker(job):
        for _ in range(2):
            charge(receive(job).payload)

    assert verdicts(lambda: worker(handoff("worker", "ORD-1"))) == []


@pytest.mark.parametrize("swallows", [True, False])
def test_none_may_be_an_answer_unless_a_failure_is_behind_it(swallows):
    @tool
    def search(query):
        if swallows and query == "b":
            raise OSError
        return "hit" if query == "a" else None

    @agent
    async def searcher(job):
        with contextlib.suppress(OSError):
            return search(job.payload)

    @agent
    async def boss():
        found = await together(*(searcher(handoff("searcher", q, task_id=q)) for q in "ab"))
        return list(filter(None, found))

    assert verdicts(boss) == [("error" if swallows else "warning", "incomplete-join", "b")]


def test_the_same_question_to_another_agent_is_no_retry():
    @agent
    async def flights(job):
        return "LH1"

    @agent
    async def hotels(job):
        raise OSError

    @agent
    async def boss():
        jobs = [ask(handoff(ask, "Rome", task_id=ask.__name__)) for ask in (hotels, flights)]
        found = await asyncio.gather(*jobs, return_exceptions=True)
        return [each for each in found if isinstance(each, str)]

    assert verdicts(boss) == [("error", "incomplete-join", "hotels")]


def test_unlike_agents_that_are_asked_about_one_thing_are_all_due():
    @agent
    async def quick(city):
        return "LH1"

    @agent
    async def slow(city, days):
        await pause(10)
        return "VW"

    @agent
    async def boss(tasks):
        tasks += map(asyncio.create_task, (quick("Rome"), quick("Pisa"), slow("Rome", 3)))
        return [await tasks[0], await tasks[1]]

    async def program():
        await boss([])
        await pause(20)

    assert verdicts(program) == [("error", "incomplete-join", "slow")]


def test_a_rollback_loses_what_a_third_agent_did_meanwhile():
    @agent
    async def child(state):
        await pause(3)
        state["n"] -= 1
        raise ValueError

    @agent
    async def parent(state):
        before = state["n"]
        try:
            await child(state)
        except ValueError:
            state["n"] = before

    assert ("error", "overwrite", "n") in verdicts(beside(parent, {"n": 5}, n=15))


@pytest.mark.parametrize("refills", [1, 2])
def test_a_counter_that_is_refilled_again_and_again_is_only_a_doubt(refills):
    @agent
    async def client(state):
        state["credits"] -= 1

    @agent
    async def refill(state):
        for _ in range(refills):
            await pause()
            state["credits"] = 5

    async def program():
        state = shared({"credits": 2})
        await together(client(state), refill(state))

    assert verdicts(program) == [("error" if refills == 1 else "warning", "overwrite", "credits")]


def test_having_a_key_updated_does_not_excuse_spending_its_old_value():
    @agent
    def book(state):
        state["budget"] = state["budget"] - 1

    @agent
    async def buyer(state):
        budget = state["budget"]
        await pause(3)
        charge(budget)
        book(state)

    program = beside(buyer, {"budget": 900}, budget=100)
    assert verdicts(program) == [("error", "stale-read", "budget")]


def test_reading_another_key_again_is_no_version_check():
    @agent
    async def buyer(state):
        price, _ = state["price"], state["unit"]
        await pause(3)
        state["quote"] = f"{price * 3} {state['unit']}"

    program = beside(buyer, {"price": 900, "unit": "USD"}, price=100, unit="EUR")
    assert verdicts(program) == [("error", "stale-read", "price")]


@dataclasses.dataclass
class Counter:
    n: int


@pytest.mark.parametrize(
    ("look", "severity"),
    [(repr, "warning"), (dataclasses.asdict, "warning"), (lambda state: state.n, "error")],
)
def test_showing_a_dataclass_reads_it_whole(look, severity):
    @agent
    async def reporter(state):
        seen = look(state)
        await pause(3)
        return seen

    assert verdicts(beside(reporter, Counter(1), n=7)) == [(severity, "stale-read", "n")]
