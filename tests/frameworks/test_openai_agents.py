"""The OpenAI Agents SDK, on programs/openai_agents_teams.py."""

import json
import sqlite3

import pytest

from agtrace.events import Handoff, Model, Read, Tool, Write
from support.needs import need_module
from support.paraphrasing_model import Call, paraphrasing_model
from support.scenarios import Scenarios
from support.web import web_server

pytestmark = pytest.mark.slow


def nurse(p):
    return p.call_then_report("admit", patient=p.find(r"Admit (\w+)"))


def rebooker(p):
    if reference := p.find(r"FX-\d+"):
        return p.call_then_report("move_booking", reference=reference)
    return "I can do that. Please tell me your booking reference."


ROLES = {
    "ferry desk": lambda p: p.hand_off(),
    "greeter": "Welcome aboard, how can I help you today?",
    "rebooker": rebooker,
    "nurse": nurse,
    "weigher": lambda p: p.call_then_report("weigh", parcel=p.find(r"PK-\d+", "unknown")),
    "postal clerk": lambda p: p.call_then_report("ask", input=f"Weigh {p.find(r'PK-[0-9]+')}."),
    "hasty clerk": lambda p: p.results.get("ask") or Call("ask", {"input": "Weigh the parcel."}),
    "inspector": lambda p: "It is alive." if p.find("parrot") else "It may go.",
    "reporter": "A fire closed the harbour on 2031-03-04.",
    "checker": "Confirmed: the harbour did burn on 2031-03-04.",
    "subeditor": json.dumps({"text": "Harbour burns on 2031-03-04"}),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need_module("agents")
    return Scenarios(tmp_path_factory.mktemp("openai_agents"), "openai_agents_teams.py", ROLES)


def test_tracing_changes_nothing_that_the_program_prints(runs):
    runs.assert_unchanged()


def test_every_scenario_replays_without_its_model_or_tools(runs):
    sessions = sqlite3.connect(runs.project.path / "sessions.db")
    runs.assert_replays()

    # A question and an answer from each of the three live runs, and nothing from the replay.
    assert sessions.execute("SELECT count(*) FROM agent_messages").fetchone() == (6,)
    sessions.close()


@pytest.mark.parametrize(
    ("scenario", "kind", "severity", "agents", "subject"),
    [
        ("trimmed_history", "dropped-context", "error", {"ferry desk", "rebooker"}, "FX-20931"),
        ("vague_delegation", "dropped-context", "error", {"weigher", "hasty clerk"}, "PK-7714"),
        ("racing_context", "overwrite", "error", {"night nurse", "day nurse"}, "free_beds"),
        ("racing_dict", "overwrite", "error", {"night nurse", "day nurse"}, "free_beds"),
    ],
)
def test_a_fault_is_found(runs, scenario, kind, severity, agents, subject):
    runs[scenario].assert_finds(kind, severity, agents, subject)


def test_sound_teams_have_no_finding(runs):
    sound = [
        "streamed_transfer",
        "dict_without_a_race",
        "dict_in_turn",
        "agent_as_tool",
        "agent_inside_a_tool",
        "chained_runs",
        "shared_session",
        "stored_session",
        "odd_tools",
        "approval",
        "too_many_turns",
        "guardrail_and_hooks",
        "given_up",
        "machine_tools",
    ]
    assert {name: runs[name].verdict for name in sound} == {name: [] for name in sound}


def test_a_transfer_holds_what_is_left_after_its_filter(runs):
    run = runs["trimmed_history"]
    (transfer,), receiver = run.of(Handoff), run.act("rebooker")

    assert transfer.payload[0] == {
        "role": "user",
        "content": "Please move my booking to a day later.",
    }
    assert "FX-20931" not in str(transfer.payload)
    assert (receiver.handoffs, receiver.arguments["input"]) == ((transfer.seq,), transfer.payload)
    assert run.follows(run.act("ferry desk"), receiver)


def test_a_streamed_run_credits_each_request_and_tool_to_its_agent(runs):
    run = runs["streamed_transfer"]

    assert run.handoffs == [("ferry desk", "transfer", "rebooker")]
    assert [model.agent for model in run.of(Model)] == ["ferry desk", "rebooker", "rebooker"]
    assert run.tools == [("rebooker", "move_booking")]
    assert run.act("rebooker").result == "Booking FX-20931 now leaves a day later."


def test_agents_built_before_tracing_and_their_tools_have_their_own_lines(runs):
    run = runs["streamed_transfer"]

    assert runs.line_at(run.act("rebooker").location).startswith("rebooker = Agent(")
    assert runs.line_at(run.of(Tool)[0].location).startswith("def move_booking")


@pytest.mark.parametrize("scenario", ["racing_context", "racing_dict"])
def test_parallel_runs_are_concurrent_and_their_context_shows_reads(runs, scenario):
    run = runs[scenario]
    reads = {(read.agent, read.key, read.value) for read in run.of(Read) if read.agent}

    assert reads == {("day nurse", "free_beds", 9), ("night nurse", "free_beds", 9)}
    assert run.concurrent(*run.acts())


def test_a_change_between_turns_belongs_to_no_agent(runs):
    writes = [write for write in runs["dict_in_turn"].of(Write) if write.key == "free_beds"]

    assert [(write.agent, write.value) for write in writes] == [
        ("day nurse", 8),
        (None, 13),
        ("night nurse", 12),
    ]


@pytest.mark.parametrize("scenario", ["agent_as_tool", "agent_inside_a_tool"])
def test_an_agent_used_as_a_tool_is_called_by_its_user(runs, scenario):
    run = runs[scenario]

    assert run.handoffs == [("postal clerk", "call", "weigher")]
    assert run.act("weigher").parent == run.act("postal clerk").seq


def test_runs_that_the_program_chains_are_handoffs(runs):
    assert runs["chained_runs"].handoffs == [
        ("reporter", "result", "checker"),
        ("checker", "transfer", "subeditor"),
    ]
    assert runs["shared_session"].handoffs == [("greeter", "transfer", "rebooker")]


def test_the_sdks_objects_in_a_decorated_call_are_stored_without_their_machinery(runs):
    _, answered = runs["decorated_caller"].acts("supervisor")

    assert answered.arguments == {"worker": "<Agent>", "turns": 2}
    assert answered.result == {"final_output": "Parcel PK-2002 weighs 14 kg."}


def test_a_tool_keeps_the_error_that_the_sdk_hides_from_the_model(runs):
    broken, by_hand = runs["odd_tools"].of(Tool)

    assert broken.error == "OSError: the scales are unplugged"
    assert by_hand.result == "PK-1002 is light, says a RunContextWrapper."


def test_tools_that_act_on_the_machine_are_effects(runs):
    assert [(tool.name, tool.arguments) for tool in runs["machine_tools"].of(Tool)] == [
        ("shell", {"command": ["ls"]}),
        ("apply_patch", {"type": "create_file", "path": "notes.txt", "diff": "+hello\n"}),
        ("shout", {"input": "hi"}),
        ("computer", {"action": {"type": "screenshot"}}),
    ]


def test_a_turn_that_does_not_answer_says_why(runs):
    assert [act.outcome for act in runs["approval"].acts()] == ["partial", "ok"]
    assert runs["too_many_turns"].act("weigher").error.startswith("MaxTurnsExceeded")
    assert runs["given_up"].act("reporter").outcome == "cancelled"


def test_split_makes_a_run_of_each_top_level_call(runs):
    made = runs.split("streamed_transfer", "agent_as_tool")

    assert [run.speakers for run in made] == [
        ["ferry desk", "rebooker"],
        ["postal clerk", "weigher"],
    ]


def test_the_sdks_own_trace_upload_is_neither_recorded_nor_repeated(project):
    need_module("agents")
    source = """
        import os, agents, agtrace
        from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor

        agents.set_default_openai_api("chat_completions")
        uploader = BatchTraceProcessor(BackendSpanExporter(endpoint=os.environ["UPLOADS"]))
        agents.set_trace_processors([uploader])
        agents.set_tracing_disabled(False)
        with agtrace.trace():
            agents.Runner.run_sync(agents.Agent("greeter", instructions="greeter"), "Hello")
            uploader.force_flush()
    """
    with web_server() as vendor:
        with paraphrasing_model(ROLES) as url:
            project.use_model(url)
            project.env["UPLOADS"] = vendor.url
            project.run(source)
        uploads = vendor.requests
        project.assert_replays()

        assert uploads == vendor.requests > 0
    assert project.events("http") == []


def test_a_version_without_a_seam_gives_a_warning_and_a_gap(project):
    need_module("agents")
    project.write("""
        import agents, agtrace
        from agents.testing import ScriptedModel, assistant_message

        del agents.run.resolve_interrupted_turn
        with agtrace.trace():
            greeter = agents.Agent("greeter", model=ScriptedModel([[assistant_message("Hi.")]]))
            print(agents.Runner.run_sync(greeter, "Hello").final_output)
    """)

    done = project.execute(project.python, "app.py")

    assert done.stdout == "Hi.\n"
    assert "this version of agents.run cannot be traced" in done.stderr
    assert project.events("gap")
