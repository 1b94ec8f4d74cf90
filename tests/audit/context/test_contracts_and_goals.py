"""`dropped-context`: `requires`, and a handoff with neither goal nor instructions."""

import pytest

import agtrace
from support.talk import agent, brief, found

GOAL = "Write a one-page brief on solar subsidies for the board"


@pytest.mark.parametrize("given", [{}, {"facts": []}, {"facts": " "}, {"facts": None}, "facts"])
def test_a_required_name_that_is_absent_or_empty_is_an_error(given):
    writer = agent("writer", requires=["facts"])
    findings = found(agent("researcher", lambda _: writer(given)))
    assert brief(findings) == [("error", ("researcher", "writer"), "facts")]


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("work", lambda: "as an argument"),
        ("count", lambda: {"count": 0}),
        ("urgent", lambda: {"urgent": False}),
        ("plan.owner", lambda: {"plan": {"owner": "Ana"}}),
        ("facts", lambda: agtrace.shared({"facts": ["sun"]})),
        ("facts", lambda: agtrace.handoff("writer", {"facts": ["sun"]})),
        ("original_goal", lambda: agtrace.handoff("writer", original_goal=GOAL)),
        ("task_id", lambda: agtrace.handoff("writer", task_id=7)),
    ],
)
def test_a_required_name_may_arrive_in_any_way(name, given):
    writer = agent("writer", requires=[name])
    assert found(agent("researcher", lambda _: writer(given()))) == []


@pytest.mark.parametrize("filled", [True, False])
def test_required_state_is_judged_as_it_is_when_the_act_begins(filled):
    def program():
        state = agtrace.shared({"facts": []})
        agent("researcher", lambda state: state["facts"].extend(["sun"] * filled))(state)
        agent("writer", requires=["facts"])(state)
        state["facts"].append("too late")

    assert [finding.subject for finding in found(program)] == ([] if filled else ["facts"])


def test_a_required_name_may_arrive_by_receive():
    def program():
        wire = agent("a", lambda _: agtrace.handoff("b", {"facts": ["sun"]}))().model_dump_json()
        agent("b", lambda _: agtrace.receive(wire), requires=["facts"])()

    assert found(program) == []


@pytest.mark.parametrize("known", [{"order_id": "ORD-48213"}, "Refund order ORD-48213"])
def test_a_requirement_is_blamed_on_the_hop_that_lost_it(known):
    first, second = agent("first", {"note": "refund"}), agent("second", {"note": "checked"})
    payer = agent("payer", requires=["order_id"])
    findings = found(lambda: payer(second(first(known))))
    assert brief(findings) == [("error", ("first", "second", "payer"), "order_id")]


def hand_on(payload, knows=GOAL, to="writer", then=None, **fields):
    def program():
        message = agent("researcher", lambda _: agtrace.handoff(to, payload, **fields))(knows)
        reply = agent("writer", then)(message)
        if reply:
            agent("researcher")(reply)

    return found(program, goal=GOAL)


def test_a_handoff_without_goal_or_instructions_is_an_error():
    findings = hand_on({"facts": ["Solar panels fell 40% in price"]})
    assert brief(findings) == [("error", ("researcher", "writer"), "original_goal")]
    assert findings[0].missing == (GOAL,)


@pytest.mark.parametrize(
    "how",
    [
        {"original_goal": GOAL},
        {"instructions": "Draft it"},
        {"payload": "Facts for the board's brief on solar subsidies, one page"},
        {"payload": {"task": "Turn these into prose"}},
        {"knows": "Find some facts"},
        {"to": "topic:facts"},
        {"then": lambda _: agtrace.handoff("researcher", "Here is the prose", type="result")},
    ],
    ids=lambda how: next(iter(how)),
)
def test_a_handoff_needs_no_goal_where_the_work_stays_directed(how):
    assert hand_on(**{"payload": ["Panels fell 40% in price"], **how}) == []


@pytest.mark.parametrize(
    "how",
    [
        {"type": "result"},
        {"type": "feedback"},
        {"payload": "Please proofread these figures"},
        {"payload": "Count the figures in each table and list them"},
        {"payload": {"action": "render_pdf"}},
    ],
    ids=str,
)
def test_a_report_or_an_order_without_a_goal_is_only_a_warning(how):
    findings = hand_on(**{"payload": ["Panels fell 40% in price"], **how})
    assert brief(findings) == [("warning", ("researcher", "writer"), "original_goal")]


def test_a_result_without_a_goal_is_an_error_once_a_model_is_to_work_on_it(ask):
    def write(message):
        ask(message.payload, "Some prose.")

    findings = hand_on("Demand this year is up", type="result", then=write)
    assert brief(findings) == [("error", ("researcher", "writer"), "original_goal")]


def test_a_subtask_whose_result_returns_to_its_caller_needs_no_goal():
    counter = agent("counter", 1234)
    boss = agent("boss", lambda _: f"{counter(agtrace.handoff('counter', 'some text'))} words")
    assert found(boss, GOAL, goal=GOAL) == []
