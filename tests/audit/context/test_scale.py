"""Ten times the run takes about ten times the work, counted in function calls."""

import cProfile
import pstats

import pytest

import agtrace
from agtrace.audit.detectors.context import DETECTORS
from agtrace.audit.history import History
from support.talk import agent, tool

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


def calls_to_audit(program, size):
    with agtrace.trace("team", goal=GOAL) as run:
        program(size)
    history = History(agtrace.load(run).recording)
    with cProfile.Profile() as profile:
        for detector in DETECTORS:
            list(detector(history))
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("program", [conversation, one_act_with_many_jobs])
def test_the_work_grows_in_step_with_the_run(program):
    assert calls_to_audit(program, 300) < 20 * calls_to_audit(program, 30)
