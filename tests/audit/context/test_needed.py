"""`dropped-context`: the receiver shows that it needed a value which was known upstream."""

import asyncio
import queue
from contextlib import suppress

import pytest

import agtrace
from support.paraphrasing_model import Call
from support.talk import agent, brief, found, relay, tool


def errors(findings):
    return [(each.agents, each.subject) for each in findings if each.severity == "error"]


def after_looking_up(known, receiver, passed="The customer is waiting for an answer."):
    """The sender's tool returns `known`, and only `passed` goes on."""

    def look_up(_):
        tool("lookup", known)()
        return passed

    return relay("Help this customer", front=look_up, back=receiver)


@pytest.mark.parametrize(
    ("known", "question", "subject"),
    [
        ("Order ORD-48213 was delivered.", "Could you tell me your order number?", "ORD-48213"),
        ("ORD-48213, one blender", "Which order is this about?", "ORD-48213"),
        ({"booking_ref": "QX7P2L"}, "Please share the reservation code.", "QX7P2L"),
        ({"policy": {"id": "HM-60418"}}, "I'll need your policy number to go on.", "HM-60418"),
        ("The invoice is 7731902.", "What's the number of the invoice?", "7731902"),
        ("Their budget is $2,400.", "How much would you like to spend?", "$2,400"),
        ("Budget: 2.400,00 €", "Do you have a budget in mind?", "2.400,00 €"),
        ("The deadline is 3 March 2031.", "When is this due?", "3 March 2031"),
        ({"departure_date": "2031-03-03"}, "What date are you departing?", "2031-03-03"),
        ({"email": "mira@example.com"}, "May I have your email address?", "email"),
        ({"delivery_address": "14 Alder Lane"}, "Where should we send it?", "delivery_address"),
        ({"customer_name": "Mira Holt"}, "Can I get your name, please?", "customer_name"),
        ("Ticket TCK-5521 is open.", "I can't proceed without the ticket ID.", "TCK-5521"),
        ("Account AC-99812 is locked.", "No account number was provided.", "AC-99812"),
        ("Claim CL-20931 was filed.", "Sorry, which claim do you mean?", "CL-20931"),
        ("Patient MRN-44102 was seen.", "I wasn't given a patient identifier.", "MRN-44102"),
        ("Order ORD-48213 is late.", "Send over the order reference and I'll look.", "ORD-48213"),
        ("Goes to 14 Alder Lane.", "What is the shipping address?", "14 Alder Lane"),
        ("Wants a flight to Lisbon.", "Where are you flying to?", "Lisbon"),
        ("Call +44 20 7946 0958.", "What is her phone number?", "+44 20 7946 0958"),
        ("Order ORD-48213 is late.", "Order number, please?", "ORD-48213"),
        ("Order ORD-48213 is late.", "I can look once I have the order number.", "ORD-48213"),
        (
            "Order ORD-48213 is late.",
            "Please send the following:\n1. Name\n2. Order ID",
            "ORD-48213",
        ),
        ("Order ORD-48213 is late.", {"missing_fields": ["order_id"]}, "ORD-48213"),
        ("Order ORD-48213 is late.", "Order ID not found in the message.", "ORD-48213"),
        ("Upgrade postgres to 15.4.2.", "Which version should I install?", "15.4.2"),
        ("The probes came from 203.0.113.77.", "What IP address should I block?", "203.0.113.77"),
        ({"amount": 249.99}, "How much should I refund?", "249.99"),
        ("One blender, total $249.99", "What is the refund amount?", "$249.99"),
        ({"amount": 249.99}, "Refunded $100.00.", "249.99"),
        ({"date": "2031-03-03"}, "Could you tell me the date?", "2031-03-03"),
        ("A table for 6 guests.", "How many guests are coming?", "6 guests"),
        ("Give 250 mg twice a day.", "What dose should I dispense?", "250 mg"),
        ("It crashes in src/billing/tax.py", "Which file should I open?", "src/billing/tax.py"),
        ({"po_number": "PO-88213"}, "I couldn't find a purchase order number.", "PO-88213"),
        ({"budget": 2400}, "No budget was mentioned, so I guessed.", "2400"),
        ("Order ORD-48213 is late.", "Is there an order number for this?", "ORD-48213"),
        ("Order ORD-48213 is late.", "The order ID is required to continue.", "ORD-48213"),
    ],
)
def test_asking_for_a_value_that_the_sender_knew_is_an_error(known, question, subject):
    assert errors(after_looking_up(known, question)) == [(("front", "back"), subject)]


