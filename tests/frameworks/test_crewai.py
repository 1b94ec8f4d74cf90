"""CrewAI, on programs/crewai_teams.py. It needs an environment of its own."""

import os

import pytest

from agtrace.events import Decide, Model, Read, State, Tool, Write
from support.needs import missing
from support.paraphrasing_model import Exact
from support.project import SWITCHES
from support.scenarios import Scenarios

pytestmark = pytest.mark.slow

JOB = r"MV-\d+"
DELEGATE = "delegate_work_to_coworker"


def dispatcher(p):
    if job := p.find(JOB):
        return p.call_then_report("book_van", job=job)
    return "Please tell me the job number."


def delegating(task):
    return lambda p: p.call_then_report(
        DELEGATE, task=task, context="A move.", coworker="Dispatcher"
    )


def porter(p):
    if weight := p.find(r"\d+ kg"):
        return Exact(f"Thought: I know.\nFinal Answer: It is {weight}.")
    return Exact('Thought: I weigh it.\nAction: weigh\nAction Input: {"crate": "C-9"}')


ROLES = {
    "You are Receptionist": lambda p: f"The customer needs a move, job {p.find(JOB)}.",
    "You are Estimator": "A small van will do for this.",
    "You are Dispatcher": dispatcher,
    "You are China Packer": "The plates are wrapped.",
    "You are Book Packer": "The shelves are empty.",
    "You are Driver": "On the road.",
    "You are Foreman": delegating("Book a van for MV-3318."),
    "You are Hasty Boss": delegating("Book a van for the job."),
    "You are Counter": '{"vans": 1}',
    "You are Porter": porter,
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    python = os.environ.get("AGTRACE_TEST_CREWAI_PYTHON") or missing("CrewAI")
    folder = tmp_path_factory.mktemp("crewai")
    return Scenarios(folder, "crewai_teams.py", ROLES, python, SWITCHES["crewai"])


def test_tracing_changes_nothing_that_the_program_prints(runs):
    runs.assert_unchanged()


def test_every_scenario_replays_without_its_model_or_tools(runs):
    runs.assert_replays()


def test_a_task_whose_context_skips_another_loses_its_facts(runs):
    run = runs["trimmed_context"]
    assert run.handoffs == [
        ("Receptionist", "send", "Estimator"),
        ("Estimator", "send", "Dispatcher"),
    ]
    (finding,) = run.findings
    assert (finding.kind, finding.severity) == ("dropped-context", "error")
    assert (finding.subject, finding.agents[-1]) == ("MV-3318", "Dispatcher")
    assert "Task(" in runs.line_at(run.act("Dispatcher").location)


def test_by_default_each_earlier_task_hands_over_its_own_output(runs):
    run = runs["streamed_context"]
    handoffs = [run.history.by_seq[seq] for seq in run.act("Dispatcher").handoffs]
    assert [(handoff.agent, handoff.payload) for handoff in handoffs] == [
        (act.agent, act.result) for act in run.acts()[:2]
    ]
    assert [model.agent for model in run.of(Model)] == [*run.speakers, "Dispatcher"]
    assert run.tools == [("Dispatcher", "book_van")]
    assert run.verdict == []


def test_a_crews_inputs_are_its_request(runs):
    (inputs,) = runs["streamed_context"].of(State)
    assert (inputs.value, inputs.request) == ({"call": "I am moving house, job MV-3318."}, True)


@pytest.mark.parametrize("scenario", ["parallel_tasks", "awaited_parallel_tasks"])
def test_asynchronous_tasks_are_concurrent_and_the_next_follows_them(runs, scenario):
    run = runs[scenario]
    one, other, driver = map(run.act, ("China Packer", "Book Packer", "Driver"))
    assert one.step == other.step != driver.step
    assert run.concurrent(one, other)
    assert run.follows(one, driver)
    assert run.follows(other, driver)


@pytest.mark.parametrize("scenario", ["delegation", "hierarchy"])
def test_delegating_is_a_call_and_no_tool(runs, scenario):
    run = runs[scenario]
    assert run.handoffs == [("Foreman", "call", "Dispatcher")]
    assert run.tools == [("Dispatcher", "book_van")]
    assert run.verdict == []


def test_a_coworker_can_be_told_too_little(runs):
    verdict = runs["hasty_delegation"].verdict
    assert verdict == [("dropped-context", "error", {"Hasty Boss", "Dispatcher"})]


def test_a_tool_that_the_model_names_in_text_is_an_effect_too(runs):
    (tool,) = runs["tools_named_in_text"].of(Tool)
    assert (tool.name, tool.arguments) == ("weigh", {"crate": "C-9"})
    assert "def _run" in runs.line_at(tool.location)


def test_an_agent_that_is_asked_directly_is_one_act(runs):
    run = runs["lone_agents"]
    assert run.speakers == ["Estimator", "Driver"]
    assert run.handoffs == [("Estimator", "result", "Driver")]


def test_listeners_that_replace_one_list_lose_an_update(runs):
    run = runs["lost_update"]
    assert run.verdict == [("overwrite", "error", {"kitchen", "study"})]
    assert "self.state.boxes = " in runs.line_at(run.findings[0].location)


def test_a_flows_id_and_the_copies_for_its_events_are_left_out(runs):
    run = runs["lost_update"]
    assert [state.value for state in run.of(State)] == [{"boxes": [], "rate": 30, "bill": 0}]
    assert [read.key for read in run.of(Read)] == ["boxes"] * 3


def test_listeners_in_threads_are_concurrent_and_a_join_follows_both(runs):
    run = runs["parallel_appends"]
    kitchen, study, count = map(run.act, ("kitchen", "study", "count"))
    assert kitchen.step == study.step != count.step
    assert run.concurrent(kitchen, study)
    assert run.follows(kitchen, count)
    assert run.follows(study, count)
    assert {write.agent for write in run.of(Write)} == {"arrive", "kitchen", "study"}
    assert run.verdict == []


def test_only_a_listener_that_takes_the_result_is_sent_it(runs):
    first = {handoff for handoff in runs["parallel_appends"].handoffs if handoff[0] == "arrive"}
    assert first == {("arrive", "send", "kitchen"), ("arrive", "edge", "study")}


def test_crews_in_parallel_methods_do_not_order_those(runs):
    run = runs["crews_side_by_side"]
    assert run.act("Estimator").parent == run.act("charge").seq
    assert run.concurrent(run.act("charge"), run.act("revise"))
    assert run.verdict == [("stale-read", "error", {"charge", "revise"})]


@pytest.mark.parametrize("scenario", ["routed_loop", "streamed_flow"])
def test_a_router_decides_and_hands_over_by_its_label(runs, scenario):
    run = runs[scenario]
    choices = [decision.choice for decision in run.of(Decide) if decision.agent == "review"]
    assert choices == ["too_dear", "too_dear", "agreed"]
    assert ("review", "edge", "hire") in run.handoffs
    assert (run.of(Write)[-1].agent, run.of(Write)[-1].key) == ("Dispatcher", "van")
    assert run.verdict == []


def test_a_methods_own_thread_writes_for_it_and_an_inner_flow_has_its_own_state(runs):
    run = runs["saved_flow_with_a_thread_and_a_flow"]
    outer = run.acts("count")[0]
    assert [(w.act, w.value) for w in run.of(Write) if w.state == "state"] == [
        (outer.seq, ["lamp"])
    ]
    assert [state.request for state in run.of(State)] == [True, False]
    assert run.handoffs[0] == ("count", "call", "arrive")


def test_a_task_that_its_guardrail_refuses_is_worked_on_again(runs):
    run = runs["checked_task"]
    assert run.speakers == ["Counter", "Counter", "Driver"]
    assert "Count again." in run.acts()[1].arguments["context"]
    assert run.history.by_seq[run.act("Driver").handoffs[0]].act == run.acts()[1].seq


def test_a_failure_is_the_methods(runs):
    assert runs["failing_method"].act("drive").error == "RuntimeError: the van will not start"


def test_split_makes_a_run_of_each_kickoff(runs):
    made = runs.split("parallel_tasks", "delegation", "lone_agents", "crews_side_by_side")
    assert [set(run.speakers) for run in made] == [
        {"Estimator", "China Packer", "Book Packer", "Driver"},
        {"Foreman", "Dispatcher"},
        {"Estimator"},
        {"Driver"},
        {"charge", "revise", "Estimator", "Driver"},
    ]
