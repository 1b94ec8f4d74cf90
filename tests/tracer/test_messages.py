"""Handoffs, explicit and implied."""

import pydantic
import pytest

import agtrace
from support.runs import events_of

pytestmark = pytest.mark.usefixtures("in_process")


@agtrace.agent
def sender(payload):
    return agtrace.handoff("receiver", payload, original_goal="goal", task_id="t1")


@agtrace.agent
def receiver(message):
    payload = agtrace.receive(message).payload
    return payload["here"], payload.get("absent")


@agtrace.agent
def producer(value):
    return value


@agtrace.agent
def consumer(value): ...


def handoffs(run):
    return [(event.agent, event.to, event.via) for event in events_of(run, "handoff")]


@pytest.mark.parametrize(
    "move", [lambda m: m, lambda m: m.model_dump(), lambda m: m.model_dump_json()]
)
def test_a_message_is_delivered_once_however_it_travels(move):
    with agtrace.trace() as run:
        message = sender({"here": 1})
        assert receiver(agtrace.agent(name="sender")(lambda: move(message))()) == (1, None)
    assert (message.sender, message.receiver, message.type) == ("sender", "receiver", "task")
    assert handoffs(run) == [("sender", "receiver", "message")]
    [sent], [received] = events_of(run, "handoff"), events_of(run, "receive")
    assert (sent.id, sent.goal, sent.payload) == (message.id, "goal", {"here": 1})
    assert (received.agent, received.id, received.after) == ("receiver", message.id, (sent.seq,))
    lookups = [(read.key, read.missing, read.message) for read in events_of(run, "read")]
    assert lookups == [("here", False, message.id), ("absent", True, message.id)]


def test_calling_an_agent_from_another_is_a_handoff():
    with agtrace.trace() as run:
        agtrace.agent(name="boss")(lambda: consumer("task"))()
    assert handoffs(run) == [("boss", "consumer", "call")]


def test_passing_on_a_result_is_a_handoff_even_in_a_list():
    with agtrace.trace() as run:
        consumer(producer("a finding"))
        consumer([producer({"a": 1}), "other"])
    assert handoffs(run) == [("producer", "consumer", "result")] * 2


@pytest.mark.parametrize("value", [None, True, 3])
def test_a_trivial_result_is_no_handoff(value):
    with agtrace.trace() as run:
        consumer(producer(value))
    assert handoffs(run) == []


def test_a_payload_is_checked_against_the_receivers_model():
    class Job(pydantic.BaseModel):
        size: int

    worker = agtrace.agent(name="worker", payload=Job)(lambda message: None)
    with agtrace.trace() as run:
        worker(sender({"size": 1}))
        worker(sender({"size": "large"}))
    assert [(v.agent, v.key, v.value) for v in events_of(run, "violation")] == [
        ("worker", "size", "large")
    ]


def test_statements_belong_to_the_current_agent():
    @agtrace.agent
    def judge():
        agtrace.decide(consumer, reason="next in line")
        agtrace.claim("size", 5, confidence=0.5, critical=True)
        agtrace.resolve("size", 6, strategy="voting")

    with agtrace.trace() as run:
        judge()
    [decision], [claim], [resolution] = (events_of(run, k) for k in ("decide", "claim", "resolve"))
    assert (decision.agent, decision.choice) == ("judge", "consumer")
    assert (claim.value, claim.confidence, claim.critical) == (5, 0.5, True)
    assert (resolution.value, resolution.strategy) == (6, "voting")


def test_an_agent_can_start_while_another_thread_makes_the_first_handoff(project):
    done = project.run("""
        import queue, threading, agtrace

        @agtrace.agent
        def sender(jobs):
            jobs.put(agtrace.handoff("mailer", {}, instructions="Send the notice"))

        @agtrace.agent
        def idler(jobs): ...

        def idle():
            while jobs.empty():
                idler(jobs)

        jobs = queue.Queue()
        thread = threading.Thread(target=idle)
        thread.start()
        sender(jobs)
        thread.join()
    """)
    assert done.stderr == ""
