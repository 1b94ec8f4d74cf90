"""A replay serves every effect, runs no tool, and never says "identical" falsely."""

import shutil

import pytest

from support.project import Project

TOOLS = """
import agtrace, os
@agtrace.tool
def fetch(query):
    open("ran", "a").write("x")
    return os.urandom(4).hex()
"""

TEAM = (
    TOOLS
    + """
@agtrace.agent
def worker(state):
    state["found"] = fetch("tides")
    state["twice"] = fetch("moon") + fetch("moon")
with agtrace.trace("team"):
    state = agtrace.shared({})
    worker(state)
print(state)
"""
)


def replays_alike(project, source, **options):
    recorded = project.run(source, **options)
    assert project.assert_replays() == recorded.stdout + recorded.stderr


def test_tools_are_served_in_order_and_nothing_is_stored(project):
    replays_alike(project, TEAM)
    assert (project.path / "ran").read_text() == "xxx"
    assert len(project.json("ls")) == 1
    assert "identical" in project.agtrace("replay", "last").stdout


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"tides"', '"waves"', 'arguments.query:\n  recorded: "tides"\n  now:      "waves"'),
        ('= fetch("tides")', '= fetch("tides") + "!"', "It differs at value"),
        ('state["found"] = fetch("tides")', "pass", "The nearest is event 3"),
        (
            "    worker(state)\n",
            "    worker(state)\n    fetch('moon')\n",
            "once more than recorded",
        ),
        ("    worker(state)\n", "", "The run ended early"),
        ("    worker(state)\n", "    worker(state)\n    1 / 0\n", "ended differently"),
        ("    worker(state)\n", "    worker(state)\n    os._exit(0)\n", "before it finished"),
        ("import agtrace, os", "raise SystemExit", "never began"),
        ('trace("team")', 'trace("team", goal="new")', "began differently"),
    ],
)
def test_a_changed_program_diverges_and_runs_no_tool(project, old, new, expected):
    project.run(TEAM)
    project.write(TEAM.replace(old, new))
    replayed = project.json("replay", "last", status=1)
    assert replayed["identical"] is False
    assert expected in replayed["divergence"]["message"]
    assert (project.path / "ran").read_text() == "xxx"


def test_moving_lines_changes_nothing(project):
    project.run(TEAM)
    project.write("# a comment\n" + TEAM)
    project.assert_replays()


def test_a_program_cannot_swallow_a_divergence(project):
    source = TOOLS + "try:\n    fetch({!r})\nexcept BaseException:\n    print('went on')"
    project.run(source.format("a"))
    project.write(source.format("b"))
    assert "went on" not in project.agtrace("replay", "last", status=1).stdout


def test_clocks_chance_ids_and_input_are_served_however_they_were_imported(project):
    replays_alike(
        project,
        """
        import dataclasses, datetime, random, time, uuid
        from random import choice, random as unit
        from time import time as now
        from uuid import UUID, uuid4
        import agtrace, pydantic

        @dataclasses.dataclass
        class Note:
            at: datetime.datetime = dataclasses.field(default_factory=datetime.datetime.now)
            tick: float = dataclasses.field(default_factory=time.time)

        class Message(pydantic.BaseModel):
            id: UUID = pydantic.Field(default_factory=uuid4)
            at: datetime.datetime = pydantic.Field(default_factory=datetime.datetime.now)

        with agtrace.trace():
            deck = list(range(20))
            random.shuffle(deck)
            print(deck, choice(deck), unit(), random.gauss(), random.Random().random())
            print(now(), time.time_ns(), time.perf_counter(), time.strftime("%s"), uuid.uuid1())
            print(datetime.datetime.now(datetime.UTC), datetime.datetime.today(), uuid4())
            print(Note(), Message(), input("name? "))
        """,
        input="typed\n",
    )


def test_sleeps_take_no_time(project):
    source = """
        import asyncio, sys, time, agtrace
        with agtrace.trace():
            time.sleep({0})
            asyncio.run(asyncio.sleep({0}))
    """
    project.run(source.format(0.01))
    project.write(source.format(3600))
    project.assert_replays()


def test_results_and_exceptions_come_back_with_their_types(project):
    replays_alike(
        project,
        """
        import dataclasses, datetime, decimal, os, agtrace, pydantic
        class Order(pydantic.BaseModel):
            placed: datetime.date
        @dataclasses.dataclass
        class Box:
            sizes: tuple
        class Refused(Exception):
            def __init__(self, *, code):
                super().__init__(f"code {code}")
                self.code = code
        @agtrace.tool
        def fetch():
            return [Order(placed="2020-01-02"), Box((1, {2})), decimal.Decimal("1.10"), b"\\xff",
                    "\\ud800", float("nan"), 2**70, {1: os.urandom(4)}, os.urandom(2_500_000).hex()]
        @agtrace.tool
        def refuse():
            raise Refused(code=os.urandom(1)[0])
        with agtrace.trace():
            *small, large = fetch()
            print(ascii(small), len(large), large[-9:])
            try:
                refuse()
            except Refused as error:
                print(error, error.code)
        """,
    )


