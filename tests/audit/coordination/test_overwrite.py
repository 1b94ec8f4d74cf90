import asyncio
import contextlib
import json
import threading
import time
from dataclasses import dataclass

import pytest

from agtrace import agent, handoff, receive, shared, tool
from support.judged import in_threads, judge, pause, together, verdicts

pytestmark = pytest.mark.usefixtures("in_process")


def setter(name, key, value):
    @agent(name=name)
    def write(state):
        state[key] = value

    return write


def async_setter(name, key, value):
    @agent(name=name)
    async def write(state):
        await pause()
        state[key] = value

    return write


def adder(name):
    @agent(name=name)
    async def add(state):
        notes = state["notes"]
        await pause()
        state["notes"] = [*notes, f"note of {name}"]

    return add


@agent
async def count_slowly(state):
    seen = state["count"]
    await pause()
    state["count"] = seen + 1


def test_a_lost_update_names_both_writers_the_version_read_and_the_lost_item():
    def program():
        state = shared({"notes": ["start"]})
        return together(adder("legal")(state), adder("finance")(state))

    (finding,) = judge(program)
    assert (finding.kind, finding.severity, finding.subject) == ("overwrite", "error", "notes")
    assert finding.agents == ("legal", "finance")
    assert 'Lost: "note of legal"' in finding.message
    assert [(each.role, each.value) for each in finding.witness] == [
        ("read", ["start"]),
        ("lost", ["start", "note of legal"]),
        ("kept", ["start", "note of finance"]),
    ]


def test_a_counter_raced_fifty_times_with_equal_values_is_one_finding():
    def program():
        state = shared({"count": 0})
        return together(*(count_slowly(state) for _ in range(50)))

    (finding,) = judge(program)
    assert (finding.kind, finding.severity, finding.times) == ("overwrite", "error", 49)


def test_a_lost_update_between_threads_is_found_on_a_dataclass():
    @dataclass
    class Trip:
        budget: int

    def program():
        trip, both_have_read = shared(Trip(1500)), threading.Barrier(2)

        @agent
        def book(trip, price):
            budget = trip.budget
            both_have_read.wait()
            trip.budget = budget - price

        in_threads(lambda: book(trip, 620), lambda: book(trip, 450))

    assert verdicts(program) == [("error", "overwrite", "budget")]


@pytest.mark.parametrize("held_throughout", [True, False])
def test_a_lock_protects_only_if_it_is_held_from_the_read_to_the_write(held_throughout):
    async def program():
        state, lock = shared({"count": 0}), asyncio.Lock()

        @agent
        async def worker(state):
            await lock.acquire()
            seen = state["count"]
            if not held_throughout:
                lock.release()
                await pause()
                await lock.acquire()
            await pause()
            state["count"] = seen + 1
            lock.release()

        await together(worker(state), worker(state), worker(state))

    assert verdicts(program) == ([] if held_throughout else [("error", "overwrite", "count")])


def test_threads_that_count_under_one_lock_lose_nothing():
    def program():
        state, lock = shared({"count": 0}), threading.Lock()

        @agent
        def worker(state):
            for _ in range(5):
                with lock:
                    seen = state["count"]
                    time.sleep(0.0005)
                    state["count"] = seen + 1

        in_threads(*[lambda: worker(state)] * 4)

    assert verdicts(program) == []


def test_reading_again_before_the_write_loses_nothing():
    @agent
    async def careful(state, price):
        if state["budget"] >= price:
            await pause()
            state["budget"] -= price

    def program():
        state = shared({"budget": 100})
        return together(careful(state, 10), careful(state, 20))

    assert verdicts(program) == []


def test_a_caller_that_writes_back_what_it_read_undoes_its_callee():
    @agent
    def worker(state):
        state["budget"] -= 30

    @agent
    def boss(state):
        budget = state["budget"]
        worker(state)
        state["budget"] = budget - 5

    assert verdicts(lambda: boss(shared({"budget": 100}))) == [("error", "overwrite", "budget")]


def test_a_caller_that_builds_on_its_callees_result_loses_nothing():
    @agent
    def writer(state):
        state["draft"] = "A first draft"
        return "A first draft"

    @agent
    def boss(state):
        if not state["draft"]:
            state["draft"] = writer(state).upper()

    assert verdicts(lambda: boss(shared({"draft": ""}))) == []


def test_two_tool_calls_of_one_act_can_race():
    @tool
    async def charge(state, price):
        budget = state["budget"]
        await pause()
        state["budget"] = budget - price

    @agent
    async def buyer(state):
        await together(charge(state, 10), charge(state, 20))

    assert verdicts(lambda: buyer(shared({"budget": 100}))) == [("error", "overwrite", "budget")]


