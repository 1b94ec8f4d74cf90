"""Reads and writes are recorded with the right agent, key, value, version and line."""

import asyncio
import copy
import dataclasses
import heapq
import inspect
import itertools
import json
import operator
import pickle
import pprint
import select
import threading
import time
import types
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import orjson
import pydantic
import pytest

import agtrace
from support.runs import accesses, events_of

pytestmark = pytest.mark.usefixtures("in_process")


@dataclasses.dataclass
class Plan:
    owner: str = ""
    steps: list = dataclasses.field(default_factory=list)


@dataclasses.dataclass(slots=True)
class Slotted:
    owner: str = ""
    steps: list = dataclasses.field(default_factory=list)


class PlanModel(pydantic.BaseModel):
    owner: str = ""
    steps: list = []


def run_as(name, body, *arguments):
    return agtrace.agent(name=name)(body)(*arguments)


def test_a_write_has_its_agent_value_line_and_the_version_it_replaced():
    def write(state):
        state["plan"] = ["a"]
        return inspect.currentframe().f_lineno - 1

    with agtrace.trace() as run:
        state = agtrace.shared({})
        line = run_as("first", write, state)
        run_as("second", write, state)
        run_as("reader", lambda state: state["plan"], state)
    first, second = events_of(run, "write")
    assert (first.agent, first.value, first.replaces) == ("first", ["a"], None)
    assert (second.agent, second.replaces) == ("second", first.seq)
    assert first.location == f"{__file__}:{line}"
    assert events_of(run, "read")[0].version == second.seq


def test_nested_keys_are_spelled_out_and_passing_through_is_not_reading():
    def work(state):
        state["plan"]["title"] = "t"
        state["log"].append("line")
        plan = state["plan"]
        plan["steps"][2]["owner"] = "me"

    with agtrace.trace() as run:
        steps = [{}, {}, {"owner": None}]
        run_as("a", work, agtrace.shared({"plan": {"steps": steps}, "log": []}))
    assert accesses(run) == [
        ("a", "plan.title", "t"),
        ("a", "log", ["line"]),
        ("a", "plan.steps[2].owner", "me"),
    ]
    assert events_of(run, "read") == []


def test_a_computed_key_passes_through_too():
    def work(state, plan):
        state["results"][f"{plan.owner}-{len(plan.steps)}"] = 1
        state["results"][plan.owner.upper()] += 1
        return ([state["results"], "kept"][0], len)

    with agtrace.trace() as run:
        run_as("a", work, agtrace.shared({"results": {"ME": 0}}), Plan("me"))
    assert [key for _, key, _ in accesses(run)] == ["results.me-0", "results.ME"]
    assert [read.key for read in events_of(run, "read")] == ["results.ME", "results"]


@pytest.mark.parametrize("cls", [Plan, Slotted, PlanModel])
def test_an_object_keeps_its_identity_and_type_and_is_watched(cls):
    def work(plan):
        plan.owner = plan.owner + "me"
        plan.steps.append(1)

    plan, other = cls(), cls()
    with agtrace.trace() as run:
        assert agtrace.shared(plan) is plan
        run_as("a", work, plan)
        work(other)
    assert type(plan) is cls
    assert plan == other == copy.deepcopy(plan) == pickle.loads(pickle.dumps(plan))
    assert accesses(run) == [("a", "owner", "me"), ("a", "steps", [1])]
    assert accesses(run, "read") == [("a", "owner", "")]


def test_a_dict_behaves_as_the_dict_it_was():
    original = {"a": {"b": [1]}, "c": 2}
    with agtrace.trace():
        state = agtrace.shared(original)
        state["a"]["d"] = 3
        expected = {"a": {"b": [1], "d": 3}, "c": 2}
        assert isinstance(state, dict)
        assert state == expected == original == {**state} == dict(state)
        assert json.loads(json.dumps(state)) == orjson.loads(orjson.dumps(state)) == expected
        for clone in (copy.deepcopy(state), pickle.loads(pickle.dumps(state)), state.copy()):
            assert (type(clone), type(clone["a"]), clone) == (dict, dict, expected)
        assert repr(state) == repr(expected)
        assert json.dumps(agtrace.shared({})) == "{}"


@pytest.mark.parametrize("value", [[1], {"a": 1}, {1}, Plan()])
def test_a_value_put_in_stays_the_same_object(value):
    with agtrace.trace():
        state = agtrace.shared({"first": value})
        state["later"] = value
        fetched = state["later"]
        assert fetched is value
        assert state["first"] is value
        assert state.get("later") is value