def test_a_served_tools_writes_are_made_again(project):
    replays_alike(
        project,
        """
        import dataclasses, os, threading, agtrace
        @dataclasses.dataclass
        class Cart:
            items: list
        outside = agtrace.shared({"calls": 0}, name="outside")
        @agtrace.tool
        def inner():
            return os.urandom(2).hex()
        @agtrace.tool
        def buy(state, cart, plain):
            state["paid"] = inner()
            state["log"].append(inner())
            del state["quote"]
            cart.items.append(state["paid"])
            outside["calls"] += 1
            thread = threading.Thread(target=lambda: state.update(late=inner()))
            thread.start(); thread.join()
            plain["seen"] = [inner()]
            return plain
        with agtrace.trace():
            log, plain, cart = [], {}, Cart([])
            state = agtrace.shared({"log": log, "quote": 1})
            print(buy(state, cart, plain) is plain, state, log, cart, plain, outside)
        """,
    )


def test_generator_tools_are_served_item_by_item(project):
    replays_alike(
        project,
        """
        import asyncio, os, agtrace
        @agtrace.tool
        def pages():
            while True:
                yield os.urandom(2)
        @agtrace.tool
        async def words():
            for _ in range(3):
                await asyncio.sleep(0.001)
                yield os.urandom(2)
        async def main():
            async for word in words():
                agtrace.claim("word", word)
                print(word)
        with agtrace.trace():
            print([page for page, _ in zip(pages(), range(2))])
            asyncio.run(main())
        """,
    )


def test_an_agent_inside_a_tool_runs_again(project):
    source = TOOLS + (
        "@agtrace.agent\ndef expert():\n    print('expert ran')\n    return fetch('q')\n"
        "with agtrace.trace():\n    print(agtrace.tool(name='ask')(lambda: expert())())"
    )
    replays_alike(project, source)


def test_a_result_that_was_not_stored_whole_stops_the_replay_with_its_name(project):
    project.run("""
        import threading, agtrace
        @agtrace.tool
        def connect():
            return threading.Event()
        connect()
    """)
    message = project.json("replay", "last", status=1)["divergence"]["message"]
    assert "Cannot serve connect: it returned a Event object" in message


def test_a_run_that_raised_replays_to_the_same_error(project):
    project.run(TOOLS + "with agtrace.trace():\n    raise KeyError(fetch('a'))", status=1)
    assert "KeyError" in project.assert_replays()


def test_the_hash_seed_and_the_exit_status_are_part_of_a_command(project):
    project.write(TOOLS + "fetch(list(set('abcdefghij')))\nraise SystemExit(3)")
    project.record("app.py", status=3)
    project.assert_replays()
    project.write(TOOLS + "fetch(list(set('abcdefghij')))")
    assert "was 3, and is now 0" in project.agtrace("replay", "last", status=1).stdout


def test_what_code_outside_tools_did_is_listed(project):
    project.run("""
        import subprocess, agtrace
        with agtrace.trace():
            open("report.txt", "w").close()
            subprocess.run(["true"])
    """)
    replayed = project.json("replay", "last", status=0)
    assert (replayed["wrote"], replayed["started"]) == ([f"{project.path}/report.txt"], ["true"])


@pytest.mark.parametrize("guard", ["if __name__ == '__main__':", "if True:"])
def test_one_run_of_many_replays_by_its_function(project, guard):
    project.run(f"""
        import asyncio, dataclasses, os, agtrace
        @dataclasses.dataclass
        class Request:
            number: int
        @agtrace.trace
        async def handle(request, *extra, loud=False):
            print(request, extra, loud)
            return agtrace.tool(lambda: os.urandom(2))()
        {guard}
            for number in range(3):
                asyncio.run(handle(Request(number), "x", loud=True))
    """)
    middle = project.json("ls")[1]["id"]
    assert project.assert_replays(middle) == "Request(number=1) ('x',) True\n"


def test_one_block_of_many_says_why_it_cannot_replay(project):
    project.run("import agtrace\nfor _ in 'ab':\n    with agtrace.trace(): pass")
    assert "shared its process" in project.agtrace("replay", "last", status=2).stderr


