"""`dropped-context`: parts of the request that stop, and prompts that leave the work out."""

import pytest

import agtrace
from support.paraphrasing_model import Call
from support.talk import agent, brief, found, relay, tool

ENDS = ("planner", "doer")


@pytest.mark.parametrize(
    ("asked", "passed", "subject"),
    [
        ("Refund order ORD-48213 today", "Refund the order", "ORD-48213"),
        ("Find a laptop under $1,200", {"task": "Find a good laptop"}, "$1,200"),
        ("Find me a laptop. My budget is $1,200.", "Recommend a laptop", "$1,200"),
        ("I have €900 to spend on a bike", "Recommend a bike", "€900"),
        ({"item": "laptop", "budget": "$1,200"}, "Recommend a laptop", "$1,200"),
        ("Refund order 4471", "Refund the order", "4471"),
        ("Order number: 4471-AB. It broke.", "The order broke", "4471-AB"),
        ("INV-4471 is wrong, so correct this invoice", "Correct the invoice", "INV-4471"),
        ("Read the report at https://a.example/q3", "Read the report", "https://a.example/q3"),
        ("Move the meeting to 3 March", "Reschedule the meeting", "3 March"),
        (
            "Summarise the article https://news.example/a1",
            "Sum up the article",
            "https://news.example/a1",
        ),
    ],
)
def test_telling_the_receiver_of_the_thing_without_any_hard_fact_is_an_error(
    asked, passed, subject
):
    assert brief(relay(asked, planner=passed, doer="All done.")) == [("error", ENDS, subject)]


@pytest.mark.parametrize(
    ("asked", "passed", "severity"),
    [
        ("Where is order ORD-48213?", "The order has shipped.", "warning"),
        ("Where is order ORD-48213?", "The customer's order is late.", "error"),
        ("Where is order ORD-48213?", "The order is missing.", "error"),
        ("Cancel order ORD-48213.", "The order has been cancelled.", "warning"),
        ("Cancel order ORD-48213.", "The order has been checked.", "error"),
        ("Cancel order ORD-48213.", "The order is in job.txt", "warning"),
        ("Order ORD-48213 broke.", {"topic": "order", "mood": "angry"}, "warning"),
        ("Anonymise: order ORD-48213 broke.", "An order broke.", "warning"),
    ],
)
def test_a_sender_that_may_have_done_with_the_fact_gives_a_warning(asked, passed, severity):
    assert brief(relay(asked, planner=passed, doer="All done.")) == [(severity, ENDS, "ORD-48213")]


@pytest.mark.parametrize(
    ("asked", "severities"),
    [
        ("Order 250 chairs for the office", []),
        ("Sales grew by $5 million. Describe the office.", ["warning"]),
        ({"topic": "office", "max_cost": "$2"}, ["warning"]),
    ],
)
def test_a_count_is_no_id_and_only_a_budget_belongs_to_all_that_is_asked(asked, severities):
    findings = relay(asked, planner="See to the order for the office", doer="All done.")
    assert [finding.severity for finding in findings] == severities


def test_the_arguments_of_the_trace_function_are_the_request():
    @agtrace.trace
    def handle(order_id, model):
        agent("doer", "All done.")(agent("planner", "Refund the order")([order_id, model]))

    handle("ORD-48213", model="acme-2031-large")
    assert brief(agtrace.load().findings) == [("error", ENDS, "ORD-48213")]


@pytest.mark.parametrize(
    ("speaker", "is_request"),
    [({"role": "user"}, True), ({"role": "assistant"}, False), ({"type": "tool"}, False)],
)
def test_what_a_model_or_a_tool_said_in_an_earlier_turn_is_no_request(speaker, is_request):
    @agtrace.trace
    def handle(history):
        agent("doer", "All done.")(agent("planner", "Refund the order")(history))

    handle([{**speaker, "content": "Refund order ORD-48213"}, {"role": "user", "content": "Go"}])
    assert brief(agtrace.load().findings) == [("error", ENDS, "ORD-48213")] * is_request


def test_a_user_message_is_the_request(ask):
    planner = agent("planner", lambda text: ask(text, "Refund the order."))
    findings = found(lambda: agent("doer", "All done.")(planner("Refund order ORD-48213.")))
    assert brief(findings) == [("error", ENDS, "ORD-48213")]


