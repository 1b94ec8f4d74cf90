"""duplicate, dead-letter and incomplete-join."""

import asyncio
import contextlib

import pytest

import agtrace
from agtrace import agent, handoff, receive, shared, tool
from support.judged import judge, pause, together, verdicts

pytestmark = pytest.mark.usefixtures("in_process")


@tool
def refund(order):
    return "refunded"


@agent
def triage(to="refunds"):
    return handoff(to, {"order": "A-17"})


@pytest.mark.parametrize("remembers", [True, False])
def test_a_message_that_is_delivered_twice_must_not_run_its_tool_twice(remembers):
    handled = set()

    @tool
    def is_new(identity):
        return not remembers or identity not in handled

    @agent
    def refunds(text):
        message = receive(text)
        if is_new(message.id):
            handled.add(message.id)
            refund(message.payload["order"])

    def program():
        text = triage().model_dump_json()
        refunds(text)
        refunds(text)

    assert verdicts(program) == [("error", "duplicate", "refund")] * (not remembers)


def test_a_retry_after_an_error_is_no_duplicate():
    outcomes = iter([TimeoutError(), None])

    @tool
    def flaky(order):
        if error := next(outcomes):
            raise error

    @agent
    def refunds(message):
        flaky(message.payload["order"])

    def program():
        message = triage()
        with contextlib.suppress(TimeoutError):
            refunds(message)
        refunds(message)

    assert verdicts(program) == []


def test_two_subscribers_of_one_name_each_get_a_topic_once():
    @agent
    def subscriber(region, message):
        refund(message.payload["order"])

    def program():
        message = triage("topic:orders")
        subscriber("north", message)
        subscriber("south", message)

    assert verdicts(program) == []


def test_an_old_message_beside_a_new_one_is_only_context():
    @agent
    def refunds(inbox):
        refund("A-17")

    def program():
        first = triage()
        refunds([first])
        refunds([triage(), first])

    assert verdicts(program) == []


@pytest.mark.parametrize(
    ("second", "order", "repeats"), [("b", "A-17", True), ("b", "B-2", False), ("a", "A-17", False)]
)
def test_two_agents_that_make_the_same_call_are_a_warning(second, order, repeats):
    def program():
        agent(name="a")(lambda: refund("A-17"))()
        agent(name=second)(lambda: refund(order))()

    assert verdicts(program) == [("warning", "duplicate", "refund")] * repeats


@pytest.mark.parametrize(
    ("added", "repeats"), [(["hi", "hello", "bye"], True), (["hi"], False), (["bye", "hi"], False)]
)
def test_an_append_that_repeats_the_list_is_a_warning_but_an_item_may_recur(added, repeats):
    @agent
    def parent(state):
        state["chat"] += added

    found = verdicts(lambda: parent(shared({"chat": ["hi", "hello"]})))
    assert found == [("warning", "duplicate", "chat")] * repeats


@pytest.mark.parametrize(
    ("to", "severity"),
    [("refunds", "error"), ("refnuds", "warning"), ("topic:orders", "warning"), ("user", None)],
)
def test_a_handoff_that_is_never_delivered(to, severity):
    def program():
        triage(to)
        agent(name="refunds")(lambda: None)()

    assert verdicts(program) == [(severity, "dead-letter", to)] * bool(severity)


@pytest.mark.parametrize("route", ["message", "json", "payload", "topic"])
def test_any_way_of_delivering_a_handoff_counts(route):
    @agent
    def refunds(given):
        return receive(given) if route == "json" else None

    def program():
        message = triage("topic:orders" if route == "topic" else "refunds")
        refunds({"json": message.model_dump_json(), "payload": message.payload}.get(route, message))

    assert verdicts(program) == []


def test_a_run_that_raised_has_no_dead_letters():
    with contextlib.suppress(KeyError), agtrace.trace() as run:
        triage()
        raise KeyError
    assert [each for each in agtrace.load(run).findings if each.kind == "dead-letter"] == []


@agent
async def worker(task, replies, broken=(), slow=()):
    await pause(50 if task.task_id in slow else 1)
    if task.task_id in broken:
        raise RuntimeError("the index is down")
    replies.put_nowait(
        handoff("boss", f"about {task.payload}", type="result", task_id=task.task_id)
    )


