"""Microsoft Agent Framework, on programs/agent_framework_teams.py."""

import pytest

from agtrace.events import Discard, Model, Read, State, Tool, Write
from support.needs import need_module
from support.paraphrasing_model import Call
from support.scenarios import Scenarios

pytestmark = pytest.mark.slow

PERMIT = r"PP-\d+"


def registrar(p):
    if permit := p.find(PERMIT):
        return p.call_then_report("renew", permit=permit)
    return "Please tell me the permit number."


ROLES = {
    "greeter": "The customer needs a parking permit renewed.",
    "registrar": registrar,
    "front desk": lambda p: Call(p.tools[0], {}),
    "optimist": "It smells of honey.",
    "pessimist": "It has gone cold.",
    "concierge": lambda p: p.call_then_report("registrar", task=f"Renew {p.find(PERMIT)}."),
    "hasty porter": lambda p: p.call_then_report("registrar", task="Renew the permit."),
    "messenger": lambda p: p.call_then_report("ask_the_office", task=f"Renew {p.find(PERMIT)}."),
    "stamper": lambda p: p.call_then_report("stamp"),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need_module("agent_framework_orchestrations")
    return Scenarios(tmp_path_factory.mktemp("teams"), "agent_framework_teams.py", ROLES)


def test_tracing_changes_nothing_that_the_program_prints(runs):
    runs.assert_unchanged()


def test_every_scenario_replays_without_its_model_or_tools(runs):
    runs.assert_replays()


def test_executors_that_replace_one_list_lose_an_update(runs):
    run = runs["lost_update"]
    assert run.verdict == [("overwrite", "error", {"ada", "ben"})]
    assert "set_state" in runs.line_at(run.findings[0].location)


def test_a_sibling_sees_a_write_before_the_superstep_commits_it(runs):
    run = runs["prompt_updates"]
    first = next(write for write in run.of(Write) if write.agent == "ada")
    assert [read.version for read in run.of(Read) if read.agent == "ben"] == [first.seq]
    assert run.verdict == []


def test_reading_a_key_that_a_sibling_changes_is_stale(runs):
    assert runs["sibling_read"].verdict == [("stale-read", "error", {"price_up", "promote"})]


def test_a_change_to_a_copy_is_lost(runs):
    run = runs["changed_copy"]
    (discard,) = run.of(Discard)
    assert (discard.agent, discard.key, discard.value) == ("scribble", "receipts", ["tea"])
    assert [(kind, severity) for kind, severity, _ in run.verdict] == [("discarded-write", "error")]


def test_a_changed_copy_that_is_sent_on_is_not_lost(runs):
    assert runs["copy_that_is_sent"].verdict == []


def test_the_frameworks_own_keys_are_left_out(runs):
    run = runs["streamed_history"]
    assert [state.value for state in run.of(State)] == [{}]
    assert not run.of(Read)
    assert not run.of(Write)


def test_a_field_that_a_message_lacks_is_seen_to_be_looked_up(runs):
    (finding,) = runs["missing_field"].findings
    assert (finding.kind, finding.severity) == ("dropped-context", "error")
    assert (finding.agents, finding.subject) == (("address", "courier"), "door_code")


def test_an_agents_input_is_what_its_context_filter_left(runs):
    run = runs["trimmed_history"]
    assert [message["name"] for message in run.act("registrar").arguments["input"]] == ["greeter"]
    assert run.verdict == [("dropped-context", "error", {"greeter", "registrar"})]


def test_an_agent_in_a_streamed_workflow_is_one_act(runs):
    run = runs["streamed_history"]
    assert run.handoffs == [("greeter", "send", "registrar")]
    assert [model.agent for model in run.of(Model)] == ["greeter", "registrar", "registrar"]
    assert run.act("registrar").result == "Permit PP-5512 is renewed."
    assert run.verdict == []


def test_a_superstep_is_concurrent_and_a_fan_in_hears_from_each(runs):
    run = runs["panel"]
    optimist, pessimist, tally = map(run.act, ("optimist", "pessimist", "tally"))
    assert optimist.step == pessimist.step != tally.step
    assert run.concurrent(optimist, pessimist)
    handoffs = [run.history.by_seq[seq] for seq in tally.handoffs]
    assert [(handoff.agent, handoff.payload[-1]["content"]) for handoff in handoffs] == [
        ("optimist", optimist.result),
        ("pessimist", pessimist.result),
    ]


def test_the_dispatcher_that_a_builder_adds_is_no_agent(runs):
    run = runs["built_panel"]
    assert run.speakers[:2] == ["optimist", "pessimist"]
    assert run.verdict == []


def test_a_group_chat_passes_through_its_orchestrator(runs):
    run = runs["group_chat"]
    chair = run.speakers[0]
    assert run.speakers == [chair, "optimist", chair, "pessimist", chair]
    assert "honey" in str(run.act("pessimist").arguments)
    assert run.verdict == []


def test_a_handoff_team_passes_on_the_conversation(runs):
    run = runs["handoff_team"]
    assert run.handoffs == [("front desk", "send", "registrar")]
    assert "PP-5512" in str(run.act("registrar").arguments)
    assert run.act("registrar").result == "Permit PP-5512 is renewed."
    assert run.verdict == []


def test_an_agent_used_as_a_tool_is_a_call(runs):
    run = runs["agent_as_tool"]
    assert run.handoffs == [("concierge", "call", "registrar")]
    assert run.tools == [("registrar", "renew")]
    assert run.verdict == []


def test_an_agent_used_as_a_tool_can_be_told_too_little(runs):
    verdict = runs["hasty_agent_as_tool"].verdict
    assert verdict == [("dropped-context", "error", {"hasty porter", "registrar"})]


def test_an_agent_that_a_tool_runs_is_within_that_tool(runs):
    run = runs["agent_inside_a_tool"]
    assert run.act("registrar").within == run.of(Tool)[0].seq


def test_a_stream_ends_its_act_however_it_is_read(runs):
    run = runs["streamed_runs"]
    assert [(act.agent, act.outcome) for act in run.acts()] == [
        ("greeter", "ok"),
        ("registrar", "ok"),
        ("greeter", "partial"),
    ]
    assert run.handoffs == [("greeter", "result", "registrar")]


def test_a_tools_write_to_the_session_is_the_agents(runs):
    (write,) = runs["session_state"].of(Write)
    assert (write.agent, write.state, write.key, write.value) == ("stamper", "session", "stamps", 1)


def test_a_checkpoint_is_the_start_of_another_state(runs):
    run = runs["approval_from_a_checkpoint"]
    assert [state.value for state in run.of(State)] == [{}, {"receipts": [], "discount": 0}]
    assert run.acts("teller")[1].arguments == {"input": True}
    assert run.verdict == []


def test_a_nested_workflow_acts_inside_its_executor(runs):
    run = runs["nested_workflow"]
    assert run.handoffs[0] == ("shop", "call", "open_till")
    assert run.act("close_till").parent == run.act("shop").seq
    assert run.handoffs[-1] == ("shop", "send", "announce")


def test_a_failure_is_the_executors(runs):
    jam = runs["failing_executor"].act("jam")
    assert jam.error == "RuntimeError: the drawer is stuck"
    assert "def jam(" in runs.line_at(jam.location)


def test_the_steps_of_a_function_are_acts_on_its_state(runs):
    run = runs["functional_workflow"]
    assert run.handoffs == [("boil", "result", "brew")]
    assert [read.version for read in run.of(Read)] == [run.of(Write)[0].seq]


def test_split_makes_a_run_of_each_top_level_call(runs):
    made = runs.split("trimmed_history", "agent_as_tool", "streamed_runs", "functional_workflow")
    assert [run.speakers for run in made] == [
        ["greeter", "registrar"],
        ["concierge", "registrar"],
        ["greeter"],
        ["registrar"],
        ["greeter"],
        ["boil", "brew"],
    ]