@pytest.mark.parametrize(
    "answer",
    [
        "Would you like me to cancel your order?",
        "What is the reason for the return?",
        "Could you tell me your phone number?",
        "What is wrong with the order?",
        "We should order 250.",
        "Which colour would you like for the replacement order?",
        "What is your new delivery address?",
        "Please confirm that the order can be cancelled.",
        "Please confirm the order cancellation.",
        "Which date would suit you for the collection?",
        "What time works best for you?",
        "Let me know if you need anything else about the order.",
        "I need a moment to look at the order.",
        "Do you have a discount code?",
        "Do you have any other orders?",
        "What a shame about your order! Shall I refund it?",
        "You can find your order number in the confirmation email.",
        "Your order status is unknown at the moment.",
        "None of the order was damaged.",
        "See [order history](https://shop.example/orders) for more.",
        "I have opened ticket TCK-1002 for you.",
        "The repair will cost $35.",
        "You will need:\n- A box\n- Your order number",
        "Please send the following:\n- A photo\n- A short description",
        "Escalated to tier two as TCK-2001.",
        "Your replacement order ORD-2231 is on its way.",
        "Order numbers look like ORD-12345.",
        "Q: Where do I find my order number?",
        "```python\ndef get(order_id=None):\n    return f'/orders/{order_id}'\n```",
        "Call GET /orders/{order_id} to fetch one.",
        "SELECT * FROM refunds WHERE order_id = ?",
        {"recommended_order_id": "ORD-50001"},
        "A replacement will arrive on 9 March.",
        "You don't need an order number to browse.",
        "The order number field is missing a label.",
        "What is your friend's address?",
        "What is the total for?",
        "We will never ask: what is your order number?",
        "Columns: order_id (required), total.",
        "The reply lacks a greeting, and should cite the order number.",
    ],
)
def test_other_questions_and_answers_show_no_need(answer):
    known = {"order_id": "ORD-48213", "ordered_on": "2031-03-01T10:15:00", "total": 89.5}
    known |= {"delivery_address": "14 Alder Lane", "ticket": "TCK-0977", "status": "delivered"}
    assert after_looking_up(known, answer) == []


def test_asking_is_fine_where_nobody_knew():
    assert after_looking_up("No orders found.", "Could you tell me your order number?") == []


def test_asking_to_confirm_a_value_that_arrived_is_fine():
    question = "Can you confirm your order number?"
    assert after_looking_up("Order ORD-48213", question, passed="It is order 48213.") == []


def test_asking_which_of_several_is_meant_is_only_a_warning():
    orders = [{"order_id": "ORD-1001"}, {"order_id": "ORD-1002"}]
    (finding,) = after_looking_up(orders, "Which order do you mean?")
    assert finding.severity == "warning"


@pytest.mark.parametrize(
    "blank",
    [
        "",
        None,
        "N/A",
        "unknown",
        "TBD",
        "<order_id>",
        "{order}",
        "ORD-XXXXX",
        "000000",
        "(not given)",
    ],
)
def test_a_blank_in_a_tool_call_is_an_error(blank):
    findings = after_looking_up("Order ORD-48213", lambda _: tool("refund")(order_id=blank))
    assert errors(findings) == [(("front", "back"), "ORD-48213")]


@pytest.mark.parametrize(
    "answer",
    [
        "Your order [ORDER NUMBER] has been refunded.",
        "Refunded order {order_id}.",
        "Refunded order None.",
        "Order: unknown",
        "Your order # has been refunded.",
        "We refunded order #____ today.",
        "Order <id> is on its way.",
        {"order_id": None, "refunded": True},
    ],
)
def test_a_placeholder_in_the_answer_is_an_error(answer):
    assert errors(after_looking_up("Order ORD-48213", answer)) == [(("front", "back"), "ORD-48213")]


