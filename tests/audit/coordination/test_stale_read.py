import asyncio
import json
import threading
import time

import pytest

from agtrace import agent, handoff, receive, shared, tool
from support.judged import in_threads, judge, pause, together, verdicts

pytestmark = pytest.mark.usefixtures("in_process")

STALE_RATE = [("error", "stale-read", "rate")]


@tool
def charge(amount):
    return "paid"


@agent
async def treasury(state, turns=1):
    await pause(turns)
    state["rate"] = 1.18


@agent
async def billing(state, turns=3):
    rate = state["rate"]
    await pause(turns)
    state["invoice"] = 2000 * rate


def test_acting_on_a_value_that_changed_meanwhile_shows_the_read_the_change_and_the_use():
    def program():
        state = shared({"rate": 1.05})
        return together(billing(state), treasury(state))

    (finding,) = judge(program)
    assert (finding.kind, finding.severity, finding.subject) == ("stale-read", "error", "rate")
    assert finding.agents == ("billing", "treasury")
    assert [(each.role, each.value) for each in finding.witness] == [
        ("used", 1.05),
        ("current", 1.18),
        ("acted", 2100),
    ]


def test_a_sibling_that_changes_the_key_after_the_reader_has_ended_still_decides_what_it_saw():
    def program():
        state = shared({"rate": 1.05})
        return together(billing(state, 0), treasury(state, 5))

    assert verdicts(program) == STALE_RATE


def test_threads_that_were_started_together_are_siblings():
    def program():
        state, done = shared({}), []

        @agent
        def writer(state):
            done.append(state.get("facts"))

        @agent
        def researcher(state):
            while not done:
                time.sleep(0.001)
            state["facts"] = ["founded in 1999"]

        in_threads(lambda: writer(state), lambda: researcher(state))

    assert verdicts(program) == [("error", "stale-read", "facts")]


def test_a_later_change_by_an_act_that_is_no_sibling_is_fine():
    async def program():
        state = shared({"rate": 1.05})
        background = asyncio.create_task(billing(state, 0))
        await treasury(state, 5)
        await background
        await billing(state)
        state["rate"] = 1.0
        await treasury(state)

    assert verdicts(program) == []


def test_reading_again_is_fine():
    @agent
    async def careful(state):
        if state["rate"]:
            await pause(3)
            charge(2000 * state["rate"])

    def program():
        state = shared({"rate": 1.05})
        return together(careful(state), treasury(state))

    assert verdicts(program) == []


def test_reading_again_after_the_old_value_was_used_comes_too_late():
    @agent
    async def hasty(state):
        rate = state["rate"]
        await pause(3)
        charge(rate)
        return state["rate"]

    def program():
        state = shared({"rate": 1.05})
        return together(hasty(state), treasury(state))

    assert verdicts(program) == STALE_RATE


@pytest.mark.parametrize("watch", [shared, dict])
def test_polling_is_fine(watch):
    @agent
    async def waiter(state):
        while state["rate"] is None:
            charge(0)
            await pause()
        return state["rate"]

    @agent
    async def dashboard(state):
        for _ in range(3):
            charge(bool(state["rate"]))
            await pause()

    def program():
        state = watch({"rate": None})
        watchers = (waiter, dashboard) if watch is shared else (waiter,)
        return together(*(watcher(state) for watcher in watchers), treasury(state, 5))

    assert verdicts(program) == []


def test_an_agent_that_is_called_until_the_value_is_there_is_polling():
    @agent
    def attempt(state):
        return state["rate"]

    async def keep_trying(state):
        while attempt(state) is None:
            await pause()

    def program():
        state = shared({"rate": None})
        return together(keep_trying(state), treasury(state, 3))

    assert verdicts(program) == []


def test_a_reader_that_waits_for_a_signal_first_is_fine():
    def program():
        state, ready = shared({"rate": 1.05}), threading.Event()

        @agent
        def reader(state):
            ready.wait()
            charge(state["rate"])

        @agent
        def writer(state):
            state["rate"] = 1.18
            ready.set()

        in_threads(lambda: reader(state), lambda: writer(state))

    assert verdicts(program) == []


@pytest.mark.parametrize("facts", [[], ["founded in 1999"]])
def test_a_list_that_only_grew_is_stale_only_if_it_was_read_empty(facts):
    @agent
    async def writer(state):
        known = list(state["facts"])
        await pause(3)
        state["draft"] = " ".join(known)

    @agent
    async def researcher(state):
        state["facts"].append("500 employees")

    def program():
        state = shared({"facts": list(facts)})
        return together(writer(state), researcher(state))

    assert verdicts(program) == [("error", "stale-read", "facts")] * (not facts)


def test_an_act_that_holds_the_list_itself_sees_it_fill():
    @agent
    async def writer(state):
        facts = state["facts"]
        while not facts:
            await pause()
        state["draft"] = " ".join(facts)

    @agent
    async def researcher(state):
        state["facts"].append("500 employees")

    def program():
        state = shared({"facts": []})
        return together(writer(state), researcher(state))

    assert verdicts(program) == []


def test_a_progress_marker_or_an_equal_value_is_never_stale():
    @agent
    async def reader(state):
        seen = state["status"], state["currency"]
        await pause(3)
        return seen

    @agent
    async def writer(state):
        state["status"], state["currency"] = "running", "EUR"

    def program():
        state = shared({"status": "new", "currency": "EUR"})
        return together(reader(state), writer(state))

    assert verdicts(program) == []


def test_a_read_of_the_whole_state_is_only_a_warning():
    @agent
    async def reporter(state):
        text = json.dumps(state)
        await pause(3)
        return text

    def program():
        state = shared({"rate": 1.05})
        return together(reporter(state), treasury(state))

    assert verdicts(program) == [("warning", "stale-read", "rate")]


