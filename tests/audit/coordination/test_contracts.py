"""forbidden-access, schema, leak and unsafe-resolution."""

import itertools
import json

import pytest
from pydantic import BaseModel, Field

from agtrace import agent, claim, handoff, resolve, shared, tool
from support.judged import judge, verdicts

pytestmark = pytest.mark.usefixtures("in_process")

CARD = "4111 1111 1111 1111"


@pytest.mark.parametrize(("watch", "reading"), [(shared, "error"), (dict, "warning")])
def test_keys_outside_a_contract_are_forbidden(watch, reading):
    @agent(reads=["goal"], writes=["draft"])
    def writer(state):
        state["draft"] = state["goal"] + state["salaries"]["ada"]
        state["approved"] = True

    found = verdicts(lambda: writer(watch({"goal": "g", "salaries": {"ada": "9"}, "draft": ""})))
    assert sorted(found, key=lambda verdict: verdict[2]) == [
        ("error", "forbidden-access", "approved"),
        (reading, "forbidden-access", "salaries"),
    ]


@pytest.mark.parametrize("watch", [shared, dict])
def test_an_agent_within_its_contract_may_use_its_own_object_and_call_others(watch):
    @agent
    def auditor(state):
        state["audited"] = state["secret"]

    class Writer:
        def __init__(self):
            self.calls = 0

        @agent(reads=["goal"], writes=["draft"])
        def write(self, state):
            self.calls += 1
            state["draft"] += state["goal"]
            auditor(state)

    assert verdicts(lambda: Writer().write(watch({"goal": "g", "draft": "", "secret": 1}))) == []


@pytest.mark.parametrize("extra", [{}, {"salaries": 9}])
def test_reading_the_whole_state_is_forbidden_only_if_it_holds_other_keys(extra):
    @agent(reads=["goal"])
    def reporter(state):
        return json.dumps(state)

    found = verdicts(lambda: reporter(shared({"goal": "g", **extra})))
    assert found == [("error", "forbidden-access", "state")] * len(extra)


class Order(BaseModel):
    quantity: int = 0


@pytest.mark.parametrize("quantity", [3, "a few"])
def test_a_write_must_fit_the_declared_model(quantity):
    @agent
    def clerk(state):
        state["quantity"] = quantity

    found = verdicts(lambda: clerk(shared({"quantity": 0}, schema=Order)))
    assert found == [("error", "schema", "quantity")] * (quantity != 3)


@pytest.mark.parametrize("share", [shared, lambda ticket: ticket])
def test_a_model_is_its_own_schema_and_checking_it_runs_no_factory(share):
    numbers = itertools.count()

    class Ticket(BaseModel):
        number: int = Field(default_factory=numbers.__next__)
        hours: int = 0

    def estimator(ticket):
        ticket.hours = "many"

    def program():
        agent(estimator)(share(Ticket()))

    assert verdicts(program) == [("error", "schema", "hours")]
    assert next(numbers) == 1


def test_a_payload_that_breaks_its_model_is_put_on_both_ends():
    @agent
    def clerk():
        return handoff("packer", {"quantity": "a few"})

    @agent(payload=Order)
    def packer(message):
        pass

    (finding,) = judge(lambda: packer(clerk()))
    assert (finding.kind, finding.agents) == ("schema", ("clerk", "packer"))


@pytest.mark.parametrize(("convert", "changes"), [(str, True), (float, False), (print, False)])
def test_a_key_that_changes_type_between_agents_is_a_warning(convert, changes):
    @agent
    def clerk(state):
        state["total"] = 12

    @agent
    def formatter(state):
        state["total"] = convert(state["total"])

    def program():
        state = shared({})
        clerk(state)
        formatter(state)

    assert verdicts(program) == [("warning", "schema", "total")] * changes


@agent
def assistant(state, question):
    state["history"].append(question)
    return len(state["history"])


@pytest.mark.parametrize("deep", [True, False])
def test_a_list_that_two_runs_share_through_a_shallow_copy_leaks(deep):
    default = {"history": []}

    def program(question):
        assistant(shared({"history": []} if deep else dict(default)), question)

    assert verdicts(program, "What does Ada earn?") == []
    assert verdicts(program, "Hello") == [("warning", "leak", "history")] * (not deep)


def test_state_that_is_reset_or_declared_common_does_not_leak(tmp_path, monkeypatch):
    state = shared({"history": []}, name="memory")

    @agent
    def greeter(state):
        state["history"] = ["Welcome"]

    def afresh():
        greeter(state)
        assistant(state, "Hello")

    judge(assistant, state, "What does Ada earn?")
    assert verdicts(afresh) == []
    assert verdicts(assistant, state, "Hello") == [("warning", "leak", "history")]
    (tmp_path / "pyproject.toml").write_text('[tool.agtrace]\ncommon-states = ["memory"]')
    monkeypatch.chdir(tmp_path)
    assert verdicts(assistant, state, "Hello") == []


@tool
def send(what):
    return "ok"


ORDER = {"card": CARD, "address": "14 Alder Lane"}


@pytest.mark.parametrize(
    ("given", "work", "leaks"),
    [
        (lambda: handoff("courier", ORDER), lambda order: send(order.payload["address"]), True),
        (lambda: handoff("courier", ORDER), lambda order: order.payload["card"][-4:], False),
        (lambda: dict(ORDER), lambda order: send(order["address"]), True),
        (lambda: dict(ORDER), lambda order: order["card"][-4:], False),
        (lambda: f"Ship it. Paid by {CARD}.", lambda order: send(order[:8]), True),
        (lambda: f"Ship it. Paid by {CARD}.", lambda order: send(order), False),
    ],
)
def test_a_card_number_leaks_to_an_agent_that_never_uses_it(given, work, leaks):
    @agent
    def shop():
        agent(name="courier")(work)(given())

    found = judge(shop)
    assert [(each.kind, each.agents) for each in found] == [("leak", ("shop", "courier"))] * leaks
    assert "4111" not in repr(found)


@pytest.mark.parametrize(
    ("claims", "strategy", "unsafe"),
    [
        ([("a", 500, 0.8, False), ("b", 800, 0.7, False)], "confidence", True),
        ([("a", 500, 0.9, False), ("b", 800, 0.5, True)], "voting", True),
        ([("a", 500, None, False)] * 3 + [("b", 800, None, False)], "arbitration", True),
        ([("a", 500, 0.8, False), ("b", 800, 0.7, True)], "human", False),
        ([("a", 500, 0.9, False), ("b", 800, 0.5, False)], "confidence", False),
        (
            [("a", 500, 0.9, False), ("b", "500", 0.85, False), ("c", 8, 0.2, False)],
            "voting",
            False,
        ),
        ([("a", 500, None, False)] * 2 + [("b", 800, None, False)], "arbitration", False),
    ],
)
def test_a_close_critical_or_repeated_claim_needs_a_human(claims, strategy, unsafe):
    def program():
        for name, *stated in claims:
            agent(name=name)(lambda stated=stated: claim("employees", *stated))()
        agent(name="judge")(lambda: resolve("employees", 500, strategy=strategy))()

    assert verdicts(program) == [("warning", "unsafe-resolution", "employees")] * unsafe