def test_an_optional_parameter_left_blank_is_fine():
    refund = tool("refund_order")
    known = {"order_id": "ORD-48213", "note": "Leave it with a neighbour", "date": "2031-03-01"}

    def back(order):
        refund(order_id=order, coupon_code=None, note="", delivery_date=None)

    assert after_looking_up(known, back, passed="ORD-48213") == []


@pytest.mark.parametrize(
    ("known", "arguments", "subject"),
    [
        ("ORD-48213, one blender", {"order": "ORD-12345"}, "ORD-48213"),
        ("Parcel 1ZFQG779992 is lost.", {"ref": "1ZCEE299590"}, "1ZFQG779992"),
        ("The last good build is v2.14.7.", {"version": "v1.0.0"}, "v2.14.7"),
        ({"account_id": 880412}, {"account_id": 123456}, "880412"),
        ("Their budget is $2,400.", {"budget": 1000}, "$2,400"),
        ({"check_in": "2031-03-03"}, {"check_in": "2024-01-01"}, "2031-03-03"),
    ],
)
def test_a_value_from_nowhere_is_an_error(known, arguments, subject):
    findings = after_looking_up(known, lambda _: tool("submit")(**arguments))
    assert errors(findings) == [(("front", "back"), subject)]


@pytest.mark.parametrize(
    "back",
    [
        lambda _: tool("email")(ticket=tool("next_ticket", "TCK-1002")()),
        lambda _: tool("create_ticket")(ticket_id="TCK-1002"),
        lambda _: {"new_ticket_id": "TCK-1002"},
        lambda _: {"ticket_id": "TCK-1002", "status": "created"},
        lambda _: "Ticket TCK-1002 has been created.",
        lambda items: tool("charge")(total=sum(items["prices"])),
        lambda _: tool("buy_label")(cost=7.5),
        lambda _: tool("fetch")(url="https://api.shop.example/rates"),
    ],
)
def test_minted_computed_and_fixed_values_come_from_somewhere(back):
    known = {"ticket_id": "TCK-0977", "total": 120.0, "url": "https://shop.example/t/977"}
    assert after_looking_up(known, back, passed={"prices": [40.0, 35.5]}) == []


def test_a_stand_in_for_the_only_id_of_the_request_is_an_error_under_any_name():
    findings = relay(
        "My van KT-55902 has broken down. Come before 6pm.",
        desk="A breakdown, to be reached before 6pm.",
        driver=lambda _: tool("tow")(plate="UNKNOWN"),
    )
    assert errors(findings) == [(("desk", "driver"), "KT-55902")]


@pytest.mark.parametrize(("asked", "severity"), [("receipt", "error"), ("phone", "warning")])
def test_asking_for_some_number_means_the_only_id_of_the_request(asked, severity):
    findings = relay("Refund ORD-48213", desk="Money back", payer=f"What is your {asked} number?")
    assert brief(findings) == [(severity, ("desk", "payer"), "ORD-48213")]


def test_clearing_a_key_of_the_state_shows_no_need():
    def program():
        state = agtrace.shared({})
        agent("buyer", lambda state: state.update(quote=tool("price", "$40")()))(state)
        agent("approver", lambda state: state.update(quote=""))(state)

    assert found(program) == []


def test_a_new_figure_for_a_key_of_the_state_is_not_made_up():
    def program():
        state = agtrace.shared({"price": 100.5})
        agent("ticker", lambda state: tool("publish")(text=str(state["price"])))(state)
        agent("pricer", lambda state: state.update(price=101.5))(state)

    assert found(program) == []


def test_the_hop_that_lost_it_is_blamed_and_all_that_it_lost_is_one_finding():
    findings = relay(
        "Refund order ORD-48213, which came to $89.",
        intake=lambda request: f"Checked. {request}",
        summary="A refund is due.",
        review="The refund is fine.",
        payer=lambda _: tool("pay")(order_id="N/A", amount=None),
    )
    assert brief(findings) == [("error", ("summary", "review", "payer"), "ORD-48213")]
    assert set(findings[0].missing) == {"ORD-48213", "$89"}
    assert [exhibit.role for exhibit in findings[0].witness] == ["knew", "got", "needed"]


