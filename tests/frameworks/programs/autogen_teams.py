"""Teams built on AutoGen AgentChat, some with a fault."""

import asyncio
import warnings
from contextlib import aclosing

from autogen_agentchat.agents import (
    AssistantAgent,
    BaseChatAgent,
    CodeExecutorAgent,
    MessageFilterAgent,
    MessageFilterConfig,
    PerSourceFilter,
    SocietyOfMindAgent,
    UserProxyAgent,
)
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import (
    DiGraphBuilder,
    GraphFlow,
    MagenticOneGroupChat,
    RoundRobinGroupChat,
    SelectorGroupChat,
    Swarm,
)
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_core import SingleThreadedAgentRuntime
from autogen_core.model_context import BufferedChatCompletionContext
from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor
from autogen_ext.models.openai import OpenAIChatCompletionClient
from playbill import play, touch_the_world

warnings.simplefilter("ignore")  # of running code without asking
client = OpenAIChatCompletionClient(model="gpt-4o-mini-2024-07-18")


def agent(name, **options):
    return AssistantAgent(name, client, system_message=f"You are the {name}.", **options)


def said(result):
    return [f"{message.source}: {message.to_text()}" for message in result.messages[-1:]]


def tow(plate: str) -> str:
    touch_the_world("tow")
    return f"A truck is on its way to {plate}."


async def locate(plate: str) -> str:
    touch_the_world("locate")
    return f"{plate} is at junction 14."


BREAKDOWN = "My van, plate KT-55902, has broken down, send a tow truck."


async def short_buffer():
    context = BufferedChatCompletionContext(buffer_size=1)
    tower = AssistantAgent(
        "tower", client, system_message="You are the tower.", tools=[tow], model_context=context
    )
    return said(
        await RoundRobinGroupChat([agent("soother"), tower], max_turns=2).run(task=BREAKDOWN)
    )


async def streamed_swarm():
    router = agent("router", tools=[locate], handoffs=["tower"], model_client_stream=True)
    tower = agent("tower", tools=[tow], model_client_stream=True)
    stream = Swarm([router, tower], max_turns=2).run_stream(task=BREAKDOWN)
    items = [item async for item in stream]
    return len(items), said(items[-1])


def fan_out(first, branches, last=None):
    builder = DiGraphBuilder()
    members = [first, *branches, *filter(None, [last])]
    for member in members:
        builder.add_node(member)
    for branch in branches:
        builder.add_edge(first, branch)
        if last:
            builder.add_edge(branch, last)
    return GraphFlow(members, graph=builder.build())


class Echo(BaseChatAgent):
    """Answers at once, so that it has ended before a parallel turn begins."""

    produced_message_types = (TextMessage,)

    def __init__(self, name, text):
        super().__init__(name, "Always says the same.")
        self.text = text

    async def on_messages(self, messages, cancellation_token):
        return Response(chat_message=TextMessage(content=self.text, source=self.name))

    async def on_reset(self, cancellation_token):
        pass


async def parallel_estimates():
    mechanic = Echo("mechanic", "The repair will cost 450 dollars.")
    team = fan_out(agent("soother"), [mechanic, agent("assessor")])
    return len((await team.run(task="The van needs a repair. Estimate it.")).messages)


async def joined_estimates():
    mechanic = Echo("mechanic", "The repair will cost 450 dollars.")
    team = fan_out(agent("soother"), [mechanic, agent("assessor")], agent("foreman"))
    return said(await team.run(task="The van needs a repair. Estimate it."))


async def shared_ledger():
    import agtrace

    ledger, met = agtrace.shared({"trucks": 3}, "ledger"), asyncio.Barrier(2)

    async def tow(plate: str, depot: str) -> str:
        free = ledger["trucks"]
        await met.wait()
        ledger["trucks"] = free - 1
        return f"A truck from the {depot} is on its way to {plate}."

    towers = [agent(f"{side}_tower", tools=[tow]) for side in ("east", "west")]
    await fan_out(agent("soother"), towers).run(task=BREAKDOWN)
    return ledger


async def filtered_messages():
    only = MessageFilterConfig(per_source=[PerSourceFilter(source="soother")])
    tower = MessageFilterAgent("tower", agent("tower", tools=[tow]), only)
    return said(await fan_out(agent("soother"), [tower]).run(task=BREAKDOWN))


async def selected_speakers():
    team = SelectorGroupChat(
        [agent("tower", tools=[tow]), agent("soother")],
        client,
        selector_prompt="You pick speakers. {history}",
        max_turns=2,
    )
    return said(await team.run(task=BREAKDOWN))


async def agent_as_tool():
    tower = AgentTool(agent("tower", tools=[tow]), return_value_as_last_message=True)
    return said(await agent("operator", tools=[tower]).run(task=BREAKDOWN))


async def team_as_tool():
    crew = RoundRobinGroupChat([agent("soother"), agent("tower", tools=[tow])], max_turns=2)
    tool = TeamTool(crew, "tower", "Sends trucks.", return_value_as_last_message=True)
    return said(await agent("operator", tools=[tool]).run(task=BREAKDOWN))


async def team_in_a_team():
    inner = RoundRobinGroupChat([agent("tower", tools=[tow])], max_turns=1, name="garage")
    society = RoundRobinGroupChat([agent("clerk")], max_turns=1)
    mind = SocietyOfMindAgent("office", society, client, instruction="You are the summariser.")
    team = RoundRobinGroupChat([agent("soother"), inner, mind], max_turns=3)
    return said(await team.run(task=BREAKDOWN))


async def human_and_code():
    def type_in(prompt):
        touch_the_world("input")
        return "```sh\necho code >> tools.log; echo 42\n```"

    executor = LocalCommandLineCodeExecutor(work_dir=".")
    runner = CodeExecutorAgent("runner", executor)
    team = RoundRobinGroupChat([UserProxyAgent("driver", input_func=type_in), runner], max_turns=2)
    return said(await team.run(task="Run what the driver types."))


async def orchestrated():
    team = MagenticOneGroupChat([agent("tower", tools=[tow])], client)
    return said(await team.run(task=BREAKDOWN))


async def resumed():
    team = RoundRobinGroupChat([agent("soother"), agent("tower", tools=[tow])], max_turns=1)
    await team.run(task=BREAKDOWN)
    return said(await team.run())


async def abandoned():
    stream = agent("tower", tools=[tow]).run_stream(task=BREAKDOWN)
    async with aclosing(stream):
        async for event in stream:
            if event.type == "ToolCallRequestEvent":
                break
    await asyncio.sleep(0.05)
    return event.type


async def own_runtime():
    runtime = SingleThreadedAgentRuntime()
    runtime.start()
    members = [agent("soother"), agent("tower", tools=[tow])]
    result = await RoundRobinGroupChat(members, max_turns=2, runtime=runtime).run(task=BREAKDOWN)
    await runtime.stop_when_idle()
    return said(result)


async def chained_by_hand():
    first = await agent("soother").run(task=BREAKDOWN)
    return said(await agent("tower", tools=[tow]).run(task=first.messages))


async def failing_agent():
    try:
        await agent("stranger").run(task=BREAKDOWN)
    except Exception as error:
        return type(error).__name__


play(
    short_buffer,
    streamed_swarm,
    parallel_estimates,
    joined_estimates,
    shared_ledger,
    filtered_messages,
    selected_speakers,
    agent_as_tool,
    team_as_tool,
    team_in_a_team,
    human_and_code,
    orchestrated,
    resumed,
    abandoned,
    own_runtime,
    chained_by_hand,
    failing_agent,
)