def test_writing_back_a_copy_of_the_whole_state_is_a_lost_update():
    @agent
    async def careless(state):
        copy = dict(state)
        await pause(3)
        state.update(copy | {"title": "New"})

    def program():
        state = shared({"title": "", "price": 10})
        return together(careless(state), async_setter("pricer", "price", 12)(state))

    assert verdicts(program) == [("error", "overwrite", "price")]


def test_restoring_an_item_that_another_act_removed_is_a_lost_update():
    @agent
    async def add(state):
        queue = list(state["queue"])
        await pause(2)
        state["queue"] = [*queue, "c"]

    @agent
    async def take(state):
        state["queue"] = state["queue"][1:]

    def program():
        state = shared({"queue": ["a", "b"]})
        return together(add(state), take(state))

    assert verdicts(program) == [("error", "overwrite", "queue")]


def test_emptying_a_list_that_grew_since_it_was_read_loses_the_new_item():
    @agent
    async def flush(state):
        batch = list(state["outbox"])
        await pause(2)
        state["outbox"] = []
        return batch

    @agent
    async def post(state):
        state["outbox"].append("second letter")

    def program():
        state = shared({"outbox": ["first letter"]})
        return together(flush(state), post(state))

    assert verdicts(program) == [("error", "overwrite", "outbox")]


def test_an_act_that_holds_the_list_itself_sees_what_its_workers_append():
    @agent
    async def worker(state, score):
        state["scores"].append(score)

    @agent
    async def boss(state):
        scores = state["scores"]
        await together(worker(state, 700), worker(state, 900), worker(state, 800))
        state["scores"] = sorted(scores)[:2]

    assert verdicts(lambda: boss(shared({"scores": []}))) == []


def test_two_acts_that_fill_one_cache_entry_alike_are_only_a_warning():
    @agent
    async def look_up(state):
        if "rates" not in state:
            await pause()
            state["rates"] = {"EUR": 1.1}

    def program():
        state = shared({})
        return together(look_up(state), look_up(state))

    assert verdicts(program) == [("warning", "overwrite", "rates")]


@pytest.mark.parametrize("watch", [shared, dict])
@pytest.mark.parametrize(
    ("key", "first", "second", "found"),
    [
        ("verdict", "approve", "reject", True),
        ("approved", False, True, True),
        ("verdict", "approve", "approve", False),
        ("status", "searching", "writing", False),
        ("currentAgent", "legal", "finance", False),
        ("notes", ["a"], ["a", "b"], False),
    ],
)
def test_concurrent_blind_writes_clash_only_if_a_value_is_lost(watch, key, first, second, found):
    @agent
    async def legal(state):
        await pause()
        state[key] = first

    @agent
    async def finance(state):
        await pause()
        state[key] = second

    def program():
        state = watch({key: None})
        return together(legal(state), finance(state))

    assert verdicts(program) == [("error", "overwrite", key)] * found


@pytest.mark.parametrize("watch", [shared, dict])
def test_appends_and_different_keys_of_one_dict_do_not_clash(watch):
    @agent
    async def worker(state, name):
        await pause()
        state["results"][name] = f"result of {name}"
        state["log"].append(name)
        state["tags"].add(name)
        state["count"] += 1

    def program():
        state = watch({"results": {}, "log": [], "tags": set(), "count": 0})
        return together(*(worker(state, name) for name in "abc"))

    assert verdicts(program) == []


def test_one_line_that_races_on_many_entries_is_one_finding():
    @agent
    async def pay(state, account):
        balance = state["accounts"][account]
        await pause()
        state["accounts"][account] = balance - 1

    def program():
        state = shared({"accounts": dict.fromkeys("abc", 10)})
        return together(*(pay(state, account) for account in "aabbcc"))

    assert verdicts(program) == [("error", "overwrite", "accounts.a")]


@pytest.mark.parametrize(
    ("first", "second", "severity"),
    [
        (["lawsuit"], ["runway"], "error"),
        ({"legal": "lawsuit"}, {"finance": "runway"}, "error"),
        ("A long report", "", "error"),
        ("A long report", "Another report", "warning"),
        (500, 800, "warning"),
        (["lawsuit"], ["runway", "lawsuit"], None),
        ("A long report.", "A long report. And more.", None),
        (["lawsuit"], ["lawsuit"], None),
        ([], ["runway"], None),
    ],
)
def test_replacing_a_value_that_nobody_read(first, second, severity):
    def program():
        state = shared({"risks": None})
        setter("legal", "risks", first)(state)
        setter("finance", "risks", second)(state)

    assert verdicts(program) == [(severity, "overwrite", "risks")] * bool(severity)


def test_replacing_an_initial_value_ones_own_or_one_that_was_read_is_fine():
    @agent
    def reader(state):
        return len(state["risks"])

    def program():
        state = shared({"risks": ["initial"]})
        setter("legal", "risks", ["first"])(state)
        setter("legal", "risks", ["second"])(state)
        reader(state)
        setter("finance", "risks", ["third"])(state)

    assert verdicts(program) == []