@pytest.mark.parametrize(
    ("asked", "passed", "subject"),
    [
        ("Refund order ORD-48213 by 3 March", "Refund order ORD-48213", "3 March"),
        ("Summarise it by 3 March", "Summarise the findings", "3 March"),
        ("Hire a designer, cost centre CC-4172", "Buy a workstation", "CC-4172"),
        (
            "Book a flight. Do not use red-eye routes.",
            "Book a flight",
            "Do not use red-eye routes.",
        ),
        ("Write a poem, at most 8 lines", "Write a poem", "Write a poem, at most 8 lines"),
        ("Plan dinner. No nuts, please.", "Plan dinner", "No nuts, please."),
        (
            "Book a table. One guest uses a wheelchair.",
            "Book a table",
            "One guest uses a wheelchair.",
        ),
        ("Book a hotel under $200 and do not pick hostels.", "Hotel, $200", "do not pick hostels."),
    ],
)
def test_any_other_part_that_reaches_no_one_is_a_warning(asked, passed, subject):
    assert brief(relay(asked, planner=passed, doer="All done.")) == [("warning", ENDS, subject)]


@pytest.mark.parametrize(
    ("asked", "passed"),
    [
        ("Find a laptop under $1,200", "Find a laptop, 1200 dollars at most"),
        ("Move the meeting to 3 March 2031", {"meeting": "move", "to": "2031-03-03"}),
        ("Staff the 12-hour shift", "Find people for the shift"),
        ("Book a hotel at $200 a night, for 3 nights", "Book a hotel for $600 in all"),
        ("Book a flight. Do not use red-eye routes.", "Book a flight, avoiding red-eye ones"),
        ("Book a flight. Thanks a lot in advance!", "Book a flight"),
        ("I don't know why the printer jams", "Printer fault"),
        ("Pay the bill with card 4111 1111 1111 1111", "Pay the bill"),
        ("Explain photosynthesis to a child", "Plants turn light into sugar"),
    ],
)
def test_what_goes_on_in_another_form_is_not_lost(asked, passed):
    assert relay(asked, planner=passed, doer="All done.") == []


def test_a_fact_that_a_tool_has_used_need_not_go_on():
    def planner(_):
        return f"The order {tool('track', 'left the depot')(order='ORD-48213')}"

    assert relay("Where is order ORD-48213?", planner=planner, doer="It is on its way.") == []


def test_a_fact_that_the_final_result_has_was_not_lost():
    doer = agent("doer", "approved")
    boss = agent("boss", lambda _: f"ORD-48213: {doer('May we refund a late order?')}")
    assert found(boss, "Refund order ORD-48213", goal="Refund order ORD-48213") == []


def test_work_may_be_split_so_that_each_fact_reaches_someone():
    goal = "Book a flight on 3 March and a hotel under $200"

    def boss(_):
        flight = agent("flights", "Flight found")("Flight, 3 March")
        return agent("merger", "Trip ready")(
            [flight, agent("hotels", "Hotel found")("Hotel, $200")]
        )

    assert found(agent("boss", boss), goal, goal=goal) == []


def test_a_job_that_is_handed_to_nobody_is_a_warning():
    goal = "Refund orders ORD-1001 and ORD-1002"
    boss = agent("boss", lambda _: agent("payer", "Paid")("Refund order ORD-1001"))
    assert brief(found(boss, goal, goal=goal)) == [("warning", ("boss", "payer"), "ORD-1002")]


def test_a_model_may_pick_the_ids_that_matter(ask):
    findings = relay(
        "Lot L-2290 passed and lot L-2291 failed.",
        inspector=lambda report: ask(report, "Lot L-2291 failed."),
        press=lambda text: ask(text, "We are recalling lot L-2291."),
    )
    assert findings == []


def test_a_supervisor_that_consults_its_model_again_has_lost_nothing(ask):
    goal = "Recommend a laptop under $1,200. Do not suggest refurbished ones."

    def boss(request):
        options = agent("scout", "Aero, Blade and Core")("List popular laptops")
        return ask(f"{request} {options}", "Take the Aero.")

    assert found(agent("boss", boss), goal, goal=goal) == []


def test_what_the_sender_omits_from_the_request_is_not_lost():
    goal = "Review the salary of $90,000"
    planner = agent("planner", "Review the salary policy", omits=["salary"])
    assert found(lambda: agent("doer", "Done.")(planner(goal)), goal=goal) == []