def test_a_nested_dict_is_one_object_however_it_is_looked_up():
    with agtrace.trace():
        state = agtrace.shared({"plans": {"a": {"cost": 1}}})
        best = state["plans"]["a"]
        state["best"] = best
        assert state["best"] is best
        assert state.get("plans") is state["plans"]
        best["cost"] = 2
        assert state["best"]["cost"] == 2


def test_pprint_lays_state_out_as_it_does_a_dict():
    content = {"z": "long " * 20, "a": {"y": "long " * 20, "b": 1}}
    with agtrace.trace():
        assert pprint.pformat([agtrace.shared(copy.deepcopy(content))]) == pprint.pformat([content])


def test_changes_through_an_alias_and_by_c_code_are_recorded():
    notes = []

    def work(state):
        heapq.heappush(state["heap"], 1)

    with agtrace.trace() as run:
        state = agtrace.shared({"heap": [2], "notes": notes})
        run_as("pusher", work, state)
        run_as("noter", lambda: notes.append("n"))
    assert accesses(run) == [("pusher", "heap", [1, 2]), ("noter", "notes", ["n"])]


def test_a_list_can_be_the_state():
    original = [3]
    with agtrace.trace() as run:
        state = agtrace.shared(original, name="queue")
        run_as("a", lambda state: state.append(4), state)
        run_as("b", lambda state: heapq.heappush(state, 1), state)
        assert isinstance(state, list)
        assert json.dumps(state) == "[1, 4, 3]"
    assert original == [1, 4, 3]
    assert accesses(run) == [("a", "queue", [3, 4]), ("b", "queue", [1, 4, 3])]


@pytest.mark.parametrize("make", [lambda: defaultdict(int), Counter])
def test_other_kinds_of_dict_keep_their_ways(make):
    def count(state):
        state["a"] += 1

    with agtrace.trace() as run:
        state = agtrace.shared(make())
        run_as("counter", count, state)
    assert isinstance(state, type(make()))
    assert accesses(run)[-1] == ("counter", "a", 1)


def test_dumping_the_state_is_one_read_of_all_of_it():
    with agtrace.trace() as run:
        state = agtrace.shared({"a": 1, "b": [2]})
        run_as("dumper", json.dumps, state)
        run_as("spreader", lambda state: {**state}, state)
    assert [(read.agent, read.path) for read in events_of(run, "read")] == [
        ("dumper", ()),
        ("spreader", ()),
    ]


def test_misses_and_deletions_are_recorded():
    with agtrace.trace() as run:
        state = agtrace.shared({"a": 1})
        run_as("a", lambda state: (state.get("b"), "c" in state, state.pop("a")), state)
    assert [(read.key, read.missing) for read in events_of(run, "read")] == [
        ("b", True),
        ("c", True),
        ("a", False),
    ]
    assert [(write.key, write.deleted) for write in events_of(run, "write")] == [("a", True)]


def test_asking_a_nested_dict_for_a_key_reads_that_key_alone():
    with agtrace.trace() as run:
        state = agtrace.shared({"results": {"a": 1}, "log": ["b"]})
        run_as(
            "a", lambda s: ["a" in s["results"], "b" not in s["results"], "b" in s["log"]], state
        )
    reads = [(e.key, e.missing) for e in agtrace.load(run.id).events if e.kind == "read"]
    assert reads == [("results.a", False), ("results.b", True), ("log", False)]


def test_a_long_set_is_added_to_and_asked_one_member_at_a_time():
    def visit(state):
        for page in ("new", "new", 7):
            if page not in state["seen"]:
                state["seen"].add(page)
        state["seen"].add(7)

    with agtrace.trace() as run:
        state = agtrace.shared({"seen": set(range(5000))})
        run_as("a", visit, state)
        run_as("b", lambda state: state["seen"].discard(7), state)
    assert accesses(run)[0] == ("a", "seen[5000]", "new")
    assert [(agent, key) for agent, key, _ in accesses(run)[1:]] == [("b", "seen")]
    reads = [(e.key, e.value) for e in agtrace.load(run.id).events if e.kind == "read"]
    assert reads[:3] == [("seen.new", False), ("seen.new", True), ("seen.7", True)]


def test_appending_to_a_long_list_stores_only_the_item():
    with agtrace.trace() as run:
        state = agtrace.shared({"log": list(range(1000))})
        run_as("a", lambda state: state["log"].append("new"), state)
        run_as("b", lambda state: len(state["log"]), state)
    assert accesses(run) == [("a", "log[1000]", "new")]


