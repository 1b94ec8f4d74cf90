"""Lists, channels and streams as handoffs."""

import json
from contextlib import suppress

import pytest

import agtrace
from support.judged import in_threads, verdicts

pytestmark = pytest.mark.slow

ORDERS = [{"order": "ORD-1001", "kind": "sale"}, {"order": "ORD-1002", "kind": "sale"}]
TWICE = [("error", "duplicate", "charge")]


@agtrace.tool
def charge(order):
    return "paid"


@agtrace.agent
def cashier(job):
    charge(job["order"])


def send(db, key, *jobs):
    agtrace.agent(name="shop")(lambda: db.rpush(key, *map(json.dumps, jobs)))()


def open_stream(db):
    db.xgroup_create("orders", "tills", mkstream=True)
    agtrace.agent(name="shop")(lambda: [db.xadd("orders", job) for job in ORDERS])()


def entries(db, start=">", group="tills"):
    return [job for _, found in db.xreadgroup(group, "one", {"orders": start}) for _, job in found]


def traced(program):
    with agtrace.trace() as run:
        program()
    return agtrace.load(run)


def deliveries(run):
    return [(e.sender, e.agent, e.payload) for e in run.events if e.kind == "receive"]


TAKING = {
    "lpop": lambda db: [db.lpop("q"), db.lpop("q")],
    "lpop count": lambda db: db.lpop("q", 5),
    "blpop": lambda db: [db.blpop(["other", "q"], 1)[1] for _ in ORDERS],
    "blmpop": lambda db: db.blmpop(1, 1, "q", direction="LEFT", count=2),
    "blmove": lambda db: [db.blmove("q", "busy", 1) for _ in ORDERS],
    "pipeline": lambda db: db.pipeline(transaction=False).lpop("q").lpop("q").execute(),
    "xread": lambda db: db.xread({"orders": 0}),
    "xreadgroup": lambda db: db.xreadgroup("tills", "one", {"orders": ">"}),
}
CLIENTS = [
    {"protocol": 2},
    {"protocol": 3, "decode_responses": True},
    {"protocol": 3, "legacy_responses": False},
    {},
]


@pytest.mark.parametrize("options", CLIENTS, ids=str)
@pytest.mark.parametrize("how", TAKING)
def test_each_way_to_take_a_message_is_a_delivery(server, options, how):
    db = server.client(**options)

    def program():
        open_stream(db) if how.startswith("x") else send(db, "q", *ORDERS)
        agtrace.agent(name="taker")(lambda: len(TAKING[how](db)))()

    run = traced(program)
    assert deliveries(run) == [("shop", "taker", job) for job in ORDERS]
    assert run.findings == []


@pytest.mark.parametrize("options", CLIENTS, ids=str)
def test_a_published_message_reaches_each_subscriber_and_pattern(server, options):
    db = server.client(**options)

    def program():
        exact, wide = db.pubsub(), db.pubsub()
        exact.subscribe("news.eu")
        wide.psubscribe("news.*")
        assert all(each.get_message(timeout=5) for each in (exact, wide))
        agtrace.agent(name="desk")(lambda: db.publish("news.eu", "Rates are up"))()
        agtrace.agent(name="exact")(lambda: next(exact.listen()))()
        agtrace.agent(name="wide")(lambda: wide.get_message(timeout=5))()

    run = traced(program)
    assert deliveries(run) == [("desk", name, "Rates are up") for name in ("exact", "wide")]
    assert run.findings == []


@pytest.mark.parametrize("again", ["pending", "xclaim", "xautoclaim"])
@pytest.mark.parametrize("in_one_act", [False, True])
def test_an_entry_that_is_worked_on_twice_is_a_duplicate(db, again, in_one_act):
    def work():
        handle = (lambda job: charge(job["order"])) if in_one_act else cashier
        for job in entries(db):
            handle(job)
        first, second = (entry for entry, _ in db.xrange("orders"))
        db.xack("orders", "tills", second)
        if again == "pending":
            [job] = entries(db, "0")
        elif again == "xclaim":
            [(_, job)] = db.xclaim("orders", "tills", "two", 0, [first])
        else:
            [(_, job)] = db.xautoclaim("orders", "tills", "two", 0)[1]
        handle(job)

    def program():
        open_stream(db)
        agtrace.agent(work)() if in_one_act else work()

    assert verdicts(program) == TWICE


def test_a_redelivery_that_is_skipped_is_no_duplicate(db):
    def program():
        open_stream(db)
        for start in (">", "0"):
            for job in entries(db, start):
                if db.sadd("handled", job["order"]):
                    cashier(job)

    assert verdicts(program) == []


def test_each_consumer_group_gets_its_own_delivery(db):
    def program():
        open_stream(db)
        db.xgroup_create("orders", "backup", 0)
        for job in entries(db) + entries(db, group="backup"):
            cashier(job)

    assert verdicts(program) == []


@pytest.mark.parametrize("put_back", ["lmove", "copy"])
def test_a_reliable_queue_redelivers_what_was_not_removed(db, put_back):
    def program():
        send(db, "q", ORDERS[0])
        cashier(json.loads(db.lmove("q", "busy")))
        if put_back == "lmove":
            db.lmove("busy", "q")
        else:
            db.rpush("q", *db.lrange("busy", 0, -1))
        cashier(json.loads(db.lmove("q", "busy")))

    assert verdicts(program) == TWICE


@pytest.mark.parametrize(("field", "severity"), [("job_id", "error"), ("note", "warning")])
def test_a_message_that_was_pushed_twice_is_a_duplicate_if_it_has_an_id(db, field, severity):
    def program():
        send(db, "q", *[ORDERS[0] | {field: "J-1"}] * 2)
        while job := db.lpop("q"):
            cashier(json.loads(job))

    assert verdicts(program) == [(severity, "duplicate", "charge")]