@pytest.mark.parametrize("collects", [True, False])
def test_the_program_uses_a_value_by_its_key_but_not_by_logging_the_state(collects):
    def program():
        state = shared({})
        setter("legal", "risks", ["lawsuit"])(state)
        json.dumps(state["risks"] if collects else state)
        setter("finance", "risks", ["runway"])(state)

    assert verdicts(program) == [("error", "overwrite", "risks")] * (not collects)


@pytest.mark.parametrize("length", [1, 300])
def test_an_appended_item_vanishes_when_the_list_is_cleared_unread(length):
    @agent
    def scout(state):
        state["leads"].append("Corvex")

    @agent
    def janitor(state):
        state["leads"].clear()

    def program():
        state = shared({"leads": list(range(length))})
        scout(state)
        janitor(state)

    assert verdicts(program) == [("error", "overwrite", "leads")]


def test_replacing_a_dict_loses_the_entry_that_another_agent_put_in_it():
    @agent
    def planner(state):
        state["plan"]["owner"] = "Ada"

    def program():
        state = shared({"plan": {"steps": 3}})
        planner(state)
        setter("scheduler", "plan", {"steps": 4})(state)

    (finding,) = judge(program)
    assert (finding.subject, finding.agents) == ("plan", ("planner", "scheduler"))


def test_a_value_that_came_in_a_message_counts_as_read():
    @agent
    def writer(state):
        state["points"] = ["cheap", "light"]
        return handoff("editor", {"points": ["cheap", "light"]})

    @agent
    def editor(state, message):
        state["points"] = receive(message).payload["points"][:1]

    def program():
        state = shared({})
        editor(state, writer(state))

    assert verdicts(program) == []


def test_a_write_after_waiting_for_the_others_flag_is_no_race():
    @agent
    async def first(state):
        state["note"], state["ready"] = "early", True

    @agent
    async def second(state):
        while not state["ready"]:
            await pause()
        state["note"] = "late"

    def program():
        state = shared({"ready": False})
        return together(second(state), first(state))

    assert verdicts(program) == [("warning", "overwrite", "note")]


def test_a_lost_update_on_a_plain_dict_is_a_warning_that_points_to_shared():
    def program():
        state = {"notes": ["start"]}
        return together(adder("legal")(state), adder("finance")(state))

    (finding,) = judge(program)
    assert (finding.kind, finding.severity) == ("overwrite", "warning")
    assert "shared()" in finding.message


def test_a_plain_counter_that_two_acts_set_alike_is_a_warning():
    def program():
        state = {"count": 0}
        return together(count_slowly(state), count_slowly(state))

    assert verdicts(program) == [("warning", "overwrite", "count")]


@pytest.mark.parametrize("revises", [True, False])
def test_items_that_vanish_from_a_plain_dict_are_a_warning_unless_the_code_loads_them(revises):
    @agent
    def reviser(state):
        state["risks"] = [risk.upper() for risk in state["risks"]]

    def program():
        state = {"risks": []}
        setter("legal", "risks", ["lawsuit"])(state)
        (reviser if revises else setter("finance", "risks", ["runway"]))(state)

    assert verdicts(program) == [("warning", "overwrite", "risks")] * (not revises)


@pytest.mark.parametrize("declined", [True, False])
def test_putting_back_what_a_failed_call_had_changed_loses_nothing(declined):
    @agent
    def booker(state):
        state["budget"] -= 300
        if declined:
            raise ValueError

    @agent
    def lead(state):
        saved = state["budget"]
        with contextlib.suppress(ValueError):
            booker(state)
        state["budget"] = saved

    found = verdicts(lambda: lead(shared({"budget": 1000})))
    assert found == [("error", "overwrite", "budget")] * (not declined)


@pytest.mark.parametrize("summed", [True, False])
def test_a_figure_that_each_works_out_anew_from_what_all_add_to_is_only_a_doubt(summed):
    @agent
    async def buyer(state, price):
        state["items"].append(price)
        state["total"] = sum(state["items"]) if summed else price

    async def program():
        state = shared({"items": [], "total": 0})
        await together(buyer(state, 100), buyer(state, 200))

    assert verdicts(program) == [("warning" if summed else "error", "overwrite", "total")]


def test_a_lost_update_inside_a_key_names_the_part_that_was_lost():
    async def register(state, me):
        if "by" not in state:
            await pause(len(me))
            state["by"] = {}
        state["by"][me] = 1

    async def program():
        state = shared({})
        await together(*(agent(name=name)(register)(state, name) for name in ("a", "bbb")))

    (finding,) = judge(program)
    assert finding.message.startswith("bbb read by, a set by.a to 1, and bbb then wrote {} without")