def tasks():
    return [handoff("worker", f"topic {n}", task_id=f"t{n}") for n in range(3)]


def drain(replies):
    return [receive(replies.get_nowait()).payload for _ in range(replies.qsize())]


@pytest.mark.parametrize("response", ["ignores", "reports", "retries"])
def test_a_merge_after_a_failed_task_is_incomplete_unless_the_failure_was_noticed(response):
    @agent
    async def boss():
        replies = asyncio.Queue()
        jobs = [worker(task, replies, broken=("t1",)) for task in tasks()]
        errors = [str(e) for e in await asyncio.gather(*jobs, return_exceptions=True) if e]
        if response == "retries":
            await worker(handoff("worker", "topic 1", task_id="t1"), replies)
        return drain(replies) + (errors if response == "reports" else [])

    found = [(each.severity, each.kind, each.subject, each.agents) for each in judge(boss)]
    assert found == [("error", "incomplete-join", "t1", ("boss", "worker"))] * (
        response == "ignores"
    )


@pytest.mark.parametrize("straggler", ["abandoned", "answers late", "cancelled", "awaited"])
def test_a_merge_while_a_task_is_unanswered_is_incomplete_unless_it_was_cancelled(straggler):
    @agent
    async def boss():
        replies = asyncio.Queue()
        jobs = [asyncio.create_task(worker(task, replies, slow=("t2",))) for task in tasks()]
        await asyncio.wait(jobs if straggler == "awaited" else jobs[:2])
        if straggler == "cancelled":
            jobs[2].cancel()
        return drain(replies)

    async def program():
        await boss()
        await pause(100 * (straggler == "answers late"))

    incomplete = straggler in ("abandoned", "answers late")
    assert verdicts(program) == [("error", "incomplete-join", "t2")] * incomplete


@pytest.mark.parametrize("merged", [2, 3])
def test_an_aggregator_that_did_not_send_the_tasks_must_still_have_them_all(merged):
    @agent
    def analyst(task):
        if int(task.task_id[1]) < merged:
            return handoff("aggregator", task.payload.upper(), type="result", task_id=task.task_id)
        return None

    @agent
    def planner():
        return [handoff("analyst", f"topic {n}", task_id=f"t{n}") for n in range(3)]

    @agent
    def aggregator(results):
        return " ".join(result.payload for result in results)

    found = verdicts(lambda: aggregator(list(filter(None, map(analyst, planner())))))
    assert found == [("error", "incomplete-join", "t2")] * (merged < 3)


def test_a_notice_that_needs_no_answer_and_answers_given_by_return_leave_nothing_open():
    @agent
    def logger(message):
        pass

    @agent
    def analyst(task):
        return task.payload.upper()

    @agent
    def boss():
        logger(handoff("logger", "starting", task_id=0))
        return [analyst(handoff("analyst", f"topic {n}", task_id=n)) for n in range(3)]

    assert verdicts(boss) == []


@agent
async def searcher(topic, turns=1):
    await pause(turns)
    if topic == "broken":
        raise RuntimeError("the index is down")
    return f"about {topic}"


@pytest.mark.parametrize("reports", [True, False])
def test_dropping_the_exception_of_a_called_agent_is_a_warning(reports):
    @agent
    async def boss():
        found = await asyncio.gather(searcher("a"), searcher("broken"), return_exceptions=True)
        return [str(each) for each in found if reports or isinstance(each, str)]

    assert verdicts(boss) == [("warning", "incomplete-join", "searcher")] * (not reports)


@pytest.mark.parametrize("cancels", [True, False])
def test_returning_without_a_called_agent_is_incomplete_unless_it_was_cancelled(cancels):
    @agent
    async def boss():
        jobs = [asyncio.create_task(searcher(f"t{n}", 1 + 50 * (n == 2))) for n in range(3)]
        found = await together(*jobs[:2])
        if cancels:
            jobs[2].cancel()
        return found

    assert verdicts(boss) == [("error", "incomplete-join", "searcher")] * (not cancels)