def test_equal_messages_from_outside_the_run_are_warned_of(db):
    db.rpush("q", *[json.dumps(ORDERS[0])] * 2)
    found = verdicts(lambda: [cashier(json.loads(job)) for job in db.lpop("q", 2)])
    assert found == [("warning", "duplicate", "charge")]


def test_asking_again_after_the_answer_is_no_duplicate(db):
    def program():
        for _ in range(2):
            send(db, "q", ORDERS[0] | {"job_id": "J-1"})
            cashier(json.loads(db.lpop("q")))

    assert verdicts(program) == []


def test_competing_workers_with_spare_stop_signals_are_clean(db):
    def worker():
        while (job := json.loads(db.blmove("q", "busy", 5))) != "STOP":
            cashier(job)
            db.lrem("busy", 1, json.dumps(job))

    jobs = [{"order": f"ORD-{n}", "kind": "sale"} for n in range(1000, 1030)]
    assert verdicts(in_threads, *[worker] * 3, lambda: send(db, "q", *jobs, *["STOP"] * 5)) == []


def test_a_task_left_in_its_queue_is_a_dead_letter(db):
    def program():
        send(db, "orders", *ORDERS)
        cashier(json.loads(db.lpop("orders")))

    assert verdicts(program) == [("error", "dead-letter", "queue:orders")]


@pytest.mark.parametrize("is_batched", [False, True])
def test_a_task_that_a_later_script_may_have_taken_is_only_warned_of(db, is_batched):
    def program():
        send(db, "orders", *ORDERS[:2])
        cashier(json.loads(db.lpop("orders")))
        client = db.pipeline() if is_batched else db
        client.eval("return redis.call('LPOP', ARGV[1])", 0, "orders")
        if is_batched:
            client.execute()

    assert verdicts(program) == [("warning", "dead-letter", "queue:orders")]


def test_an_entry_that_its_group_never_read_is_a_dead_letter(db):
    def program():
        open_stream(db)
        cashier(db.xreadgroup("tills", "one", {"orders": ">"}, count=1)[0][1][0][1])

    assert verdicts(program) == [("error", "dead-letter", "stream:orders")]


def test_a_task_that_a_worker_outside_the_run_took_is_no_dead_letter(db, server):
    def program():
        send(db, "orders", *ORDERS)
        connection = db.connection_pool.make_connection()  # beneath what is traced
        connection.send_command("RPOP", "orders")
        connection.read_response()
        while job := db.lpop("orders"):
            cashier(json.loads(job))

    assert verdicts(program) == []


@pytest.mark.parametrize(
    ("key", "found"), [("refunds", 1), ("work_queue", 1), ("task_log", 0), ("receipts", 0)]
)
def test_a_list_that_nobody_takes_from_is_a_log_unless_it_is_named_as_a_queue(db, key, found):
    def program():
        send(db, key, ORDERS[0])
        db.lpop("refund")

    assert verdicts(program) == [("warning", "dead-letter", f"queue:{key}")] * found


def test_a_message_published_to_nobody_is_warned_of(db):
    program = agtrace.agent(name="desk")(lambda: db.publish("news", "Rates are up"))
    assert verdicts(program) == [("warning", "dead-letter", "topic:news")]


@pytest.mark.parametrize("bus", ["list", "stream"])
@pytest.mark.parametrize("calls_receive", [False, True])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_handoffs_json_is_one_message_and_one_delivery(db, bus, calls_receive, copies):
    @agtrace.agent
    def shop():
        text = agtrace.handoff("till", ORDERS[0], instructions="Charge it.").model_dump_json()
        for _ in range(copies):
            db.rpush("q", text) if bus == "list" else db.xadd("orders", {"body": text})

    @agtrace.agent
    def till():
        if bus == "list":
            text = db.lpop("q")
        else:
            text = db.xreadgroup("tills", "one", {"orders": ">"}, 1)[0][1][0][1]["body"]
        job = agtrace.receive(text).payload if calls_receive else json.loads(text)["payload"]
        charge(job["order"])

    def program():
        db.xgroup_create("orders", "tills", mkstream=True)
        shop()
        for _ in range(copies):
            till()

    run = traced(program)
    assert [event.to for event in run.events if event.kind == "handoff"] == ["till"]
    assert deliveries(run) == [("shop", "till", ORDERS[0])] * copies
    assert [finding.kind for finding in run.findings] == ["duplicate"] * (copies - 1)


@pytest.mark.parametrize("need", ["blank", "key error", "requires"])
@pytest.mark.parametrize("drops", [False, True])
def test_context_is_followed_through_raw_json(db, need, drops):
    @agtrace.tool
    def refund(order_id):
        return "done"

    @agtrace.agent
    def assessor(ticket):
        return {"approved": True, "problem": ticket["problem"]} | ({} if drops else ticket)

    @agtrace.agent(requires=["order_id"] * (need == "requires"))
    def refunder():
        verdict = json.loads(db.lpop("verdicts"))
        if need != "requires":
            refund(verdict["order_id"] if need == "key error" else verdict.get("order_id"))

    def program():
        ticket = {"order_id": "ORD-48213", "problem": "The kettle arrived broken."}
        db.rpush("verdicts", json.dumps(assessor(ticket)))
        with suppress(KeyError):
            refunder()

    found = [(f.severity, f.kind, f.agents) for f in traced(program).findings]
    assert found == [("error", "dropped-context", ("assessor", "refunder"))] * drops
