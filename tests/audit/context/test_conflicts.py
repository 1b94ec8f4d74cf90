"""`unresolved-conflict`, from claims and inferred from records and prose."""

import pytest

import agtrace
from support.talk import agent, brief, found, relay, tool


def claiming(*claims):
    def program():
        for name, subject, value in claims:
            if name == "judge":
                agent(name, lambda pair: agtrace.resolve(*pair, strategy="human"))((subject, value))
            else:
                agent(name, lambda pair: agtrace.claim(*pair))((subject, value))

    return found(program)


def test_differing_claims_are_one_error_with_every_side():
    (finding,) = claiming(("a", "staff", 500), ("b", "Staff ", 800), ("c", "staff", "500"))
    assert brief([finding]) == [("error", ("a", "b", "c"), "staff")]
    assert [exhibit.value for exhibit in finding.witness] == [500, 800]


def test_a_claim_against_a_resolution_reopens_the_conflict():
    findings = claiming(("a", "db", "x"), ("b", "db", "y"), ("judge", "db", "x"), ("b", "db", "y"))
    assert brief(findings) == [("error", ("judge", "b"), "db")]


@pytest.mark.parametrize(
    "claims",
    [
        [("a", "price", "$1,200"), ("b", "price", "1200 dollars"), ("c", "price", 1200.0)],
        [("a", "staff", 500), ("a", "staff", 800)],
        [("a", "staff", 500), ("b", "staff", 800), ("a", "staff", 800)],
        [("a", "staff", 500), ("b", "stores", 800)],
        [("a", "staff", 500), ("b", "staff", 800), ("judge", "staff", 650)],
    ],
    ids=["respelled", "revised", "persuaded", "other subject", "resolved"],
)
def test_claims_that_agree_or_are_settled_are_fine(claims):
    assert claiming(*claims) == []


def test_a_version_or_a_section_is_no_decimal_number():
    assert claiming(("a", "section 3.10", "keep"), ("b", "section 3.1", "cut")) == []
    assert claiming(("a", "rate", "3.10"), ("b", "rate", "3.1")) == []
    assert len(claiming(("a", "Python version", "3.10"), ("b", "Python version", "3.1"))) == 1


def panel(first, second, chair=None, jobs=("Look into it", "Look into it")):
    def program():
        answers = [agent("a", first)(jobs[0]), agent("b", second)(jobs[1])]
        if chair:
            agent("chair", chair)(answers)

    return found(program)


@pytest.mark.parametrize(
    ("first", "second", "subject"),
    [
        ("Acme has 500 employees.", "Acme employs about 800 employees.", "employees"),
        (
            "Founded long ago, Acme has 500 employees.",
            "The company has 800 employees.",
            "employees",
        ),
        ("Acme's revenue was $5 million.", "Revenue at Acme was $7M.", "revenue"),
        ("The launch is on 3 March.", "The launch is on 2031-04-09.", "launch"),
        ("Acme employs 1,200 people.", "The filings list 950 staff under Acme.", "people"),
        ("Acme was founded in 1998.", "Acme was founded in 2004.", "founding year"),
        ("I recommend a dose of 250mg.", "The dose should be 500mg.", "mg"),
        ("The capital of Australia is Sydney.", "The capital of Australia is Canberra.", "capital"),
        ("The answer is 42.", "The answer is 56.", "answer"),
        ({"loan": "L-1001", "eligible": True}, {"loan": "L-1001", "eligible": False}, "eligible"),
        ("Loan L-1001 approved.", "Let's deny loan L-1001.", "verdict"),
        ("I'm approving the loan.", "We ought to decline the loan.", "verdict"),
        ("Churn is 4%.", "I estimate churn at 9%.", "churn"),
        ("Headcount: 500", "Headcount: 800", "headcount"),
        ({"name": "Acme", "vendors": 50}, {"name": "Acme", "vendors": 80}, "vendors"),
        ("Acme manages 50 labs.", "Acme disclosed 80 labs.", "labs"),
        ("I grant permit PM-20411.", "I oppose permit PM-20411.", "verdict"),
        ("Globex operates 40 warehouses.", "There are 55 warehouses at Globex.", "warehouses"),
        (
            {"company": "Acme", "employees": 500},
            {"company": "ACME", "employees": "800"},
            "employees",
        ),
        ({"company": "Acme", "employees": 500}, "Acme has 800 employees.", "employees"),
        ({"sku": "KT-2210", "price": 79}, {"sku": "KT-2210", "price": 64}, "price"),
        (
            {"company": "Acme", "based_in": "Oslo"},
            {"company": "Acme", "based_in": "Bern"},
            "based_in",
        ),
        ({"verdict": "pass"}, '{"verdict": "fail"}', "verdict"),
        ({"approved": True}, {"approved": False}, "approved"),
        ("Verdict: approve. It is quick.", "Verdict: reject. It leaks tokens.", "verdict"),
        ("I approve PR 412.", "I cannot approve PR 412.", "verdict"),
        ("APPROVED", "This should be rejected.", "verdict"),
        ("My recommendation is go.", "Decision: no-go", "verdict"),
    ],
)
def test_two_values_for_one_thing_are_a_warning(first, second, subject):
    assert brief(panel(first, second)) == [("warning", ("a", "b"), subject)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Acme has 1,500 employees.", "ACME has 1500 employees."),
        ("Acme has 500 employees.", "Globex has 800 employees."),
        ("Acme has 500 employees.", "Acme has 800 stores."),
        ("Acme has 500 employees.", "Acme hired 80 employees."),
        ("Acme had 500 employees in 2020.", "Acme had 800 employees in 2024."),
        ("Acme has 500 employees.", "Acme has 500 to 800 employees."),
        ("Acme has 500 employees.", "Does Acme have 800 employees?"),
        ("Acme has 500 employees.", "Acme has 800 employees, not 500."),
        ("The flight costs $300.", "The hotel costs $200."),
        ("I reviewed 12 contracts.", "I reviewed 15 contracts."),
        ("Revenue was $4.2 million.", "Revenue was $4,213,000."),
        ("Revenue was $5M.", "Revenue was €4.6M."),
        ("1. **New York Judo Club**\n- Distance: 3 miles", "1. **Ann's Gym**\n- Distance: 1 miles"),
        ("Plan A has 3 seats.", "Plan B has 5 seats."),
        ("For adults, the dose is 500 mg.", "For children, the dose is 250 mg."),
        ("Last year, revenue was $4M.", "This year, revenue was $5M."),
        ("## Acme\nEmployees: 500", "## Globex\nEmployees: 800"),
        ("Acme is a shop. It has 500 employees.", "Globex is a bank. It has 800 employees."),
        ({"shard": 1, "warnings": 2}, {"shard": 2, "warnings": 5}),
        ({"company": "Acme", "risk": "debt"}, {"company": "Acme", "risk": "lawsuit"}),
        ("The total is $300.", "The total is $200."),
        ("I found 3 results.", "I found 7 results."),
        ({"price": 300}, {"price": 200}),
        ({"acme": {"employees": 500}}, {"globex": {"employees": 800}}),
        ({"city": "Lisbon", "price": 300}, {"city": "Lisbon", "price": 200}),
        ({"answer": "Oslo", "confidence": 0.9}, {"answer": "Oslo", "confidence": 0.6}),
        (
            {"firm": "Acme", "year": 2020, "staff": 500},
            {"firm": "Acme", "year": 2024, "staff": 800},
        ),
        ({"id": "T-100", "status": "open"}, {"id": "T-100", "status": "closed"}),
        ({"id": "T-100", "action": "refund"}, {"id": "T-100", "action": "notify"}),
        ("I approve PR 412.", "I reject PR 413."),
        ("Verdict: approve.", "Please approve or reject it."),
        ("The refund is approved.", "The card was declined."),
        ("The refund is approved.", "The upgrade is denied."),
    ],
)
def test_statements_about_different_things_or_of_no_single_value_are_fine(first, second):
    assert panel(first, second) == []


