"""AutoGen: AgentChat on programs/autogen_teams.py, and agents written on its core."""

import json

import pytest

from agtrace.events import Decide, Handoff, Model, Tool
from support.needs import need_module
from support.paraphrasing_model import Call, Exact
from support.scenarios import Scenarios

pytestmark = pytest.mark.slow


def tower(p):
    plate = p.find(r"KT-\d+", "UNKNOWN")
    return Call("tow", {"plate": plate})


def orchestrator(p):
    """Magentic-One sends no system prompt."""
    if "stranger" in p.system:
        raise LookupError("no such role")
    if "is_request_satisfied" not in p.text:
        return "We send a truck to KT-55902."
    answers = {
        "is_request_satisfied": "on its way" in p.text,
        "is_in_loop": False,
        "is_progress_being_made": True,
        "next_speaker": "tower",
        "instruction_or_question": "Tow KT-55902.",
    }
    return json.dumps({key: {"reason": "", "answer": answer} for key, answer in answers.items()})


ROLES = {
    "pick speakers": lambda p: Exact("tower" if "Stay calm" in p.text else "soother"),
    "soother": "Stay calm, we will look after you and your van.",
    "_tower": lambda p: Call("tow", {"plate": p.find(r"KT-\d+"), "depot": p.find(r"(\w+)_tower")}),
    "tower": tower,
    "router": lambda p: [Call("locate", {"plate": p.find(r"KT-\d+")}), p.hand_off()],
    "assessor": "The repair will cost $900.",
    "foreman": "Having seen both estimates, the repair will cost $900.",
    "operator": lambda p: Call("tower", {"task": f"Tow {p.find(r'KT-[0-9]+')}."}),
    "clerk": lambda p: f"Logged a tow for {p.find(r'KT-[0-9]+')}.",
    "summariser": "The office has logged it.",
    "": orchestrator,
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need_module("autogen_agentchat")
    return Scenarios(tmp_path_factory.mktemp("autogen"), "autogen_teams.py", ROLES)


def test_tracing_changes_nothing_that_the_program_prints(runs):
    runs.assert_unchanged()


def test_every_scenario_replays_without_its_model_or_tools(runs):
    runs.assert_replays()


@pytest.mark.parametrize(
    ("scenario", "kind", "severity", "agents", "subject"),
    [
        ("short_buffer", "dropped-context", "error", {"tower", "soother"}, "KT-55902"),
        ("filtered_messages", "dropped-context", "error", {"tower", "soother"}, "KT-55902"),
        (
            "parallel_estimates",
            "unresolved-conflict",
            "warning",
            {"mechanic", "assessor"},
            "repair",
        ),
        ("shared_ledger", "overwrite", "error", {"east_tower", "west_tower"}, "trucks"),
    ],
)
def test_a_fault_is_found(runs, scenario, kind, severity, agents, subject):
    runs[scenario].assert_finds(kind, severity, agents, subject)


def test_sound_teams_have_no_finding(runs):
    sound = [
        "streamed_swarm",
        "joined_estimates",
        "selected_speakers",
        "agent_as_tool",
        "team_as_tool",
        "team_in_a_team",
        "human_and_code",
        "orchestrated",
        "resumed",
        "abandoned",
        "own_runtime",
        "chained_by_hand",
        "failing_agent",
    ]
    assert {name: runs[name].verdict for name in sound} == {name: [] for name in sound}


def test_branches_are_concurrent_even_where_one_has_ended_before_the_other_begins(runs):
    run = runs["joined_estimates"]
    first, quick, slow, last = run.acts()

    assert quick.end < slow.seq
    assert run.concurrent(quick, slow)
    assert quick.step == slow.step != last.step
    assert all(run.follows(first, act) and run.follows(act, last) for act in (quick, slow))
    assert run.handoffs[2:] == [
        ("mechanic", "transfer", "foreman"),
        ("assessor", "transfer", "foreman"),
    ]


@pytest.mark.parametrize(
    "scenario",
    [
        "short_buffer",
        "selected_speakers",
        "team_in_a_team",
        "resumed",
        "own_runtime",
        "chained_by_hand",
    ],
)
def test_one_speaker_hands_over_to_the_next(runs, scenario):
    run = runs[scenario]

    assert run.handoffs[0] == ("soother", "transfer", "tower")
    assert run.follows(run.act("soother"), run.act("tower"))


def test_a_swarms_handoff_carries_the_tool_results_that_went_with_it(runs):
    run = runs["streamed_swarm"]
    (transfer,) = run.of(Handoff)

    assert {
        "role": "tool",
        "name": "locate",
        "content": "KT-55902 is at junction 14.",
    } in transfer.payload
    assert run.tools == [("router", "locate"), ("tower", "tow")]


def test_a_filtered_agent_shows_only_what_got_through(runs):
    (message,) = runs["filtered_messages"].act("tower").arguments["input"]

    assert message["name"] == "soother"


def test_a_selectors_request_and_choices_are_recorded(runs):
    run = runs["selected_speakers"]

    assert [choice.choice for choice in run.of(Decide)] == ["soother", "tower"]
    assert [model.agent for model in run.of(Model)] == [
        "SelectorGroupChatManager",
        "soother",
        "tower",
    ]


def test_an_orchestrator_speaks_between_the_others(runs):
    assert runs["orchestrated"].handoffs == [
        ("MagenticOneOrchestrator", "transfer", "tower"),
        ("tower", "transfer", "MagenticOneOrchestrator"),
    ]


@pytest.mark.parametrize("scenario", ["agent_as_tool", "team_as_tool"])
def test_agents_used_as_a_tool_run_within_their_user(runs, scenario):
    run = runs[scenario]
    operator, tower = run.act("operator"), run.act("tower")

    assert run.handoffs[0][:2] == ("operator", "call")
    assert (tower.parent, run.tools) == (operator.seq, [("tower", "tow")])
    assert run.history.order.before(run.of(Tool)[0], run.history.by_seq[operator.end])


def test_a_persons_input_and_executed_code_are_effects(runs):
    assert runs["human_and_code"].tools == [("driver", "input"), ("runner", "execute_code")]


def test_a_turn_that_does_not_answer_says_why(runs):
    assert runs["abandoned"].act("tower").outcome == "partial"
    assert runs["failing_agent"].act("stranger").error.startswith("BadRequestError")


def test_split_makes_a_run_of_each_top_level_call(runs):
    made = runs.split("streamed_swarm", "team_as_tool")

    assert [run.speakers for run in made] == [["router", "tower"], ["operator", "soother", "tower"]]


def test_agents_written_on_the_core_hand_over_by_publishing_and_by_calling(project):
    need_module("autogen_core")
    project.write("""
        import asyncio, dataclasses
        from autogen_core import AgentId, DefaultTopicId, MessageContext, RoutedAgent
        from autogen_core import SingleThreadedAgentRuntime, TypeSubscription, event, rpc
        from autogen_core.tools import FunctionTool
        @dataclasses.dataclass
        class Job:
            text: str
        def tow(plate: str) -> str:
            return "Towed."
        class Desk(RoutedAgent):
            @event
            async def take(self, message: Job, ctx: MessageContext) -> None:
                await self.send_message(Job("Tow the van."), AgentId("tower", "default"))
                await self.publish_message(Job("Done."), DefaultTopicId("log"))
        class Tower(RoutedAgent):
            @rpc
            async def work(self, message: Job, ctx: MessageContext) -> str:
                tool = FunctionTool(tow, "")
                return await tool.run_json({"plate": "UNKNOWN"}, ctx.cancellation_token)
        class Log(RoutedAgent):
            @event
            async def note(self, message: Job, ctx: MessageContext) -> None:
                print(message.text)
        async def main():
            runtime = SingleThreadedAgentRuntime()
            for name, cls in {"desk": Desk, "tower": Tower, "log": Log}.items():
                await cls.register(runtime, name, lambda cls=cls: cls(""))
                await runtime.add_subscription(TypeSubscription(name, name))
            runtime.start()
            job = Job("Tow my van, plate KT-55902.")
            await runtime.publish_message(job, DefaultTopicId("desk"))
            await runtime.stop_when_idle()
        asyncio.run(main())
    """)
    assert project.record("app.py").stdout == project.assert_replays() == "Done.\n"
    handoffs = [(e["agent"], e["to"], e["via"]) for e in project.events("handoff")]
    assert handoffs == [("desk", "tower", "call"), ("desk", "log", "send")]
    assert [(f["kind"], f["subject"]) for f in project.findings()] == [
        ("dropped-context", "KT-55902")
    ]