def test_the_finding_keeps_its_id_when_the_value_changes():
    first, second = (
        after_looking_up(f"Order {order}", "What is the order number?")[0]
        for order in ("ORD-1111", "ORD-2222")
    )
    assert first.subject != second.subject
    assert first.id == second.id


@pytest.mark.parametrize("omits", ["order_id", "order", "ORD-48213"])
def test_what_the_sender_omits_on_purpose_is_not_lost(omits):
    front = agent("front", "A refund is due.", omits=[omits])
    back = agent("back", "What is the order number?")
    assert found(lambda: back(front({"order_id": "ORD-48213"}))) == []


def test_a_card_number_that_is_withheld_is_not_lost():
    known = {"card_number": "4111 1111 1111 1111"}
    assert after_looking_up(known, "Could you give me your card number?") == []


def test_one_customers_order_is_not_held_against_the_next():
    triage = agent("triage", lambda text: f"Wants help: {text}")
    billing = agent("billing", lambda text: tool("charge")(text=text))
    refunds = agent("refunds", "Could you tell me your order number?")

    def program():
        billing(triage("Charge order ORD-48213 again"))
        refunds(triage("I want my money back"))

    assert found(program) == []


def test_a_dispatcher_of_many_jobs_does_not_owe_one_jobs_value_to_another():
    jobs = [{"name": "Ana", "order_id": "ORD-48213"}, {"name": "Bo"}]
    first = agent("billing", "Done.")
    second = agent("refunds", "Could you tell me your order number?")
    assert found(agent("dispatcher", lambda jobs: [first(jobs[0]), second(jobs[1])]), jobs) == []


def test_an_agent_that_merely_runs_next_is_still_downstream(ask):
    greeter = agent("greeter", lambda text: ask(text, "Noted, thank you."))
    adjuster = agent("adjuster", lambda text: ask(text, Call("cover", {"policy_number": "12345"})))

    def program():
        greeter("Hello, my policy is HM-60418.")
        adjuster("A pipe burst. Am I covered?")

    assert errors(found(program)) == [(("greeter", "adjuster"), "HM-60418")]


@pytest.mark.parametrize(("prompt", "lost"), [("Refund the blender.", True), ("Refund {}.", False)])
def test_a_model_knows_only_what_it_was_sent(ask, prompt, lost):
    def back(order):
        return ask(prompt.format(order["order_id"]), "What is your order number?")

    order = {"order_id": "ORD-48213", "item": "blender"}
    assert bool(errors(after_looking_up(order, back, passed=order))) == lost


def test_a_conversation_that_the_vendor_keeps_is_no_evidence(ask):
    def back(text):
        return ask(text, "What is your order number?", conversation="conv_1")

    assert after_looking_up("Order ORD-48213", back) == []


def handing(payload, back):
    def front(known):
        return agtrace.handoff("back", payload, instructions="Ship it")

    return lambda known: agent("back", back)(agent("front", front)(known))


@pytest.mark.parametrize(
    "known", [{"gate_code": "5821"}, {"gateCode": 5821}, "Ring twice. The gate code is 5821."]
)
def test_looking_up_a_key_that_the_sender_had_is_an_error(known):
    program = handing({"street": "Alder Lane"}, lambda job: job.payload.get("gate_code"))
    assert errors(found(program, known)) == [(("front", "back"), "gate_code")]


@pytest.mark.parametrize(
    ("known", "back"),
    [
        ({"street": "Alder Lane"}, lambda job: job.payload.get("gate_code")),
        ({"gate_code": ""}, lambda job: job.payload.get("gate_code")),
        (
            {"gate_code": "5821"},
            lambda job: job.payload.get("gate_code") or tool("codes", "5821")(),
        ),
        ([{"id": 7, "gate_code": "5821"}, {"id": 8}], lambda job: job.payload.get("gate_code")),
    ],
    ids=["nobody had it", "it was empty", "it is fetched", "it is another job's"],
)
def test_an_optional_look_up_is_fine(known, back):
    assert found(handing({"id": 8}, back), known) == []


def test_a_tools_own_status_is_not_the_status_that_the_receiver_looks_for():
    def front(_):
        tool("ping", {"status": "healthy"})()
        return agtrace.handoff("back", {"job": "ship"}, instructions="Ship it")

    assert relay("Ship it", front=front, back=lambda job: job.payload.get("status")) == []


