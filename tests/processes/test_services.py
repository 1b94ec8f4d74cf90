"""Separate programs join one run by the trace context in a message."""

from textwrap import dedent

import pytest

PLANNER = """
    import sys, agtrace
    @agtrace.agent
    def planner(order):
        return agtrace.handoff("refunder", PAYLOAD, instructions="Refund the order")
    with agtrace.trace("desk", goal="Refund order A-1042"):
        open(sys.argv[1], "w").write(planner("A-1042").model_dump_json())
"""
REFUNDER = """
    import sys, agtrace
    @agtrace.tool
    def refund(order_id):
        return "done"
    @agtrace.agent
    def refunder(text):
        message = agtrace.receive(text)
        return refund(message.payload.get("order_id"))
"""
SKEW = """
    import os, time
    for name in ("time", "monotonic"):
        setattr(time, name, lambda real=getattr(time, name): real() + float(os.environ["SKEW"]))
"""
WAYS_TO_RECEIVE = [
    "refunder(text)",
    "refunder(agtrace.Handoff.model_validate_json(text))",
    "agtrace.trace('refunds')(refunder)(text)",
]


def run_both(project, payload, receive="refunder(text)", skew=0):
    project.write(PLANNER.replace("PAYLOAD", payload), "planner.py")
    project.execute(project.python, "planner.py", "message.json")
    project.env["SKEW"] = str(skew)
    project.run(dedent(SKEW) + dedent(REFUNDER) + f"text = open('message.json').read()\n{receive}")


@pytest.mark.parametrize("receive", WAYS_TO_RECEIVE)
def test_a_message_makes_one_run_of_two_programs(project, receive):
    run_both(project, "{'order_id': order}", receive)
    [run] = project.json("ls")
    assert (run["name"], run["status"]) == ("desk", "ok")
    assert project.findings() == []
    shown = project.events()
    stored = project.json("sql", "SELECT run, seq FROM events")
    assert {(row["run"], row["seq"]) for row in stored} == {(run["id"], e["seq"]) for e in shown}
    outcomes = project.json("sql", "SELECT DISTINCT outcome FROM calls")
    assert outcomes == [{"outcome": "ok"}]
    project.agtrace("verify")
    project.assert_replays()


@pytest.mark.parametrize("skew", [0, -600, 600])
def test_a_drop_between_services_is_found_whatever_their_clocks_say(project, skew):
    run_both(project, "{}", skew=skew)
    [finding] = project.findings()
    assert (finding["kind"], finding["severity"]) == ("dropped-context", "error")
    assert finding["agents"] == ["planner", "refunder"]
    kinds = [event["kind"] for event in project.events()]
    assert kinds.index("handoff") < kinds.index("receive")


def test_a_joined_run_is_exported_and_imported_whole(project):
    run_both(project, "{}")
    project.agtrace("export", "last", "-o", "run.jsonl")
    findings = project.findings()
    assert project.findings("run.jsonl") == findings
    project.env["AGTRACE_DIR"] = "other"
    for _ in range(2):
        assert [run["id"] for run in project.json("import", "run.jsonl")] == [findings[0]["run"]]
    assert project.findings() == findings


def test_a_part_alone_says_that_the_rest_is_elsewhere(project):
    run_both(project, "{'order_id': order}")
    project.env["AGTRACE_DIR"] = "other"
    project.execute(project.python, "app.py")
    checked = project.json("check")
    assert checked["findings"] == []
    assert any("another service" in note["message"] for note in checked["coverage"])
    project.assert_replays()


@pytest.mark.parametrize("receive", ["refunder(text)", "refunder(agtrace.receive(text))"])
def test_a_worker_adds_to_the_run_of_each_message(project, receive):
    project.write(PLANNER.replace("PAYLOAD", "{'order_id': order}"), "planner.py")
    for name in "abc":
        project.execute(project.python, "planner.py", name)
    project.run(dedent(REFUNDER) + f"for name in 'abc':\n text = open(name).read(); {receive}")
    runs = project.json("ls")
    assert [(run["name"], run["status"]) for run in runs] == [("desk", "ok")] * 3
    assert [len(project.events("tool", run["id"])) for run in runs] == [1, 1, 1]
    assert project.findings() == []


def test_two_that_write_to_each_other_at_once_make_one_run(project):
    project.write("""
        import os, sys, time, agtrace
        me, other = sys.argv[1:]
        @agtrace.agent(name=me)
        def debater():
            message = agtrace.handoff(other, 1, instructions="Reply")
            open(f"{me}.new", "w").write(message.model_dump_json())
            os.rename(f"{me}.new", me)
            while not os.path.exists(other):
                time.sleep(0.01)
            agtrace.receive(open(other).read())
        debater()
    """)
    project.execute("sh", "-c", f"{project.python} app.py a b & {project.python} app.py b a; wait")
    assert len(project.json("ls")) == 1
    assert project.findings() == []


def test_a_secret_is_the_same_on_both_sides_of_two_stores(project):
    run_both(project, "{'order_id': '4111 1111 1111 1111'}")
    for name, *command in (("a", "planner.py", "message.json"), ("b", "app.py")):
        project.env["AGTRACE_DIR"] = name
        project.execute(project.python, *command)
        project.agtrace("archive", "fleet")
    events = project.json("show", "last", "--from", "fleet")["events"]
    [sent] = [event["payload"] for event in events if event["kind"] == "handoff"]
    [used] = [event["arguments"] for event in events if event["kind"] == "tool"]
    assert sent == used
    assert sent["order_id"].startswith("[masked:")
