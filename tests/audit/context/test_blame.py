"""`blame`: the versions of a key, the hops of a fact, and where it stopped."""

import pytest

import agtrace
from agtrace.audit.blame import blame
from agtrace.audit.history import History
from agtrace.errors import AgtraceError
from support.talk import agent, tool


def trail(program, subject, goal=None):
    with agtrace.trace("team", goal=goal) as run:
        program()
    return blame(History(agtrace.load(run).recording), subject)


def told(result):
    return [(step.agent, step.action, step.value) for step in result.steps]


def plan_together():
    state = agtrace.shared({"plan": {"owner": "nobody", "steps": []}, "planet": "Mars"})
    agent("lead", lambda s: s["plan"].update(owner="Ana"))(state)
    agent("reader", lambda s: s["plan"]["owner"] + s["planet"])(state)
    agent("boss", lambda s: s.update(plan={"owner": "Bo"}))(state)


def test_an_id_is_followed_as_text_although_a_table_has_it_for_a_key():
    def team():
        agent("biller")(agent("intake", "Bill INV-1001")({"INV-1001": 500}))

    assert [step.agent for step in trail(team, "INV-1001").steps] == ["intake", "intake", "biller"]


def test_a_key_shows_each_version_and_who_saw_which():
    result = trail(plan_together, "plan.owner")
    assert told(result) == [
        (None, "state began with", "nobody"),
        ("lead", "wrote", "Ana"),
        ("reader", "read", "Ana"),
        ("boss", "wrote", "Bo"),
    ]
    assert result.steps[2].version == result.steps[1].event.seq
    assert result.lost_at is None


def test_a_key_covers_its_parts_and_not_a_longer_name():
    actions = [step.action for step in trail(plan_together, "plan").steps]
    assert actions == ["state began with", "wrote plan.owner", "read plan.owner", "wrote"]


def pipeline(summary):
    def program():
        notes = agent(
            "scout", lambda _: f"Found: {tool('search', {'price': '$1,200'})()['price']}"
        )()
        agent("writer", lambda text: text.upper())(agent("editor", summary)(notes))

    return program


@pytest.mark.parametrize("subject", ["$1,200", "1200", "price"])
def test_a_fact_is_lost_at_the_last_agent_that_knew_it(subject):
    result = trail(pipeline("It is affordable"), subject)
    assert told(result)[0] == ("scout", "got from search", "$1,200")
    assert (result.lost_at, result.never_reached) == ("editor", "writer")


def test_a_respelled_fact_goes_all_the_way():
    result = trail(pipeline("It is 1200 dollars"), "$1,200")
    assert list(dict.fromkeys(step.agent for step in result.steps)) == ["scout", "editor", "writer"]
    assert result.lost_at is None


def test_a_fact_of_the_request_enters_there():
    goal = "Refund order ORD-48213"
    result = trail(lambda: agent("b")(agent("a", "Refund it")(goal)), "ord-48213", goal)
    assert told(result) == [(None, "the request has", goal), ("a", "was given", goal)]
    assert result.lost_at == "a"


@pytest.mark.parametrize("subject", ["ORD-99999", " ", "no.such[0].key"])
def test_what_the_run_never_had_is_refused(subject):
    with pytest.raises(AgtraceError):
        trail(plan_together, subject)


def test_the_command_prints_text_as_text_and_json_alone(project):
    project.run("""
        import agtrace

        @agtrace.agent
        def triage(note):
            return agtrace.handoff("refunds", {}, instructions="Refund it")

        @agtrace.agent
        def refunds(job):
            job.payload.get("order_id")

        refunds(triage({"order_id": "ORD-48213\\x9b2J"}))
    """)
    shown = project.agtrace("blame", "last", "ORD-48213").stdout
    assert "Lost at triage: it never reached refunds." in shown
    assert "\x9b" not in shown
    answer = project.json("blame", "last", "order_id", status=0)
    assert answer["lost_at"] == "triage"
    assert [(step["agent"], step["action"]) for step in answer["steps"]] == [
        ("triage", "was given"),
        ("refunds", "found nothing"),
    ]
    assert "has no key or text" in project.agtrace("blame", "last", "zebra", status=2).stderr