@pytest.mark.parametrize("fills_it", [False, True])
def test_an_absent_key_of_the_state_is_an_error_unless_the_reader_goes_on_to_set_it(fills_it):
    def front(state):
        state["hotel"] = tool("search", {"hotel": "Astoria", "room_rate": 140})()["hotel"]

    def back(state):
        if state["hotel"] and state.get("room_rate") is None and fills_it:
            state["room_rate"] = 0

    def program():
        state = agtrace.shared({"hotel": ""})
        agent("front", front)(state)
        agent("back", back)(state)

    assert errors(found(program)) == ([] if fills_it else [(("front", "back"), "room_rate")])


def test_a_look_up_in_a_plain_dict_is_a_warning_unless_it_raises():
    @agtrace.agent
    def lenient(job):
        job.get("gate_code")

    @agtrace.agent
    def strict(job):
        job["gate_code"]

    def program(back):
        job = agent("front", {"street": "Alder Lane"})({"gate_code": "5821"})
        with suppress(KeyError):
            back(job)

    (guess,), (proof,) = found(program, lenient), found(program, strict)
    assert (guess.severity, proof.severity) == ("warning", "error")
    assert "shared()" in guess.message


def test_an_id_of_another_thing_with_the_same_shape_is_not_an_invention():
    assert after_looking_up({"order": "A-1234"}, lambda _: tool("show")(ticket="T-9001")) == []
    assert errors(after_looking_up({"order": "A-1234"}, lambda _: tool("show")(order="B-9001")))


@pytest.mark.parametrize(
    ("asked", "lost"),
    [("Collect ORD-48213 on 3 March.", True), ("I got ORD-48213 on 3 March.", False)],
)
@pytest.mark.parametrize("call", [{"pickup_date": ""}, {"when": "TBD"}, {"day": "2031-01-01"}])
def test_the_only_date_to_come_is_missed_under_any_name(asked, lost, call):
    findings = relay(asked, desk="ORD-48213", van=lambda order: tool("send")(order=order, **call))
    assert errors(findings) == [(("desk", "van"), "3 March")] * lost


def test_a_mail_without_an_addressee_lacks_the_email_address():
    findings = after_looking_up("Write to ines@example.org", lambda _: tool("send_mail")(to=""))
    assert errors(findings) == [(("front", "back"), "ines@example.org")]


def test_the_first_page_has_no_cursor():
    assert after_looking_up({"cursor": "abc123XYZ9"}, lambda _: tool("users")(cursor=None)) == []


@pytest.mark.parametrize(
    ("order", "text"),
    [
        ("Write a shipping email template", "Order {order_id} has left."),
        ("Proofread: What is your order number?", "What is your order number? That reads well."),
        ("Draft a short survey", "1. What is your order number?"),
        ("Write test cases for the API", "Submit order ORD-99999, and expect a 404."),
    ],
)
def test_a_specimen_that_was_ordered_has_slots_questions_and_examples(order, text):
    assert after_looking_up("Order ORD-48213", text, passed=order) == []


@pytest.mark.parametrize(
    "answer",
    [
        "What date did you notice the damage?",
        "How much would you like to donate?",
        "How much is a new one?",
        "We can refund up to $50 for shipping.",
    ],
)
def test_a_bare_amount_or_date_is_not_that_of_another_thing(answer):
    assert after_looking_up({"amount": 249.99, "date": "2031-03-03"}, answer) == []


def severities(findings):
    return [finding.severity for finding in findings]


@pytest.mark.parametrize(
    ("asked", "passed", "severity"),
    [
        ("Find blenders", "Find blenders", "warning"),
        ("Find Acme blenders", "Find blenders", "error"),
        ("Find blenders", "Find blenders of their usual brand", "error"),
    ],
)
def test_none_for_an_optional_parameter_is_a_doubt_unless_the_value_was_due(
    asked, passed, severity
):
    @agtrace.tool
    def search(query, brand=None): ...

    def front(_):
        return tool("profile", {"brand": "Acme"})() and passed

    findings = relay(asked, front=front, back=lambda _: search("blender", None))
    assert severities(findings) == [severity]