@pytest.mark.parametrize(("prompt", "count"), [("Write the article.", 1), ("Write up: {}", 0)])
def test_a_prompt_with_nothing_of_the_goal_or_the_senders_output_is_a_warning(ask, prompt, count):
    findings = relay(
        "Explain tidal power",
        researcher="Barrages trap seawater behind turbines",
        writer=lambda notes: ask(prompt.format(notes), "Here it is."),
    )
    assert brief(findings) == [("warning", ("researcher", "writer"), "model request")] * count


@pytest.mark.parametrize("forwarded", [False, True])
def test_a_tool_result_that_reaches_no_later_model_is_a_warning(ask, forwarded):
    def dispatcher(question):
        ask(question, [Call("stock", {}), Call("transfer", {})])
        result = tool("stock", "Seven kettles left in Leeds")()
        return agent("sales", lambda text: ask(text, "Let me see."))(question + result * forwarded)

    findings = found(agent("dispatcher", dispatcher), "Can I buy a kettle? ")
    assert brief(findings) == ([] if forwarded else [("warning", ("dispatcher", "sales"), "stock")])


@pytest.mark.parametrize(
    ("asked", "kept", "lost"),
    [
        ("Book the meeting on 3 March", "Meeting, the third of March", "Meeting, the third one"),
        ("Book the meeting on 21 May", "Meeting, May twenty-first", "Meeting, May be first"),
        ("Book the meeting on 14 March", "Meeting on 3/14", "Meeting in room 3, 14 seats"),
        ("Book the meeting on June 5", "Meeting, 5 de junio", "Meeting for junior 5"),
        ("Book the meeting on 2031-03-05", "Meeting on 20310305", "Meeting on 20310306"),
        (
            "Book the meeting on 5 March",
            {"what": "meeting", "month": 3, "day": 5},
            {"what": "meeting", "floor": 3, "seats": 5},
        ),
        ("Hold the meeting at 3pm", "Meeting at three o'clock", "Meeting of 3 people"),
        ("Hold the meeting at 14:30", "Meeting, 14h30", "Meeting, 14h"),
        ("Set the alarm at 7:00 am", "Alarm: 0 7 * * *", "Alarm: 0 9 * * *"),
        ("Find a laptop under $1,000", "A laptop, a thousand dollars", "A laptop, a good one"),
        ("Charge the fee of $50", {"what": "fee", "amount_cents": 5000}, "Fee, for 5000 users"),
        ("Review the PR https://git.example/api/pull/1842", "PR api#1842", "PR in api"),
        ("Read the article https://a.example/x?utm=1", "Article a.example/x", "Article a.example"),
        ("Watch the video https://a.example/w?v=dQw4w9Wg", "Video dQw4w9Wg", "Video w"),
        ("Revert commit 9fceb02d0ae598e95dc970b7", "Commit 9fceb02", "The last commit"),
    ],
)
def test_a_fact_may_go_on_in_parts_in_cents_shortened_or_spelled_out(asked, kept, lost):
    assert relay(asked, planner=kept, doer="All done.") == []
    assert [f.severity for f in relay(asked, planner=lost, doer="All done.")] == ["error"]


@pytest.mark.parametrize("passed", ["Hotel, May 4-7", "Hotel, 4 to 7 May"])
def test_a_range_of_days_holds_both_its_ends(passed):
    assert relay("Book the hotel from May 4 to May 7", planner=passed, doer="All done.") == []


@pytest.mark.parametrize(
    ("asked", "passed", "subject"),
    [
        ("My laptop (asset tag LT-00917) is dead", "A dead laptop", "LT-00917"),
        ("Refund my order, number 88213-A", "Refund the order", "88213-A"),
        ("Schedule the 3pm standup", "Schedule the standup", "3pm"),
        ("Track parcel 7731-2209", "Track the parcel", "7731-2209"),
    ],
)
def test_a_fact_belongs_to_the_thing_beside_it(asked, passed, subject):
    assert brief(relay(asked, planner=passed, doer="All done.")) == [("error", ENDS, subject)]


def test_what_never_happened_is_no_constraint():
    assert relay("My parcel never arrived", planner="A lost parcel", doer="Sorry.") == []
    assert relay("Plan dinner, never exceed two courses", planner="Plan dinner", doer="Soup.")
