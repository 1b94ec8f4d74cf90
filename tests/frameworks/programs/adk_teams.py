"""Teams built on Google ADK, some with a fault."""

import asyncio
import logging
import warnings

from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.agents.context import Context
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.events import Event, EventActions
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner, Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import AgentTool, BaseTool, ToolContext
from google.adk.workflow import JoinNode, Workflow, node
from google.genai import types
from playbill import play, touch_the_world

warnings.simplefilter("ignore")
logging.disable(logging.ERROR)
model = OpenAILlm(model="gpt-4o-mini")


def agent(name, more="", **options):
    instruction = f"You are the {name.replace('_', ' ')}. {more}"
    return LlmAgent(name=name, model=model, instruction=instruction, **options)


async def converse(root, *texts, state=None, sessions=None, **options):
    """Return the answers, and the state that the session keeps."""
    kind = "agent" if isinstance(root, BaseAgent) else "node"
    runner = InMemoryRunner(app_name="app", **{kind: root})
    runner = Runner(app_name="app", agent=root, session_service=sessions) if sessions else runner
    about = {"app_name": "app", "user_id": "ann"}
    session = await runner.session_service.create_session(**about, state=state)
    answers = []
    for text in texts:
        message = types.UserContent(text)
        events = runner.run_async(
            user_id="ann", session_id=session.id, new_message=message, **options
        )
        async for event in events:
            if event.is_final_response() and event.content and event.content.parts[0].text:
                answers.append(event.content.parts[0].text)
    session = await runner.session_service.get_session(**about, session_id=session.id)
    return sorted(answers), sorted(session.state.items())


def seat_tools():
    both_have_read, first_has_written = asyncio.Barrier(2), asyncio.Event()

    async def seat(guest: str, tool_context: ToolContext):
        touch_the_world("seat")
        seated = tool_context.state["seated"]
        await both_have_read.wait()
        if guest == "Bo":
            await first_has_written.wait()
        tool_context.state["seated"] = [*seated, guest]
        first_has_written.set()
        return f"{guest} is seated."

    return [seat]


async def lost_update():
    tools = seat_tools()
    ushers = [agent("left_usher", tools=tools), agent("right_usher", tools=tools)]
    hall = ParallelAgent(name="hall", sub_agents=ushers)
    return (await converse(hall, "Seat the guests.", state={"seated": []}))[0]


def seat(guest: str, tool_context: ToolContext):
    touch_the_world("seat")
    tool_context.state["seated"].append(guest)
    return f"{guest} is seated."


async def parallel_appends():
    ushers = [agent("left_usher", tools=[seat]), agent("right_usher", tools=[seat])]
    hall = ParallelAgent(name="hall", sub_agents=ushers)
    evening = SequentialAgent(name="evening", sub_agents=[hall, agent("host", "Guests: {seated}")])
    _, state = await converse(evening, "Seat the guests.", state={"seated": []})
    return sorted(dict(state)["seated"])


def counting_tools():
    both_are_here = asyncio.Barrier(2)

    async def seat(guest: str, tool_context: ToolContext):
        await both_are_here.wait()
        tool_context.state["guests"] += 1
        return f"{guest} is seated."

    return [seat]


async def safe_count():
    tools = counting_tools()
    ushers = [agent("left_usher", tools=tools), agent("right_usher", tools=tools)]
    hall = ParallelAgent(name="hall", sub_agents=ushers)
    return await converse(hall, "Seat the guests.", state={"guests": 0})


async def late_branch():
    forecaster = agent("forecaster", output_key="forecast")
    weather = SequentialAgent(name="weather", sub_agents=[agent("lookout"), forecaster])
    crier = agent("crier", "Forecast: {forecast?}")
    return await converse(ParallelAgent(name="port", sub_agents=[weather, crier]), "Morning.")


def release_pallet(pallet: str):
    touch_the_world("release_pallet")
    return f"Released pallet {pallet}."


def warehouse(**options):
    loader = agent("loader", tools=[release_pallet], **options)
    return SequentialAgent(name="warehouse", sub_agents=[agent("gatekeeper"), loader])


async def trimmed_history():
    return await converse(warehouse(include_contents="none"), "Release pallet PL-7730 today.")


async def streamed_history():
    config = RunConfig(streaming_mode=StreamingMode.SSE)
    return await converse(warehouse(), "Release pallet PL-7730 today.", run_config=config)


loader = LlmAgent(
    name="loader", model=model, instruction="You are the loader.", tools=[release_pallet]
)


async def transfer():
    return await converse(agent("switchboard", sub_agents=[loader]), "Release pallet PL-7730.")


async def transfer_in_a_sequence():
    desk = agent("switchboard", sub_agents=[agent("loader", tools=[release_pallet])])
    shift = SequentialAgent(name="shift", sub_agents=[desk, agent("host")])
    return await converse(shift, "Release pallet PL-7730.")


def weigh(pallet: str, tool_context: ToolContext):
    touch_the_world("weigh")
    tool_context.state["weight"] = 410 + tool_context.state.get("tare", 0)
    return f"Pallet {pallet} is heavy."


async def agent_as_tool():
    foreman = agent("foreman", tools=[AgentTool(agent("weigher", tools=[weigh]))])
    return await converse(foreman, "Weigh pallet PL-7730.", state={"tare": 20})


async def hasty_agent_as_tool():
    foreman = agent("hasty_boss", tools=[AgentTool(agent("weigher", tools=[weigh]))])
    return await converse(foreman, "Weigh pallet PL-7730.")


async def agent_as_single_turn_tool():
    weigher = agent("weigher", tools=[weigh], mode="single_turn")
    return await converse(agent("foreman", sub_agents=[weigher]), "Weigh pallet PL-7730.")