def test_an_export_replays_elsewhere_but_never_chooses_the_command(project, tmp_path_factory):
    printed = project.run(TEAM.replace('"tides"', '{"password": "open-s3same"}')).stdout
    elsewhere = Project(tmp_path_factory.mktemp("elsewhere"))
    project.agtrace("export", "last", "-o", elsewhere.path / "run.jsonl")
    shutil.copy(project.path / "app.py", elsewhere.path)
    assert "never chooses" in elsewhere.agtrace("replay", "run.jsonl", status=2).stderr
    replayed = elsewhere.agtrace("replay", "run.jsonl", "--", project.python, "app.py")
    assert replayed.stdout.startswith(printed + "identical")
    assert not (elsewhere.path / "ran").exists()


def test_a_debugger_works_inside_a_replay(project):
    project.run(TEAM)
    project.write(TEAM.replace('    state["twice"]', '    breakpoint()\n    state["twice"]'))
    replayed = project.agtrace("replay", "last", input="p state\np state['found']\nc\n")
    assert "(Pdb) {'found'" in replayed.stdout


def test_a_step_that_cannot_happen_names_who_is_expected_and_who_waits(project):
    source = """
        import threading, time, agtrace
        never = threading.Lock()
        @agtrace.agent
        def early():
            {}
            agtrace.claim("first", 1)
        @agtrace.agent
        def late():
            time.sleep(0.2)
            agtrace.claim("second", 1)
        with agtrace.trace():
            threads = [threading.Thread(target=agent) for agent in (early, late)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
    """
    project.run(source.format("pass"))
    project.write(source.format("threading.Event().wait()"))
    message = project.json("replay", "last", status=1)["divergence"]["message"]
    assert "early does not take it" in message
    assert "late" in message


def test_state_shared_before_the_first_call_of_a_whole_process_replays(project):
    source = TOOLS + "state = agtrace.shared({'a': 1})\nstate['b'] = state['a']\nfetch(state['b'])"
    replays_alike(project, source)


def test_a_coroutine_under_a_plain_decorator_is_followed_to_its_end(project):
    replays_alike(
        project,
        """
        import asyncio, os, agtrace
        def plain(function):
            return lambda *arguments: function(*arguments)
        @agtrace.tool(name="fetch")
        @plain
        async def fetch(state, key):
            await asyncio.sleep(os.urandom(1)[0] / 50000)
            state[key] = os.urandom(2).hex()
            return key
        @agtrace.agent(name="worker")
        @plain
        async def worker(state):
            return await asyncio.gather(fetch(state, "a"), fetch(state, "b"))
        with agtrace.trace():
            state = agtrace.shared({})
            print(asyncio.run(worker(state)), state)
        """,
    )
    assert [write["agent"] for write in project.events("write")] == ["worker"] * 2


def test_touching_what_an_exception_could_not_keep_stops_the_replay(project):
    source = """
        import threading, agtrace
        @agtrace.tool
        def fail():
            error = ValueError("no")
            error.event = threading.Event()
            raise error
        try:
            fail()
        except ValueError as error:
            print(error{})
    """
    replays_alike(project, source.format(""))
    project.write(source.format(".event.is_set()"))
    assert "Cannot serve fail: it raised" in project.agtrace("replay", "last", status=1).stdout


def test_a_tool_that_returns_part_of_the_state_returns_that_very_object(project):
    replays_alike(
        project,
        """
        import agtrace
        @agtrace.tool
        def add(state):
            state["cart"].append(item := {"name": "tea"})
            return item
        @agtrace.tool
        def first(state):
            return state["cart"][0]
        with agtrace.trace():
            state = agtrace.shared({"cart": []})
            add(state)["size"] = 2
            first(state)["price"] = 3
            print(state)
        """,
    )


def test_a_validation_error_and_its_cause_are_served(project):
    replays_alike(
        project,
        """
        import agtrace, pydantic
        class Order(pydantic.BaseModel):
            size: int = pydantic.Field(gt=0)
            name: str
            @pydantic.field_validator("name")
            def known(cls, name):
                raise ValueError("unknown")
        @agtrace.tool
        def parse():
            try:
                Order(size=0, name="x")
            except ValueError as error:
                raise RuntimeError("bad order") from error
        try:
            parse()
        except RuntimeError as error:
            print(error, type(error.__cause__), error.__cause__)
        """,
    )


def test_a_background_thread_stops_where_it_stopped(project):
    replays_alike(
        project,
        """
        import threading, time, agtrace
        def tick():
            while True:
                time.sleep(0.004)
                state["ticks"] += 1
        with agtrace.trace():
            state = agtrace.shared({"ticks": 0})
            threading.Thread(target=tick, daemon=True).start()
            agtrace.tool(name="wait")(lambda: time.sleep(0.05))()
            print(state["ticks"])
        """,
    )