def test_threads_appending_to_one_list_are_each_credited():
    def work(state, name):
        for _ in range(20):
            state["log"].append(name)

    with agtrace.trace() as run, ThreadPoolExecutor() as pool:
        state = agtrace.shared({"log": []})
        for name in "abc":
            pool.submit(run_as, name, work, state, name)
    writes = events_of(run, "write")
    assert len(writes) == 60
    assert all(write.value[-1] == write.agent for write in writes)


def test_a_thread_that_knows_of_no_run_is_unattributed_not_dropped():
    go, holder = threading.Event(), []
    thread = threading.Thread(target=lambda: (go.wait(), holder[0].update(k=1)))
    thread.start()
    with agtrace.trace() as run:
        holder.append(agtrace.shared({}))
        go.set()
        thread.join()
    assert accesses(run) == [(None, "k", 1)]


def test_a_decorator_alone_credits_changes_to_the_right_task():
    async def work(state, name, pause):
        state[name] = 1
        await asyncio.sleep(pause)
        state["log"].append(name)

    async def main(state):
        calls = [run_as(name, work, state, name, pause) for name, pause in (("a", 0.02), ("b", 0))]
        await asyncio.gather(*calls)

    with agtrace.trace() as run:
        asyncio.run(main({"log": []}))
    assert accesses(run) == [
        ("a", "a", 1),
        ("b", "b", 1),
        ("b", "log", ["b"]),
        ("a", "log", ["b", "a"]),
    ]


def test_a_change_to_part_of_a_callers_argument_is_recorded_once():
    def outer(state):
        run_as("inner", lambda facts: facts.append(1), state["facts"])

    with agtrace.trace() as run:
        run_as("outer", outer, {"facts": []})
    assert accesses(run) == [("inner", "facts", [1])]


def test_a_decorator_alone_tells_threads_apart_by_their_code():
    meet = threading.Barrier(2)

    def left(state):
        state["left"] = 1
        meet.wait()

    def right(state):
        state["right"] = 2
        meet.wait()

    state = {}
    with agtrace.trace() as run, ThreadPoolExecutor() as pool:
        pool.submit(run_as, "left", left, state)
        pool.submit(run_as, "right", right, state)
    assert sorted(accesses(run)) == [("left", "left", 1), ("right", "right", 2)]


def test_a_write_that_breaks_the_declared_model_is_recorded_and_still_happens():
    def work(state):
        state["owner"] = "fine"
        state["steps"] = 3

    with agtrace.trace() as run:
        state = agtrace.shared({}, schema=PlanModel)
        run_as("a", work, state)
    assert state["steps"] == 3
    assert accesses(run, "violation") == [("a", "steps", 3)]


def test_sharing_what_cannot_change_is_refused():
    with pytest.raises(TypeError, match="a str is none"):
        agtrace.shared("text")


def test_replacing_or_clearing_a_list_is_one_write_of_the_whole_list():
    def replace(state, item):
        state["notes"] = [item]

    with agtrace.trace() as run:
        plain, state = {"notes": []}, agtrace.shared({"notes": []})
        for name in "ab":
            run_as(name, replace, plain, name)
        run_as("c", replace, state, "c")
        run_as("d", lambda state: state["notes"].clear(), state)
    assert [key for _, key, _ in accesses(run)] == ["notes"] * 4
    found = {(finding.agents, finding.severity) for finding in agtrace.load(run).findings}
    assert found == {(("a", "b"), "warning"), (("c", "d"), "error")}


class Member:
    def __init__(self, state):
        self.state, self.turns = state, 0


@pytest.mark.parametrize("make", [lambda: {"owner": ""}, Plan, PlanModel])
@pytest.mark.parametrize(
    "hold", [Member, lambda s: {1: Member(s)}, lambda s: [Member(s) for _ in range(300)]]
)
def test_state_inside_an_argument_is_recorded_once(make, hold):
    state = agtrace.shared(make())
    look = agtrace.tool(lambda: None)

    @agtrace.agent
    def work(holder):
        for owner in "abcd":
            look()
            state.update(owner=owner) if isinstance(state, dict) else setattr(state, "owner", owner)

    with agtrace.trace() as run:
        work(hold(state))

    assert [(w.key, w.value) for w in events_of(run, "write")] == [("owner", x) for x in "abcd"]
    assert "<shared state>" in str(events_of(run, "agent")[0].arguments)


def test_a_tool_that_hands_on_state_inside_another_value_replays(project):
    project.run("""
        import agtrace

        @agtrace.tool
        def attach(holder):
            holder["state"] = state
            return {"same": state}

        @agtrace.agent
        def work(holder):
            attach(holder)["same"]["n"] += 1
            holder["state"]["n"] += 1

        with agtrace.trace():
            state = agtrace.shared({"n": 0})
            work({})
            print(state["n"])
    """)
    assert project.assert_replays().split()[0] == "2"