@pytest.mark.parametrize(
    ("schema", "severity"),
    [
        ({"properties": {"author": {"type": "string"}}, "required": ["query"]}, "warning"),
        ({"properties": {"author": {"type": ["string", "null"]}}}, "warning"),
        ({"properties": {"author": {"type": "string"}}, "required": ["author"]}, "error"),
        ({"properties": {"author": {"type": "string"}}}, "error"),
    ],
)
def test_a_models_null_is_a_doubt_where_the_schema_allows_it(ask, schema, severity):
    tools = [{"type": "function", "function": {"name": "search", "parameters": schema}}]
    call = Call("search", {"query": "new books", "author": None})
    findings = after_looking_up({"author": "Tana French"}, lambda x: ask(x, call, tools=tools))
    assert severities(findings) == [severity]


@pytest.mark.parametrize(
    ("known", "back", "severity"),
    [
        ({"assignee": "Ana"}, {"title": "Fix the docs", "assignee": None}, "warning"),
        ({"assignee": "Ana"}, {"assignee": None}, "error"),
        ({"premium": 640}, {"insurer": "Norvik", "premium": 580}, "warning"),
        ({"premium": 640}, {"premium": 580}, "error"),
        ({"queue_id": "Q-1001"}, lambda _: tool("enqueue")(queue_id="Q-9000"), "warning"),
        ({"claim_id": "C-1001"}, lambda _: tool("settle")(claim_id="C-9000"), "error"),
    ],
)
def test_a_null_field_another_things_figure_and_a_setting_are_doubts(known, back, severity):
    assert severities(after_looking_up(known, back)) == [severity]


@pytest.mark.parametrize(
    ("jobs", "back"),
    [
        ([{"kind": "sale", "coupon": "SAVE-2031"}, {"kind": "return"}], {"coupon": None}),
        (["Order ORD-48213 is late", "I want a refund"], "What is your order number?"),
    ],
)
def test_one_item_of_a_batch_owes_nothing_to_the_next(jobs, back):
    first, second = agent("first", lambda job: tool("track")(query=job)), agent("second", back)
    assert found(agent("desk", lambda jobs: [first(jobs[0]), second(jobs[1])]), jobs) == []


def test_the_last_turn_of_a_conversation_is_no_job_of_its_own():
    back = agent("back", "What is your order number?")
    turns = ["Order ORD-48213 is late", "I want a refund"]
    assert errors(found(agent("front", lambda turns: back(turns[-1])), turns))


@pytest.mark.parametrize("sent", [{"order_id": "ORD-48213"}, {}])
def test_a_fact_lost_in_a_plain_queue_is_a_warning(sent):
    @agtrace.agent
    async def intake(request, jobs):
        await jobs.put(sent)

    @agtrace.agent
    async def payer(jobs):
        job = await jobs.get()
        tool("refund")(order_id=job.get("order_id", "unknown"))

    async def team(jobs):
        await asyncio.gather(payer(jobs), intake("Refund order ORD-48213", jobs))

    findings = found(lambda: asyncio.run(team(asyncio.Queue())))
    lost = ("warning", ("intake", "payer"), "ORD-48213")
    assert [(f.severity, f.agents, f.subject) for f in findings] == ([] if sent else [lost])


def test_checking_a_value_that_may_have_come_by_a_queue_is_fine():
    jobs = queue.Queue()
    intake = agent("intake", jobs.put)
    payer = agent("payer", lambda _: jobs.get() and "Can you confirm the order number?")
    assert found(lambda: (intake("Refund order ORD-48213"), payer())) == []


@pytest.mark.parametrize(
    ("asked", "passed"),
    [
        ("Anonymise: patient MRN-20417 has asthma.", "Patient [REDACTED] has asthma."),
        ("Charge $49.99 for the plan", {"what": "Charge for the plan", "cents": 4999}),
        ("Run the backup at 2031-03-03 02:00", {"task": "backup", "run_at": 1930269600}),
        ("What changed in Django 5.0.1?", "Django fixed several regressions."),
    ],
)
def test_a_fact_that_is_redacted_recoded_or_part_of_a_name_is_not_lost(asked, passed):
    assert relay(asked, front=passed, back="Done.") == []