async def ask_weigher(request: str):
    answers, _ = await converse(agent("weigher", tools=[weigh]), request)
    return answers[0]


async def runner_inside_a_tool():
    return await converse(agent("yard_manager", tools=[ask_weigher]), "Weigh pallet PL-7730.")


def approve(tool_context: ToolContext):
    touch_the_world("approve")
    tool_context.actions.escalate = tool_context.actions.skip_summarization = True
    tool_context.actions.state_delta["approved"] = True
    return "Approved."


async def review_loop():
    poet = agent("poet", "Notes: {notes?}", output_key="poem")
    critic = agent("critic", "Poem: {poem}", tools=[approve], output_key="notes")
    loop = LoopAgent(name="workshop", sub_agents=[poet, critic], max_iterations=5)
    return await converse(loop, "A poem about tides.")


class Auditor(BaseAgent):
    async def _run_async_impl(self, ctx):
        state = ctx.session.state
        assert isinstance(state, dict)
        state["scratch"] = state["total"] * 2
        state["verdict"] = "balanced"
        async for event in self.sub_agents[0].run_async(ctx):
            yield event
        yield Event(author=self.name, actions=EventActions(state_delta={"audited": True}))


def brief_the_host(context):
    return f"You are the host. Twice the total is {context.state['scratch']}."


async def write_past_the_session():
    host = LlmAgent(name="host", model=model, instruction=brief_the_host)
    auditor = Auditor(name="auditor", sub_agents=[host])
    return await converse(auditor, "Audit.", state={"total": 21})


class Thermometer(BaseTool):
    def _get_declaration(self):
        return types.FunctionDeclaration(name=self.name, description=self.description)

    async def run_async(self, *, args, tool_context):
        touch_the_world("thermometer")
        tool_context.state["user:readings"] = tool_context.state.get("user:readings", 0) + 1
        tool_context.state["temp:last"] = 18
        return {"degrees": 18}


async def two_turns_in_a_database():
    reader = agent("meter_reader", tools=[Thermometer(name="measure", description="Measure.")])
    sessions = SqliteSessionService(":memory:")
    return await converse(reader, "Measure.", "Thanks.", sessions=sessions)


async def caller_stops_at_the_answer():
    runner = InMemoryRunner(agent("host", output_key="greeting"), app_name="app")
    session = await runner.session_service.create_session(app_name="app", user_id="ann")
    about = {"user_id": "ann", "session_id": session.id}
    answers = []
    for text in ("Hello.", "Hello again."):
        async for event in runner.run_async(**about, new_message=types.UserContent(text)):
            if event.is_final_response():
                answers.append(event.content.parts[0].text)
                break
    await asyncio.sleep(0.01)
    return answers


def loop_ends_at_the_answer():
    async def first_answer():
        host = LlmAgent(name="host", model=OpenAILlm(model="gpt-4o-mini"), instruction="The host.")
        runner = InMemoryRunner(host, app_name="app")
        runner.auto_create_session = True
        hello = types.UserContent("Hello.")
        async for event in runner.run_async(user_id="ann", session_id="1", new_message=hello):
            return event.content.parts[0].text
        return None

    logging.disable(logging.WARNING)  # a generator that is closed badly is logged as an error
    try:
        return asyncio.run(first_answer())
    finally:
        logging.disable(logging.ERROR)


def blocking_runner():
    own = OpenAILlm(model="gpt-4o-mini")  # it runs on another event loop
    loader = LlmAgent(name="loader", model=own, instruction="The loader.", tools=[release_pallet])
    runner = InMemoryRunner(loader, app_name="app")
    runner.auto_create_session = True
    message = types.UserContent("Release pallet PL-7730.")
    return [e.author for e in runner.run(user_id="ann", session_id="1", new_message=message)]


def triage(ctx: Context, node_input: str):
    ctx.state["rate"] = 5
    jobs = ctx.state["jobs"]
    jobs.append("mast")
    return Event(output=node_input, route="repair")


def scrap(node_input: str):
    return "scrapped"


def quote(node_input: str, rate: int):
    return rate * 3


async def survey(node_input: str):
    return "Survey the cracked mast."


def reprice(ctx: Context, node_input: str):
    ctx.state["rate"] = 9
    return node_input


def bill(node_input: dict):
    return Event(state={"bill": node_input["quote"]})


async def workflow_graph():
    surveyor = LlmAgent(name="surveyor", model=model, instruction="You are the surveyor.")
    join = JoinNode(name="join")
    edges = [
        ("START", triage, {"repair": (quote, survey), "scrap": scrap}),
        (survey, surveyor, reprice, join),
        (quote, join, bill),
    ]
    boatyard = Workflow(name="boatyard", edges=edges)
    return await converse(boatyard, "The mast is cracked.", state={"jobs": []})


def list_hulls(node_input: str):
    return ["H-1", "H-2"]


@node(parallel_worker=True)
def paint(node_input: str):
    return f"{node_input} painted"


def sink(node_input: list):
    raise ValueError(f"no slip for {len(node_input)} hulls")


async def failing_map():
    try:
        await converse(Workflow(name="yard", edges=[("START", list_hulls, paint, sink)]), "Go.")
    except ValueError as error:
        return error


play(
    lost_update,
    parallel_appends,
    safe_count,
    late_branch,
    trimmed_history,
    streamed_history,
    transfer,
    transfer_in_a_sequence,
    agent_as_tool,
    hasty_agent_as_tool,
    agent_as_single_turn_tool,
    runner_inside_a_tool,
    review_loop,
    write_past_the_session,
    two_turns_in_a_database,
    caller_stops_at_the_answer,
    loop_ends_at_the_answer,
    blocking_runner,
    workflow_graph,
    failing_map,
)
