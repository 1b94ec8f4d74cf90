"""Google ADK, on programs/adk_teams.py."""

import pytest

from agtrace.events import Decide, Discard, Model, Read, State, Tool, Write
from support.model import mock_model
from support.needs import need_module
from support.paraphrasing_model import Call
from support.scenarios import Scenarios

pytestmark = pytest.mark.slow

PALLET = r"PL-\d+"


def using(tool, answer, **arguments):
    return lambda p: answer if tool in p.results else Call(tool, arguments)


def loader(p):
    if not (pallet := p.find(PALLET)):
        return "Please tell me the pallet number."
    return using("release_pallet", f"Pallet {pallet} is on its way.", pallet=pallet)(p)


def asking(tool):
    return lambda p: using(tool, "It is heavy.", request=f"Weigh {p.find(PALLET)}.")(p)


ROLES = {
    "the left usher": using("seat", "The left side is ready.", guest="Al"),
    "the right usher": using("seat", "The right side is ready.", guest="Bo"),
    "the host": "Welcome, everyone.",
    "the lookout": "Clouds in the west.",
    "the forecaster": "Gales by noon.",
    "the crier": "All is calm.",
    "the gatekeeper": "The customer needs a pallet released.",
    "the switchboard": Call("transfer_to_agent", {"agent_name": "loader"}),
    "the loader": loader,
    "the foreman": asking("weigher"),
    "the yard manager": asking("ask_weigher"),
    "the hasty boss": using("weigher", "It is heavy.", request="Weigh the pallet."),
    "the weigher": lambda p: using("weigh", "Heavy.", pallet=p.find(PALLET, "unknown"))(p),
    "the poet": lambda p: "The tide rhymes with pride." if "rhyme" in p.system else "Water moves.",
    "the critic": lambda p: Call("approve", {}) if "pride" in p.system else "Make it rhyme.",
    "the meter reader": using("measure", "It is mild."),
    "the surveyor": "The mast needs a splice.",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need_module("google.adk")
    return Scenarios(tmp_path_factory.mktemp("adk"), "adk_teams.py", ROLES)


def writes(run):
    return [(write.agent, write.key, write.value) for write in run.of(Write)]


def test_tracing_changes_nothing_that_the_program_prints(runs):
    runs.assert_unchanged()


def test_every_scenario_replays_without_its_model_or_tools(runs):
    runs.assert_replays()


def test_parallel_tools_that_replace_one_list_lose_an_update(runs):
    run = runs["lost_update"]
    assert run.verdict == [("overwrite", "error", {"left_usher", "right_usher"})]
    assert 'state["seated"] = ' in runs.line_at(run.findings[0].location)


@pytest.mark.parametrize("scenario", ["parallel_appends", "safe_count"])
def test_a_write_counts_once_although_an_event_commits_it_again(runs, scenario):
    run = runs[scenario]
    assert sorted(agent for agent, _, _ in writes(run)) == ["left_usher", "right_usher"]
    assert run.verdict == []


def test_parallel_agents_are_concurrent_and_the_next_follows_both(runs):
    run = runs["parallel_appends"]
    left, right, host = map(run.act, ("left_usher", "right_usher", "host"))
    assert left.step == right.step != host.step
    assert run.concurrent(left, right)
    assert run.follows(left, host)
    assert run.follows(right, host)
    assert sorted(run.handoffs) == [("left_usher", "edge", "host"), ("right_usher", "edge", "host")]


def test_a_template_reads_the_version_that_was_last_written(runs):
    run = runs["parallel_appends"]
    (read,) = run.of(Read)
    assert (read.agent, read.version) == ("host", run.of(Write)[-1].seq)
    assert "LlmAgent(" in runs.line_at(read.location)


def test_an_optional_placeholder_races_with_a_later_agent_of_another_branch(runs):
    run = runs["late_branch"]
    assert run.concurrent(run.act("crier"), run.act("forecaster"))
    assert run.verdict == [("stale-read", "error", {"crier", "forecaster"})]


def test_an_agent_without_the_history_loses_the_request(runs):
    run = runs["trimmed_history"]
    assert "PL-7730" not in str(run.act("loader").arguments)
    assert run.verdict == [("dropped-context", "error", {"gatekeeper", "loader"})]


def test_a_streamed_agent_is_given_the_whole_history_and_answers_once(runs):
    run = runs["streamed_history"]
    loader = run.act("loader")
    assert [message.get("name") for message in loader.arguments["input"]] == [None, "gatekeeper"]
    assert loader.result == "Pallet PL-7730 is on its way."
    assert [model.agent for model in run.of(Model)] == ["gatekeeper", "loader", "loader"]
    assert run.verdict == []


@pytest.mark.parametrize("scenario", ["transfer", "transfer_in_a_sequence"])
def test_a_transfer_ends_the_sender_and_is_no_tool(runs, scenario):
    run = runs[scenario]
    assert run.handoffs[0] == ("switchboard", "transfer", "loader")
    assert run.follows(run.act("switchboard"), run.act("loader"))
    assert run.act("loader").parent is None
    assert run.tools == [("loader", "release_pallet")]
    assert run.verdict == []


def test_a_sequence_goes_on_from_the_agent_that_was_transferred_to(runs):
    assert runs["transfer_in_a_sequence"].handoffs[1:] == [("loader", "edge", "host")]


def test_an_agent_is_located_at_its_definition_although_a_copy_runs(runs):
    assert "LlmAgent(" in runs.line_at(runs["transfer"].act("switchboard").location)


@pytest.mark.parametrize("scenario", ["agent_as_tool", "agent_as_single_turn_tool"])
def test_an_agent_used_as_a_tool_is_a_call_on_the_same_state(runs, scenario):
    run = runs[scenario]
    assert run.handoffs == [("foreman", "call", "weigher")]
    assert [(write.agent, write.state) for write in run.of(Write)] == [("weigher", "state")]
    assert run.verdict == []


def test_an_agent_used_as_a_tool_can_be_told_too_little(runs):
    verdict = runs["hasty_agent_as_tool"].verdict
    assert verdict == [("dropped-context", "error", {"hasty_boss", "weigher"})]


def test_a_runner_inside_a_tool_has_a_state_of_its_own(runs):
    run = runs["runner_inside_a_tool"]
    assert run.act("weigher").within == run.of(Tool)[0].seq
    assert [write.state for write in run.of(Write)] == ["state#2"]


def test_a_loop_runs_until_a_tool_escalates(runs):
    run = runs["review_loop"]
    assert run.speakers == ["poet", "critic"] * 2
    assert writes(run)[-1] == ("critic", "approved", True)
    assert run.verdict == []


def test_a_direct_write_to_the_session_is_lost_unless_something_reads_it(runs):
    run = runs["write_past_the_session"]
    assert [(read.agent, read.key) for read in run.of(Read)][1:] == [("host", "scratch")]
    assert [discard.key for discard in run.of(Discard)] == ["verdict"]
    assert run.verdict == [("discarded-write", "error", {"auditor"})]


def test_a_stored_session_is_one_state_whose_temporary_keys_expire(runs):
    run = runs["two_turns_in_a_database"]
    assert len(run.of(State)) == 1
    assert [(w.agent, w.key, w.deleted) for w in run.of(Write)] == [
        ("meter_reader", "user:readings", False),
        ("meter_reader", "temp:last", False),
        (None, "temp:last", True),
    ]
    assert run.verdict == []


def test_turns_are_ordered_when_the_caller_stops_reading_at_the_answer(runs):
    run = runs["caller_stops_at_the_answer"]
    first, second = run.acts()
    assert (first.outcome, second.outcome) == ("ok", "ok")
    assert run.follows(first, second)


def test_a_turn_ends_well_when_the_event_loop_stops_at_its_answer(runs):
    assert runs["loop_ends_at_the_answer"].act("host").result == "Welcome, everyone."


def test_the_blocking_runner_is_traced_in_its_thread(runs):
    assert runs["blocking_runner"].tools == [("loader", "release_pallet")]


def test_a_workflow_node_follows_only_the_nodes_that_triggered_it(runs):
    run = runs["workflow_graph"]
    assert {(sender, to) for sender, _, to in run.handoffs} == {
        ("triage", "quote"),
        ("triage", "survey"),
        ("survey", "surveyor"),
        ("surveyor", "reprice"),
        ("quote", "bill"),
        ("reprice", "bill"),
    }
    assert [decision.choice for decision in run.of(Decide)] == ["repair"]
    assert run.concurrent(run.act("quote"), run.act("reprice"))
    assert run.verdict == [("stale-read", "error", {"quote", "reprice"})]


def test_a_node_writes_in_place_through_its_context_and_by_an_event(runs):
    assert writes(runs["workflow_graph"]) == [
        ("triage", "rate", 5),
        ("triage", "jobs", ["mast"]),
        ("reprice", "rate", 9),
        ("bill", "bill", 15),
    ]


def test_workers_start_together_and_a_failure_is_the_nodes(runs):
    run = runs["failing_map"]
    one, other = run.acts("paint")
    assert one.step == other.step
    assert run.concurrent(one, other)
    assert run.act("sink").error == "ValueError: no slip for 2 hulls"


def test_split_makes_a_run_of_each_invocation(runs):
    made = runs.split("agent_as_tool", "two_turns_in_a_database", "caller_stops_at_the_answer")
    assert [run.speakers for run in made] == [
        ["foreman", "weigher"],
        *[["meter_reader"]] * 2,
        *[["host"]] * 2,
    ]


def test_a_version_without_a_seam_gives_a_gap_and_runs_on(project):
    need_module("google.adk")
    project.write("""
        import agtrace, google.adk.runners
        from google.adk.workflow._graph import Graph
        del Graph.get_next_pending_nodes
        with agtrace.trace():
            print("done")
    """)
    done = project.execute(project.python, "app.py")
    assert done.stdout == "done\n"
    assert "cannot be traced" in done.stderr
    assert "get_next_pending_nodes" in project.events("gap")[0]["reason"]


def test_a_session_in_a_database_replays_and_stays_as_it_is(project):
    project.write("""
        import asyncio
        from google.adk.agents import LlmAgent, ParallelAgent
        from google.adk.integrations.openai import OpenAILlm
        from google.adk.runners import Runner
        from google.adk.sessions.sqlite_session_service import SqliteSessionService
        from google.genai import types

        model = OpenAILlm(model="gpt-4o-mini")
        team = [LlmAgent(name=name, model=model, output_key=name) for name in ("left", "right")]
        sessions, names = SqliteSessionService("saved.db"), {"user_id": "ann", "session_id": "1"}
        agent = ParallelAgent(name="both", sub_agents=team)
        runner = Runner(agent=agent, app_name="desk", session_service=sessions)

        async def main():
            if not await sessions.get_session(app_name="desk", **names):
                await sessions.create_session(app_name="desk", **names)
            for text in ("Hello", "More"):
                async for _ in runner.run_async(new_message=types.UserContent(text), **names):
                    pass
            print(len((await sessions.get_session(app_name="desk", **names)).events))

        asyncio.run(main())
    """)
    project.env["PYTHONWARNINGS"] = "ignore"
    with mock_model() as url:
        project.use_model(url)
        project.execute(project.python, "app.py")
        assert project.record("app.py").stdout == "12\n"
    before = (project.path / "saved.db").read_bytes()
    assert project.findings() == []
    assert project.assert_replays().endswith("12\n")
    assert (project.path / "saved.db").read_bytes() == before
