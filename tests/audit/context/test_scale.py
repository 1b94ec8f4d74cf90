"""Ten times the run takes about ten times the work, counted in function calls."""

import cProfile
import pstats

import pytest

import agtrace
from agtrace.audit.detectors import context, coordination
from agtrace.audit.history import History
from support.talk import agent, brief, found, tool

GOAL = "Refund order ORD-1 by 3 March. Do not use express shipping."


def remark(number):
    return f"Order ORD-{1000 + number} has {number} items. What is the invoice number?"


def conversation(turns):
    messages = [{"role": "user", "content": GOAL}]
    for turn in range(turns, 2 * turns):  # so that no size finds its text in another's caches
        reply = agent("abc"[turn % 3], remark(turn))(tuple(messages))
        messages.append({"role": "user", "content": f"{reply} {'Some more words. ' * 20}"})


def one_act_with_many_jobs(jobs):
    def dispatch(_):
        for job in range(jobs, 2 * jobs):
            order = {"order_id": f"ORD-{1000 + job}"}
            tool("find", {**order, "invoice_id": f"INV-{1000 + job}"})()
            agent("worker", lambda _: tool("pay")(invoice_id="N/A"))(order)

    agent("boss", dispatch)(GOAL)


def growing_draft(turns):
    state = agtrace.shared({"draft": ""})

    def add(turn):
        state["draft"] += f"Part {turn} is done. {'Some more words. ' * 10}\n"

    for turn in range(turns, 2 * turns):
        agent("ab"[turn % 2], add)(turn)


def one_large_table(rows):
    table = [{"id": f"ORD-{1000 + row}", "price": row} for row in range(rows, 2 * rows)]
    listed = agent("finder", lambda _: tool("find", table)())()
    agent("biller", lambda given: [{"total": row["price"] + 0.5} for row in given])(listed)


def table_that_is_not_passed_on(rows):
    table = [{"order_id": f"ORD-{1000 + row}"} for row in range(rows, 2 * rows)]
    told = agent("finder", lambda _: tool("find", table)() and "Go on")()
    agent("biller", [f"Line {row} is for order [order id]" for row in range(rows)])(told)


def ring_of_agents(agents):
    work = GOAL
    for turn in range(agents // 3 * 17):
        work = agent(f"agent {turn % (agents // 3)}", f"Reply {turn} of {agents}")(work)


def draft_without_sentences(turns):
    state = agtrace.shared({"draft": "codes " * 400})

    def add(turn):
        state["draft"] += "".join(f"A{turn}x{word} " for word in range(100, 110))

    for turn in range(turns, 2 * turns):
        agent("ab"[turn % 2], add)(turn)


def one_text_of_many_ids(ids):
    text = " ".join(f"Order ORD-{1000 + number} is late." for number in range(ids, 2 * ids))
    agent("reader")(agent("writer", text)())


def conversation_that_forgets_the_request(turns):
    messages = [{"content": f"{turn} {'Some more words. ' * 20}"} for turn in range(40)]
    agent("b")(agent("a", GOAL)(GOAL))
    for turn in range(turns, 2 * turns):
        agent("ab"[turn % 2])(tuple(messages))
        messages.append({"content": f"Turn {turn}. {'Some more words. ' * 20}"})


def fan_out_of_which_half_is_taken(tasks):
    def answer(task):
        return agtrace.handoff(
            "lead", dict.fromkeys("abcdef", "fine"), type="result", task_id=task.task_id
        )

    def lead(_):
        sent = [agtrace.handoff(f"w{n}", {"part": n}, task_id=str(n)) for n in range(tasks)]
        answers = [agent(task.receiver, answer)(task) for task in sent]
        return [agtrace.receive(each).payload for each in answers[::2]]

    agent("lead", lead)()


def calls_to_audit(program, size):
    with agtrace.trace("team", goal=GOAL) as run:
        program(size)
    history = History(agtrace.load(run).recording)
    with cProfile.Profile() as profile:
        for detector in (*coordination.DETECTORS, *context.DETECTORS):
            list(detector(history))
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    "program",
    [
        conversation,
        one_act_with_many_jobs,
        growing_draft,
        one_large_table,
        table_that_is_not_passed_on,
        ring_of_agents,
        draft_without_sentences,
        one_text_of_many_ids,
        conversation_that_forgets_the_request,
        fan_out_of_which_half_is_taken,
    ],
)
def test_the_work_grows_in_step_with_the_run(program):
    assert calls_to_audit(program, 300) < 15 * calls_to_audit(program, 30)


def test_what_is_added_to_a_long_draft_is_still_judged():
    def team():
        opening = " ".join(f"Chapter {word} is fine." for word in map(chr, range(97, 123))) * 6
        agent("writer", lambda draft: f"{draft} What is the order number?")(
            agent("planner", lambda _: opening)(GOAL.replace("ORD-1", "ORD-48213"))
        )

    assert ("error", ("planner", "writer"), "ORD-48213") in brief(found(team))