def test_siblings_that_answer_each_others_last_round_are_one_warning():
    def debater(name, rival):
        @agent(name=name)
        async def argue(state, turn):
            heard = state[rival]
            await pause()
            state[name] = f"{name} {turn} answers {len(heard)}"

        return argue

    async def program():
        state = shared({"pro": "", "con": ""})
        for turn in range(3):
            await together(debater("pro", "con")(state, turn), debater("con", "pro")(state, turn))

    assert [(each.severity, each.kind) for each in judge(program)] == [("warning", "stale-read")]


def test_a_stale_read_of_a_plain_dict_is_a_warning_that_points_to_shared():
    def program():
        state = {"rate": 1.05}
        return together(billing(state), treasury(state))

    (finding,) = judge(program)
    assert (finding.kind, finding.severity, finding.subject) == ("stale-read", "warning", "rate")
    assert "shared()" in finding.message


@agent
def quoter(state):
    return handoff("cashier", {"price": state["price"]})


@agent
def repricer(state):
    state["price"] -= 15


@pytest.mark.parametrize("case", ["stale", "reads again", "changed later"])
def test_a_copy_in_a_message_is_stale_if_the_key_changed_before_it_was_used(case):
    @agent
    def cashier(state, message):
        charge(state["price"] if case == "reads again" else message.payload["price"])

    def program():
        state = shared({"price": 79})
        message = quoter(state)
        steps = [lambda: repricer(state), lambda: cashier(state, message)]
        for step in reversed(steps) if case == "changed later" else steps:
            step()

    found = [(each.severity, each.kind, each.agents) for each in judge(program)]
    assert found == [("error", "stale-read", ("cashier", "repricer"))] * (case == "stale")


def test_a_dispatcher_that_notes_each_task_as_it_sends_it_makes_no_stale_copy():
    @agent
    def dispatcher(state):
        for task in ("translate the title", "translate the body"):
            state["task"] = task
            yield handoff("worker", {"task": task})

    @agent
    def worker(message):
        charge(receive(message).payload["task"])

    def program():
        for message in list(dispatcher(shared({}))):
            worker(message)

    assert verdicts(program) == []


@pytest.mark.parametrize("built_first", [True, False])
def test_a_prompt_that_was_built_before_a_callee_changed_its_key_is_a_warning(built_first):
    @agent
    def narrower(state):
        state["topic"] = state["topic"].replace("large", "small")

    @agent
    def boss(state):
        early = f"Write about {state['topic']}."
        narrower(state)
        charge(early if built_first else f"Write about {state['topic']}.")

    found = verdicts(lambda: boss(shared({"topic": "large batteries"})))
    assert found == [("warning", "stale-read", "topic")] * built_first


@pytest.mark.parametrize("reads_again", [False, True])
def test_a_change_that_signals_put_between_a_read_and_its_use_is_a_doubt(reads_again):
    def team():
        state = shared({"rate": 1.05})
        was_read, was_changed = threading.Event(), threading.Event()

        @agent
        def biller():
            rate = state["rate"]
            was_read.set()
            was_changed.wait()
            charge(state["rate"] if reads_again else rate)

        @agent
        def treasurer():
            was_read.wait()
            state["rate"] = 1.18
            was_changed.set()

        in_threads(biller, treasurer)

    assert verdicts(team) == ([] if reads_again else [("warning", "stale-read", "rate")])


@pytest.mark.parametrize("pays", [True, False])
def test_a_flag_that_each_call_tests_is_polled_unless_a_tool_runs_on_its_old_value(pays):
    @agent
    async def worker(state, number):
        if state["open"]:
            await pause(4)
            return charge(number) if pays else number
        return None

    @agent
    async def watchdog(state):
        await pause(6)
        state["open"] = False

    async def jobs(state):
        for number in range(4):
            await worker(state, number)

    async def program():
        state = shared({"open": True})
        await together(jobs(state), watchdog(state))

    assert verdicts(program) == [("error", "stale-read", "open")] * pays


def test_a_key_that_an_act_has_another_update_for_it_is_as_if_it_did_so_itself():
    @agent
    def accountant(state, cost):
        state["spent"] += cost

    async def work(state, turns):
        if state["spent"] < 5000:
            await pause(turns)
            accountant(state, 120)

    async def program():
        state = shared({"spent": 0})
        await together(*(agent(name=f"worker{n}")(work)(state, n) for n in (1, 2)))

    assert verdicts(program) == []


@pytest.mark.parametrize("heeds", [True, False])
def test_an_act_that_checks_a_version_is_at_fault_only_if_it_still_uses_the_old_value(heeds):
    @agent
    async def trader(state):
        version, rate = state["version"], state["rate"]
        await pause(3)
        return "abandoned" if state["version"] != version and heeds else charge(rate)

    @agent
    async def feed(state):
        state["rate"] = 1.18
        state["version"] += 1

    async def program():
        state = shared({"version": 0, "rate": 1.05})
        await together(trader(state), feed(state))

    assert verdicts(program) == STALE_RATE * (not heeds)


@pytest.mark.parametrize("again", [True, False])
def test_a_short_new_value_shows_that_a_plain_argument_was_read_again(again):
    @agent
    async def reader(state):
        first = state["size"]
        await pause(3)
        return str(state["size"] if again else first)

    @agent
    async def writer(state):
        state["size"] = 7

    async def program():
        state = {"size": 1}
        await together(reader(state), writer(state))

    assert verdicts(program) == [("warning", "stale-read", "size")] * (not again)