def test_what_a_tool_put_into_state_is_watched_and_keyed_as_it_was(project):
    replays_alike(
        project,
        """
        import dataclasses, agtrace
        @dataclasses.dataclass
        class Item:
            count: int
        @agtrace.tool
        def fill(state):
            state["grid"][1, 2] = Item(1)
            state["grid"][1, 2].count += 1
            state["order"] = {"id": 7}
        with agtrace.trace():
            state = agtrace.shared({"grid": {}})
            fill(state)
            order = state["order"]
            print(order["id"], state)
        """,
    )


def test_the_loops_clock_is_served_and_a_deadline_from_it_holds(project):
    replays_alike(
        project,
        """
        import asyncio, agtrace
        async def main():
            start = asyncio.get_running_loop().time()
            async with asyncio.timeout_at(start + 0.2):
                await asyncio.sleep(0.001)
            print(asyncio.get_running_loop().time() - start)
        with agtrace.trace():
            asyncio.run(main())
        """,
    )


def test_a_spawned_workers_run_says_why_it_cannot_replay(project):
    project.run("""
        import multiprocessing, agtrace
        if __name__ == "__main__":
            worker = multiprocessing.get_context("spawn").Process(target=agtrace.claim, args="a1")
            worker.start(); worker.join()
    """)
    assert "began in a worker" in project.agtrace("replay", "last", status=2).stderr


def test_an_id_that_a_library_makes_up_may_differ_but_must_stay_the_same_id(project):
    project.write("import uuid\ndef new_id(): return str(uuid.uuid4())", "site-packages/ids.py")
    program = """
        import sys, agtrace
        sys.path.append("site-packages")
        from ids import new_id
        @agtrace.agent
        def clerk(first, second):
            return {first: {"see": f"ticket {second}"}, "last": LAST}
        clerk(new_id(), new_id())
    """
    project.run(program.replace("LAST", "first"))
    project.assert_replays()
    for other in ("second", "new_id()", "'6be278d8-9e83-4857-a5fb-17912993ff78'"):
        project.write(program.replace("LAST", other))
        assert project.json("replay", "last")["divergence"]["path"] == "result.last"


@pytest.mark.parametrize(("folder", "identical"), [("site-packages", True), ("own", False)])
def test_only_a_librarys_model_may_differ_in_which_defaults_were_given(project, folder, identical):
    project.write("import pydantic\nclass Note(pydantic.BaseModel): n: int = 0", f"{folder}/n.py")
    program = f"""
        import sys, agtrace
        sys.path.append("{folder}")
        from n import Note
        agtrace.agent(name="clerk")(lambda: Note(GIVEN))()
    """
    project.run(program.replace("GIVEN", ""))
    project.write(program.replace("GIVEN", "n=0"))
    assert project.json("replay", "last")["identical"] is identical
    project.write(program.replace("GIVEN", "n=1"))
    assert not project.json("replay", "last")["identical"]


def test_a_time_that_a_library_reads_may_differ_but_only_as_the_time_of_the_replay(project):
    project.write(
        """
        import datetime, json, time
        def stamped(text, ago=0):
            at = datetime.datetime.now() - datetime.timedelta(ago)
            return json.dumps([text, at.isoformat()]), time.time()
        """,
        "site-packages/stamps.py",
    )
    program = """
        import sys, agtrace
        sys.path.append("site-packages")
        from stamps import stamped
        agtrace.agent(name="clerk")(lambda: stamped(ARGUMENTS))()
    """
    project.run(program.replace("ARGUMENTS", "'paid'"))
    project.assert_replays()
    for other in ("'due'", "'paid', ago=1"):
        project.write(program.replace("ARGUMENTS", other))
        assert project.json("replay", "last")["divergence"]["path"] == "result[0]"


def test_a_temporary_folder_may_have_another_name_but_not_be_another_folder(project):
    program = """
        import os, tempfile, agtrace
        @agtrace.tool
        def locate(folder):
            return os.path.join(folder, "notes.txt")
        @agtrace.agent
        def coder(folder):
            with open(locate(folder), "w") as notes:
                notes.write("done")
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            coder(first), coder(second), coder(LAST)
            print(os.listdir(first))
    """
    printed = project.run(program.replace("LAST", "first")).stdout
    assert project.assert_replays() == printed
    project.write(program.replace("LAST", "second"))
    assert not project.json("replay", "last")["identical"]