def test_agents_that_were_given_different_things_do_not_disagree():
    assert panel({"employees": 500}, {"employees": 800}, jobs=("Acme", "Globex")) == []
    assert panel({"employees": 500}, {"employees": 800}, jobs=("Acme", "Acme")) != []


@pytest.mark.parametrize(
    ("chair", "settles"),
    [
        ("Acme has 800 employees.", True),
        ("We go with 500 rather than 800.", True),
        ("Acme has 650 employees.", True),
        (lambda _: agtrace.resolve("staff", 500, strategy="human"), True),
        (650.0, True),
        (" ".join, False),
        (str, False),
        ("Thank you both.", False),
    ],
)
def test_a_later_agent_that_saw_both_settles_it_by_picking_one(chair, settles):
    assert (panel("Acme has 500 employees.", "Acme has 800 employees.", chair) == []) == settles


def test_a_later_agent_that_saw_only_one_settles_nothing():
    def program():
        agent("a", "Acme has 500 employees.")()
        agent("writer", "So Acme has 800 employees.")(agent("b", "Acme has 800 employees.")())

    assert [finding.agents for finding in found(program)] == [("a", "b")]


def test_tools_and_the_request_assert_nothing():
    def checker(_):
        tool("search", "Acme has 650 employees.")()
        return "Acme has 800 employees."

    assert relay("Acme has 500 employees. Check.", echo=lambda text: text, checker=checker) == []


def test_verdicts_on_two_versions_of_the_work_do_not_conflict():
    stages = {
        "legal": "Verdict: reject.",
        "writer": "A second draft",
        "editor": "Verdict: approve.",
    }
    assert relay("Review the draft", **stages) == []


def test_a_total_that_the_next_agent_works_on_is_no_conflict():
    net, gross = ({"order_id": "ORD-1001", "total": total} for total in (100, 120))
    assert relay("Price it", pricer=net, taxer=gross) == []


def test_items_that_agents_add_to_one_list_do_not_conflict():
    def program():
        state = agtrace.shared({"readings": []})
        agent("a", lambda state: state["readings"].append(1))(state)
        agent("b", lambda state: state["readings"].append(11))(state)

    assert found(program) == []


def test_a_conflict_that_is_claimed_is_not_also_inferred():
    def state(number):
        return lambda _: agtrace.claim("staff", number) or f"Acme has {number} employees."

    assert brief(panel(state(500), state(800))) == [("error", ("a", "b"), "staff")]


@pytest.mark.parametrize(("quarter", "count"), [("Q1", 1), ("Q2", 0)])
def test_figures_for_different_periods_do_not_conflict(quarter, count):
    assert len(panel("Q1 revenue was $4M.", f"{quarter} revenue was $5M.")) == count


def test_each_agent_takes_its_own_time():
    assert panel({"duration_ms": 120}, {"duration_ms": 340}) == []
