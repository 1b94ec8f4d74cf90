"""Pydantic AI, on programs/pydantic_ai_teams.py."""

from threading import Semaphore

import pytest

from agtrace.events import Handoff, Model, Read, Tool, Write
from support.model import mock_model
from support.needs import need_module
from support.paraphrasing_model import Call
from support.scenarios import Scenarios

pytestmark = pytest.mark.slow


def renewer(p):
    if card := p.find(r"LC-\d+"):
        return p.call_then_report("renew", card=card)
    return "Gladly. Please tell me the number of your library card."


def stubborn_clerk(p):
    return p.find(r"Renewed \S+") or Call("renew", {"card": p.find(r"LC-\d+")})


quoting, repriced = Semaphore(0), Semaphore(0)


def seller(p):
    """Answer only once the price in the prompt is out of date."""
    quoting.release()
    assert repriced.acquire(timeout=60)
    return f"That will be {p.find(r'[$][0-9]+')}."


def pricer(p):
    if p.results:
        repriced.release()
    else:
        assert quoting.acquire(timeout=60)
    return p.call_then_report("reprice", price=345)


ROLES = {
    "welcomer": "Good morning, how can I help you today?",
    "renewer": renewer,
    "stubborn clerk": stubborn_clerk,
    "dispatcher": lambda p: p.call_then_report("ship", crates=int(p.find(r"(\d+) crates"))),
    "seller": seller,
    "pricer": pricer,
    "librarian": lambda p: p.call_then_report("ask_the_renewer", request=p.find(r"LC-\d+")),
    "temp": lambda p: p.call_then_report("ask_the_renewer", request="Renew the loans."),
    "scanner": lambda p: Call("final_result", {"number": p.find(r"LC-\d+")}),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need_module("pydantic_ai")
    return Scenarios(tmp_path_factory.mktemp("pydantic_ai"), "pydantic_ai_teams.py", ROLES)


def test_tracing_changes_nothing_that_the_program_prints(runs):
    runs.assert_unchanged()


def test_every_scenario_replays_without_its_model_or_tools(runs):
    runs.assert_replays()


@pytest.mark.parametrize(
    ("scenario", "kind", "severity", "agents", "subject"),
    [
        ("trimmed_history", "dropped-context", "error", {"renewer", "welcomer"}, "LC-88120"),
        ("vague_delegation", "dropped-context", "error", {"temp", "renewer"}, "LC-88120"),
        ("racing_threads", "overwrite", "error", {"south", "north"}, "crates"),
        ("stale_instructions", "stale-read", "error", {"seller", "pricer"}, "price"),
    ],
)
def test_a_fault_is_found(runs, scenario, kind, severity, agents, subject):
    runs[scenario].assert_finds(kind, severity, agents, subject)


def test_sound_teams_have_no_finding(runs):
    sound = [
        "streamed_history",
        "streamed_without_a_loop",
        "streamed_events",
        "guarded_threads",
        "delegation",
        "structured_history",
        "retried_tool",
        "approval",
        "stepped_by_hand",
        "given_up",
        "own_toolset",
        "over_the_limit",
    ]
    assert {name: runs[name].verdict for name in sound} == {name: [] for name in sound}


def test_passing_on_a_history_is_a_transfer(runs):
    run = runs["streamed_history"]
    (transfer,) = run.of(Handoff)

    assert transfer.payload == [
        {"role": "user", "content": "Good morning, my library card is LC-88120."},
        {"role": "assistant", "content": "Good morning, how can I assist you today?"},
        {"role": "user", "content": "Renew my loans."},
    ]
    assert run.act("renewer").handoffs == (transfer.seq,)
    assert run.follows(*run.acts())


def test_a_history_that_ends_in_structured_output_is_a_transfer_too(runs):
    run = runs["structured_history"]

    assert run.handoffs == [("scanner", "transfer", "renewer")]
    assert run.act("scanner").result == {"number": "LC-88120"}


@pytest.mark.parametrize("scenario", ["streamed_without_a_loop", "streamed_events", "own_toolset"])
def test_every_way_to_run_an_agent_is_one_turn_with_its_requests_and_tool(runs, scenario):
    run = runs[scenario]

    assert run.act("renewer").result == "The loans on card LC-88120 run three more weeks."
    assert [model.agent for model in run.of(Model)] == ["renewer", "renewer"]
    assert run.tools == [("renewer", "renew")]


def test_tools_in_worker_threads_are_concurrent_and_credited_to_their_agents(runs):
    run = runs["racing_threads"]
    reads = {(read.agent, read.value) for read in run.of(Read) if read.agent}

    assert reads == {("north", 40), ("south", 40)}
    assert {(write.agent, write.value) for write in run.of(Write)} == {("north", 35), ("south", 33)}
    assert run.history.order.concurrent(*run.of(Write))


def test_an_agent_without_a_name_goes_by_its_variable(runs):
    run = runs["racing_threads"]

    assert runs.line_at(run.act("north").location).startswith("north = Agent(")
    assert runs["stepped_by_hand"].speakers == ["nameless"]


def test_an_agent_that_a_tool_runs_is_called_from_within_it(runs):
    run = runs["delegation"]

    assert run.handoffs == [("librarian", "call", "renewer")]
    assert run.act("renewer").within == run.of(Tool)[0].seq


def test_a_result_that_a_decorated_call_returns_is_stored_as_its_output(runs):
    run = runs["decorated_caller"]

    assert run.act("supervisor").result == {"output": run.act("renewer").result}
    assert run.handoffs == [("supervisor", "call", "renewer")]


def test_a_request_to_retry_is_the_tools_error(runs):
    assert [tool.outcome for tool in runs["retried_tool"].of(Tool)] == ["error", "ok"]


def test_a_turn_that_does_not_answer_says_why(runs):
    assert runs["stepped_by_hand"].act("nameless").outcome == "partial"
    assert runs["over_the_limit"].act("renewer").error.startswith("UsageLimitExceeded")


def test_split_makes_a_run_of_each_top_level_call(runs):
    made = runs.split("streamed_history", "delegation")

    assert [run.speakers for run in made] == [["welcomer"], ["renewer"], ["librarian", "renewer"]]


def test_a_stream_read_from_sync_code_ends_its_turn_and_replays(project):
    project.write("""
        from pydantic_ai import Agent
        clerk = Agent("openai-chat:gpt-4o-mini", name="clerk")
        for question in ("One?", "Two?"):
            print(clerk.run_stream_sync(question).get_output())
    """)
    with mock_model() as url:
        project.use_model(url)
        printed = project.record("app.py").stdout
    assert [act["result"] for act in project.events("agent")] == printed.splitlines()
    assert project.assert_replays() == printed
