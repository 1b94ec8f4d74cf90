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


@pytest.mark.parametrize(
    ("first", "is_duplicate"),
    [
        ({"ok": False}, False),
        ({"status": 503}, False),
        ({"error": "busy"}, False),
        ("TimeoutError: no answer", False),
        ({"ok": True, "status": 200, "error": None}, True),
        ("No error", True),
    ],
)
def test_a_retry_after_an_error_that_a_tool_returned_is_no_duplicate(first, is_duplicate):
    def program(names):
        results = iter([first, "done"])
        upload, message = tool(name="upload")(lambda order: next(results)), triage("topic:files")
        for name in names:
            agent(name=name)(lambda job: upload(job.payload["order"]))(message)

    assert verdicts(program, "aa") == [("error", "duplicate", "upload")] * is_duplicate
    assert verdicts(program, "ab") == [("warning", "duplicate", "upload")] * is_duplicate


def test_a_worker_that_is_cancelled_later_has_still_worked_twice():
    @agent
    async def refunds(inbox):
        while True:
            refund(receive(await inbox.get()).payload["order"])

    async def program():
        inbox, message = asyncio.Queue(), triage()
        serving = asyncio.create_task(refunds(inbox))
        for _ in range(2):
            inbox.put_nowait(message)
            await pause(3)
        serving.cancel()
        await pause(3)

    assert verdicts(program) == [("error", "duplicate", "refund")]


@pytest.mark.parametrize("takes", [True, False])
def test_a_message_that_was_taken_from_a_queue_without_receive_is_only_a_doubt(takes):
    @agent
    async def sender(inbox):
        inbox.put_nowait(handoff("refunds", {"order": "A-17"}))

    @agent
    async def refunds(inbox):
        refund((await inbox.get()).payload["order"] if takes else "B-2")

    async def program():
        inbox = asyncio.Queue()
        await together(sender(inbox), refunds(inbox))

    assert verdicts(program) == [("warning" if takes else "error", "dead-letter", "refunds")]


@pytest.mark.parametrize(
    ("last", "severity"), [("fine", None), ("broken", "warning"), ("slow", "error")]
)
def test_a_merge_of_what_called_agents_wrote_needs_them_all(last, severity):
    @agent
    async def analyst(state, region):
        await pause(1 + 30 * (region == "slow"))
        state["sales"][region] = 100 // (region != "broken")

    @agent
    async def boss(state):
        jobs = [asyncio.create_task(analyst(state, each)) for each in ("north", "south", last)]
        await asyncio.gather(*jobs[: 2 + (last != "slow")], return_exceptions=True)
        return sum(state["sales"].values())

    async def program():
        await boss(shared({"sales": {}}))
        await pause(40)

    found = judge(program)
    assert [(each.severity, each.kind) for each in found] == [(severity, "incomplete-join")] * bool(
        severity
    )
    assert all(__file__ in each.location for each in found)


def test_unlike_work_that_goes_on_in_the_background_is_only_a_doubt():
    @agent
    async def indexer():
        await pause(30)
        return "indexed"

    @agent
    async def boss(background):
        background(asyncio.create_task(indexer()))
        return await together(searcher("a"), searcher("b"))

    async def program():
        tasks = []
        await boss(tasks.append)
        await tasks[0]

    assert verdicts(program) == [("warning", "incomplete-join", "indexer")]


@pytest.mark.parametrize("to", ["boss", "auditor"])
def test_a_message_that_is_returned_to_its_receiver_has_arrived(to):
    @agent
    def boss():
        return triage(to).payload["order"]

    def program():
        boss()
        agent(name="auditor")(lambda: None)()

    assert verdicts(program) == [("error", "dead-letter", "auditor")] * (to == "auditor")


@pytest.mark.parametrize("response", ["lists it", "falls back", "lists all"])
def test_a_failed_call_that_is_singled_out_was_noticed(response):
    @agent
    async def boss(topics):
        found = await asyncio.gather(*map(searcher, topics), return_exceptions=True)
        good = [each for each in found if isinstance(each, str)]
        if response == "falls back":
            return [*good, refund(topics[-1])]
        return {"found": good, "topics": topics[-1:] if response == "lists it" else topics}

    found = verdicts(boss, ["a", "b", "broken"])
    assert found == [("warning", "incomplete-join", "searcher")] * (response == "lists all")


@pytest.mark.parametrize("form", ["json", "dict", "prompt", "unread", "other words"])
def test_a_message_that_is_wrapped_or_unpacked_has_arrived_if_it_is_looked_at(form):
    @agent
    def refunds(given):
        return given["jobs"] if form in ("dict", "unread") else None

    def program():
        sent = agent(name="desk")(lambda: handoff("refunds", {"order": "A-17", "items": 3}))()
        forms = {
            "json": sent.model_dump_json(),
            "dict": {"jobs": {"first": sent}},
            "prompt": "Refund 3 items of A-17.",
            "unread": {"jobs": {}, "outbox": {"first": sent}},
            "other words": "Refund 2 items of A-17.",
        }
        refunds(forms[form])

    is_lost = form in ("unread", "other words")
    assert verdicts(program) == [("error", "dead-letter", "refunds")] * is_lost


@pytest.mark.parametrize("reviewed", [True, False])
def test_one_task_that_is_worked_on_again_after_feedback_is_only_a_doubt(reviewed):
    @agent
    def refunds(message, state):
        state["tries"] += 1
        refund([message.payload["order"], state["note"], state["tries"]])

    def program():
        message, state = triage(), shared({"note": "", "tries": 0})
        refunds(message, state)
        if reviewed:
            agent(name="critic")(lambda state: state.update(note="Only half"))(state)
        refunds(message, state)

    assert verdicts(program) == [("warning" if reviewed else "error", "duplicate", "refund")]


@pytest.mark.parametrize(("works", "later"), [(True, False), (False, True), (False, False)])
def test_an_errand_that_needs_only_a_tool_or_comes_last_may_need_no_answer(works, later):
    @agent
    async def clerk(task):
        if works:
            refund(task.payload)

    @agent
    async def boss():
        workers = {"clerk": clerk, "searcher": searcher}
        for to in sorted(workers, reverse=later):
            await workers[to](handoff(to, f"A-17 for {to}", task_id=to))
        return "done"

    assert verdicts(boss) == [
        ("warning" if works or later else "error", "incomplete-join", "clerk")
    ]


@pytest.mark.parametrize("last", ["Count it", "Then stop"])
def test_tasks_without_ids_that_went_out_alike_each_need_an_answer(last):
    @agent
    def counter(task, replies):
        if task.payload != "asia":
            replies(handoff("boss", len(task.payload), type="result"))

    @agent
    def boss():
        orders, replies = {"europe": "Count it", "africa": "Count it", "asia": last}, []
        for task in [handoff("counter", area, instructions=text) for area, text in orders.items()]:
            counter(task, replies.append)
        return [receive(reply).payload for reply in replies]

    told = 'boss merged results, but the task "asia" for counter was never answered.'
    assert [finding.message for finding in judge(boss)] == [told] * (last == "Count it")
