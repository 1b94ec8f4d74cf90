"""Forks, and the diff that shows what they changed."""

import json

import pytest

from support.model import mock_model

CHAIN = """
import os, agtrace
@agtrace.tool
def ask(question):
    open("asked", "a").write(question + " ")
    return os.urandom(2).hex()
@agtrace.agent
def team(state):
    state["first"] = ask("one")
    state["second"] = ask("two")
    state["third"] = ask("three")
with agtrace.trace():
    team(agtrace.shared({}))
"""


@pytest.fixture
def recorded(project):
    project.run(CHAIN)
    (project.path / "asked").write_text("")
    return project.json("ls")[0]["id"], [event["seq"] for event in project.events("tool")]


def asked(project):
    return (project.path / "asked").read_text().split()


def values(project, run):
    return [write["value"] for write in project.events("write", run)]


def test_set_replaces_one_result_and_serves_the_rest(project, recorded):
    parent, calls = recorded
    fork = project.json("replay", parent, "--set", f'{calls[1]}="edited"')["run"]
    first, _, third = values(project, parent)
    assert values(project, fork) == [first, "edited", third]
    assert asked(project) == []
    assert (
        project.json("ls")[0] | {"id": fork, "parent": parent, "status": "ok"}
        == project.json("ls")[0]
    )
    project.assert_replays(fork)
    difference = project.json("diff", parent, fork, status=1)["differences"][0]
    assert (difference["subject"], difference["after"]) == ("ask", "edited")


def test_live_from_pays_only_from_there(project, recorded):
    parent, calls = recorded
    fork = project.json("replay", parent, "--live-from", calls[1])["run"]
    assert asked(project) == ["two", "three"]
    assert values(project, fork)[0] == values(project, parent)[0]
    project.assert_replays(fork)


def test_live_begins_at_the_first_divergence(project, recorded):
    parent, _ = recorded
    project.write(CHAIN.replace('"three"', '"four"'))
    assert "run" not in project.json("replay", parent, status=1)
    assert asked(project) == []
    fork = project.json("replay", parent, "--live")["run"]
    assert asked(project) == ["four"]
    project.assert_replays(fork)


def test_a_call_that_an_edit_leads_to_does_not_go_live_unasked(project):
    project.run(CHAIN.replace('ask("two")', 'ask(state["first"])'))
    (project.path / "asked").write_text("")
    replayed = project.json("replay", "last", "--set", f'{project.events("tool")[0]["seq"]}="new"')
    assert '"new"' in replayed["divergence"]["message"]
    assert asked(project) == []


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--set=1=2", "needs a tool or a model"),
        ("--set=3=oops", "SEQ=JSON"),
        ("--live-from=99", "no event 99"),
    ],
)
def test_a_wrong_fork_is_refused(project, recorded, option, expected):
    assert expected in project.agtrace("replay", "last", option, status=2).stderr


@pytest.mark.slow
def test_a_models_reply_can_be_set_with_no_key_and_no_server(project):
    project.write("""
        import openai
        client, messages = openai.OpenAI(), [{"role": "user", "content": "4111 1111 1111 1111"}]
        reply = client.chat.completions.create(model="m", messages=messages)
        print(reply.choices[0].message.content)
        for chunk in client.chat.completions.create(model="m", messages=messages, stream=True):
            print(chunk.choices[0].delta.content or "", end="")
    """)
    with mock_model() as url:
        project.use_model(url)
        project.env["OPENAI_API_KEY"] = "x"
        project.record("app.py")
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE"):
        del project.env[name]
    assert project.assert_replays().count("You said: 4111 1111 1111 1111") == 2
    edits = [f"--set={call['seq']}={json.dumps('edited')}" for call in project.events("model")]
    assert project.agtrace("replay", "last", *edits, status=1).stdout.startswith("edited\nedited")
    assert project.assert_replays() == "edited\nedited"


def test_diff_ignores_ids_times_and_the_order_of_independent_work(project):
    source = """
        import asyncio, datetime, time, uuid, agtrace
        @agtrace.agent
        async def worker(state, name, pause):
            await asyncio.sleep(PAUSES[name])
            state[name] = {{"id": uuid.uuid4().hex[:8], "at": time.time(), "due": "{due}",
                           "note": f"{{uuid.uuid4()}} at {{datetime.datetime.now()}}"}}
            agtrace.handoff("user", name)
        PAUSES = dict(zip("{order}", (0, 0.02)))
        @agtrace.trace
        async def main():
            state = agtrace.shared({{}})
            await asyncio.gather(worker(state, "a", 0), worker(state, "b", 0))
        asyncio.run(main())
    """
    for order, due in (
        ("ab", "2020-01-01 10:00"),
        ("ba", "2020-01-01 10:00"),
        ("ab", "2020-01-01 11:00"),
    ):
        project.run(source.format(order=order, due=due))
    later, swapped, first = (run["id"] for run in project.json("ls"))
    assert project.json("diff", first, swapped, status=0) == {"identical": True, "differences": []}
    difference = project.json("diff", first, later, status=1)["differences"][0]
    assert (difference["aspect"], difference["subject"], difference["path"]) == (
        "state",
        "a",
        "value.due",
    )


def test_diff_lists_an_extra_act_and_the_finding_that_it_brings(project):
    source = """
        import agtrace
        with agtrace.trace():
            for name in {}:
                agtrace.agent(name=name)(lambda: agtrace.claim("size", len(name)))()
    """
    project.run(source.format(["one"]))
    project.run(source.format(["one", "three"]))
    second, first = (run["id"] for run in project.json("ls"))
    shown = project.agtrace("diff", first, second, status=1).stdout
    assert "First difference\n  -/#4 three: only in the second run" in shown
    assert "finding gained: unresolved-conflict" in shown


def test_diff_ignores_process_ids_stamps_and_what_a_tool_drew_but_not_an_agents_dice(project):
    program = """
        import os, random, time, agtrace
        @agtrace.tool
        def enqueue():
            time.sleep(random.random() / 1000)
            return f"{time.time_ns() // 10**6}-0"
        @agtrace.agent
        def clerk():
            return enqueue(), f"host-{os.getpid()}", str(time.time()), DICE
        clerk()
    """
    for dice in ("0", "0", "random.random() * 0", "random.random() * 0"):
        project.run(program.replace("DICE", dice))
    runs = [run["id"] for run in project.json("ls")]
    assert project.json("diff", *runs[2:])["differences"] == []
    assert not project.json("diff", *runs[:2])["identical"]


def test_diff_ignores_ids_and_times_all_through_a_text_that_grows(project):
    program = """
        import datetime, uuid, agtrace
        @agtrace.agent
        def scribe(state, turn):
            state["log"] += f"{datetime.datetime.now()} {uuid.uuid4()}, turn {turn}. " * 20
        state = agtrace.shared({"log": ""})
        for turn in (*range(15), LAST):
            scribe(state, turn)
    """
    for last in ("15", "15", "16"):
        project.run(program.replace("LAST", last))
    other, second, first = (run["id"] for run in project.json("ls"))
    assert project.json("diff", first, second)["identical"]
    write = next(
        d for d in project.json("diff", first, other)["differences"] if d["path"] == "value"
    )
    assert "turn 15" in write["message"]
    assert "turn 16" in write["message"]