@pytest.mark.parametrize("answer", ["We refunded $None.", "We refunded $[amount] today."])
def test_a_bare_slot_means_the_only_value_of_its_type(answer):
    assert errors(after_looking_up({"refund_amount": 84.5}, answer)) == [
        (("front", "back"), "84.5")
    ]


@pytest.mark.parametrize("is_set", [True, False])
def test_a_flag_that_is_set_can_be_lost(is_set):
    program = handing({"dish": "satay"}, lambda job: job.payload.get("nuts"))
    assert errors(found(program, {"nuts": is_set})) == [(("front", "back"), "nuts")] * is_set


def test_like_records_of_two_agents_have_ids_of_their_own():
    first = agent("first", {"ticket_id": "T-1001", "title": "Printer"})
    second = agent("second", {"ticket_id": "T-1002", "title": "Network"})
    assert found(lambda: (first(), second())) == []


ORDER, LINK = {"order_id": "ORD-48213"}, {"url": "https://shop.example/launch"}


@pytest.mark.parametrize(
    ("known", "back"),
    [
        ({"order_id": "7731-2209"}, lambda _: tool("track")(order_id="1234-5678")),
        ("Citation 88-410273", lambda _: tool("appeal")(citation_number="00-000000")),
        ({"email": "mira@nordic.example"}, lambda _: tool("send")(to="customer@example.com")),
        ({"refund_amount": 84.5}, lambda _: tool("issue_refund")(amount=0)),
        ({"balance_due": 1375}, "Your outstanding balance is $1,000."),
        (LINK, "Try it today: [URL]"),
        (LINK, "Follow it [here]()."),
        ({"join_url": "https://zoom.example/j/81723"}, "Join us: [Zoom link]"),
        ({"departure_time": "18:45"}, "It now leaves at XX:XX."),
        ({"exam_date": "2031-05-11"}, "It is held on [Month Day, Year]."),
        (ORDER, "**Order ID:** N/A"),
        (ORDER, "| Order ID | unknown |"),
        (ORDER, "Order ID: \nStatus: refunded"),
        (ORDER, "Your order  has been refunded."),
        (ORDER, lambda _: tool("get")(path="/orders/None")),
        (ORDER, "The order number wasn't passed along."),
        (ORDER, "I don't have access to the order ID."),
        (ORDER, "It would help to have the order number."),
        (ORDER, "What's the order #?"),
        ("Serial SN-99X2210", "No serial was included."),
        ({"appointment_date": "2031-03-04"}, "When is your appointment?"),
    ],
)
def test_a_need_is_an_error_only_where_the_value_was_known(known, back):
    assert severities(after_looking_up(known, back)) == ["error"]
    assert after_looking_up("Nothing found", back) == []


@pytest.mark.parametrize(
    ("known", "answer"),
    [
        ({"name": "Ana Ruiz"}, "Best regards,\n[Your Name]"),
        ({"start_date": "2031-03-01"}, "Interview questions:\n1. What is your start date?"),
        ({"commit": "a41f9c2e"}, "If it fails, run `git revert <commit>`."),
        ({"budget": 2400}, "What is a budget? It is a plan."),
        (ORDER, 'Example request:\n```json\n{"order_id": "ORD-12345"}\n```'),
        (ORDER, "In what order should the steps run?"),
        (ORDER, "Fill in:\nOrder ID: \nPhone: "),
        (ORDER, "| Field | Default |\n| order_id | None |"),
        (LINK, "Call handlers[name]() to dispatch."),
        (LINK, "Write links as [text](url)."),
        (LINK, "Add <link> tags to the head."),
        (LINK, "Usage: fetch <url>"),
        (LINK, "[Unsubscribe](#)"),
    ],
)
def test_a_signature_an_example_or_markup_shows_no_need(known, answer):
    assert after_looking_up(known, answer) == []


@pytest.mark.parametrize(
    ("known", "back"),
    [
        ({"user_id": "U-1001"}, {"reply": "Thanks", "assigned_user_id": None}),
        (LINK, lambda _: tool("notify")(url="https://example.com/hook")),
    ],
)
def test_a_narrower_field_left_null_and_a_sample_link_in_code_are_doubts(known, back):
    assert severities(after_looking_up(known, back)) == ["warning"]