def _rename(holder):
    holder.steps[0]["final"] = holder.steps[0].pop("draft")


@pytest.mark.parametrize("kind", [Plan, Slotted, PlanModel])
@pytest.mark.parametrize(
    "change",
    [
        lambda holder: setattr(holder, "owner", "someone"),
        lambda holder: holder.steps[0].update(draft=True),
        lambda holder: holder.steps[1].append(holder.steps[2].pop(0)),
        lambda holder: holder.steps[2].append(holder.steps[1].pop(0)),
        lambda holder: holder.steps[3][0].add(2),
        _rename,
    ],
)
def test_a_change_to_an_argument_that_has_long_been_quiet_is_seen_in_its_turn(kind, change):
    look = agtrace.tool(lambda: None)

    @agtrace.agent
    def work(holder):
        for turn in range(6):
            look()
            if turn == 4:
                change(holder)

    with agtrace.trace() as run:
        work(kind(steps=[{"draft": 1}, ["a", "b"], ["c", "d"], ({1},)]))

    kinds = [event.kind for event in agtrace.load(run).events if event.kind in ("tool", "write")]
    assert [kind for kind, _ in itertools.groupby(kinds)] == ["tool", "write", "tool"]
    assert kinds.index("write") == 5


def test_what_a_call_drops_from_its_argument_is_finalised_at_once():
    look, ended = agtrace.tool(lambda: None), []

    class Connection:
        def __del__(self):
            ended.append(True)

    @agtrace.agent
    def work(holder):
        for _ in range(5):
            look()
        holder.steps.clear()
        return len(ended)

    with agtrace.trace():
        assert work(Plan(steps=[Connection()])) == 1


class Shouting:
    def __init__(self):
        self.owner = "me"

    def __getattribute__(self, name):
        return (
            super().__getattribute__(name).upper()
            if name == "owner"
            else super().__getattribute__(name)
        )


class Counting:
    def __init__(self):
        vars(self)["owner"] = "me"

    owner = property(lambda self: vars(self)["owner"] * 2)


@pytest.mark.parametrize("kind", [Plan, Slotted, PlanModel])
def test_a_field_of_an_item_is_read_and_written_on_its_own(kind):
    def work(state):
        state["plans"][1].owner = state["plans"][0].owner
        state["plans"][1].steps[0] += 1
        return state["plans"][2].owner, state["plans"][3].owner

    plans = [kind(owner="me"), kind(steps=[1]), Shouting(), Counting()]
    with agtrace.trace() as run:
        assert agtrace.agent(work)(agtrace.shared({"plans": plans})) == ("ME", "meme")
    assert [read.key for read in events_of(run, "read")] == [
        "plans[0].owner", "plans[1].steps[0]", "plans[2]", "plans[3]",
    ]  # fmt: skip
    assert accesses(run) == [("work", "plans[1].owner", "me"), ("work", "plans[1].steps[0]", 2)]


def test_c_code_that_looks_keys_up_gets_the_real_objects():
    def work(state):
        return list(map(state.get, "a")).pop(), operator.getitem(state, "a").rank

    ranked = types.SimpleNamespace(rank=2)
    with agtrace.trace():
        taken, rank = agtrace.agent(work)(agtrace.shared({"a": ranked}))
    assert (taken is ranked, rank) == (True, 2)


def test_a_change_is_not_put_down_to_a_thread_that_was_asleep():
    is_taken, changed = threading.Event(), []

    @agtrace.agent
    def sleeper(state):
        log = state["log"]
        is_taken.set()
        while not changed:
            time.sleep(0.05)
        return len(log)

    @agtrace.agent
    def worker(state):
        is_taken.wait()
        time.sleep(0.02)
        log = state["log"]
        log.append("line")
        changed.append(True)
        select.select([], [], [], 0.15)  # unseen, so the sleeper is the first to look

    with agtrace.trace() as run, ThreadPoolExecutor() as pool:
        state = agtrace.shared({"log": []})
        list(pool.map(lambda act: act(state), (sleeper, worker)))
    assert accesses(run) == [("worker", "log", ["line"])]


def test_to_make_state_before_a_trace_and_print_it_afterwards_is_no_run_of_its_own(project):
    project.write("""
        import agtrace

        early = agtrace.shared({"a": 1})
        with agtrace.trace("only"):
            late = agtrace.shared({"b": 2})
            early["a"] = late["b"]
        print(late["b"], late)
    """)
    project.record("app.py")
    assert [run["name"] for run in project.json("ls")] == ["only"]
