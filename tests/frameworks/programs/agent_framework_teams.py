"""Teams built on Microsoft Agent Framework, some with a fault."""

import asyncio
import logging
import warnings

from agent_framework import (
    Agent,
    AgentExecutor,
    AgentExecutorResponse,
    Executor,
    FunctionInvocationContext,
    InMemoryCheckpointStorage,
    RunContext,
    WorkflowBuilder,
    WorkflowContext,
    WorkflowExecutor,
    executor,
    handler,
    response_handler,
    step,
    tool,
    workflow,
)
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import ConcurrentBuilder, GroupChatBuilder, HandoffBuilder
from playbill import play, touch_the_world

warnings.simplefilter("ignore")
logging.disable(logging.ERROR)
client = OpenAIChatCompletionClient(model="gpt-4o-mini")


def agent(name, **options):
    return Agent(client=client, name=name, instructions=f"You are the {name}.", **options)


def chain(*executors, **options):
    builder = WorkflowBuilder(start_executor=executors[0], output_from=[executors[-1]], **options)
    return builder.add_chain(list(executors)).build()


def fan(first, branches, last):
    builder = WorkflowBuilder(start_executor=first, output_from=[last])
    return builder.add_fan_out_edges(first, branches).add_fan_in_edges(branches, last).build()


async def outputs(flow, message):
    return [str(output) for output in (await flow.run(message)).get_outputs()]


@executor
async def open_till(order: str, ctx: WorkflowContext[str]):
    ctx.set_state("receipts", [])
    ctx.set_state("discount", 0)
    await ctx.send_message(order)


@executor
async def close_till(sales: list[str], ctx: WorkflowContext[None, str]):
    await ctx.yield_output(f"{sales} {ctx.get_state('receipts')}")


class Cashier(Executor):
    def __init__(self, name, dawdles):
        super().__init__(id=name)
        self.dawdles = dawdles

    @handler
    async def ring_up(self, order: str, ctx: WorkflowContext[str]):
        receipts = ctx.get_state("receipts")
        if self.dawdles:
            await asyncio.sleep(0)
        ctx.set_state("receipts", [*receipts, self.id])
        await ctx.send_message(f"{order} by {self.id}")


async def lost_update():
    cashiers = [Cashier("ada", dawdles=True), Cashier("ben", dawdles=True)]
    return await outputs(fan(open_till, cashiers, close_till), "tea")


async def prompt_updates():
    cashiers = [Cashier("ada", dawdles=False), Cashier("ben", dawdles=False)]
    return await outputs(fan(open_till, cashiers, close_till), "tea")


@executor
async def price_up(order: str, ctx: WorkflowContext[str]):
    await ctx.send_message(f"{order} less {ctx.state.get('discount')}")


@executor
async def promote(order: str, ctx: WorkflowContext[str]):
    ctx.set_state("discount", 15)
    await ctx.send_message("promoted")


async def sibling_read():
    return await outputs(fan(open_till, [price_up, promote], close_till), "tea")


@executor
async def scribble(order: str, ctx: WorkflowContext[list[str]]):
    ctx.get_state("receipts").append(order)
    await ctx.send_message(["noted"])


@executor
async def pass_on(order: str, ctx: WorkflowContext[list[str]]):
    receipts = ctx.get_state("receipts")
    receipts.append(order)
    await ctx.send_message(receipts)


async def changed_copy():
    return await outputs(chain(open_till, scribble, close_till), "tea")


async def copy_that_is_sent():
    return await outputs(chain(open_till, pass_on, close_till), "tea")


@executor
async def address(parcel: dict, ctx: WorkflowContext[dict]):
    await ctx.send_message({"street": parcel["street"]})


@executor
def courier(parcel: dict):
    print(f"to {parcel['street']}, door code {parcel.get('door_code')}")


async def missing_field():
    parcel = {"street": "Quay Lane", "door_code": "K-4471"}
    await WorkflowBuilder(start_executor=address).add_edge(address, courier).build().run(parcel)


def renew(permit: str):
    touch_the_world("renew")
    return f"Permit {permit} is renewed."


registrar = Agent(client=client, name="registrar", instructions="The registrar.", tools=[renew])
REQUEST = "Please renew my parking permit PP-5512."


def counter(**options):
    return chain(AgentExecutor(agent("greeter")), AgentExecutor(registrar, **options))


async def trimmed_history():
    return await outputs(counter(context_mode="custom", context_filter=lambda m: m[-1:]), REQUEST)


async def streamed_history():
    events = counter().run(REQUEST, stream=True)
    return "".join([event.data.text async for event in events if event.type == "output"])


@executor
async def tally(opinions: list[AgentExecutorResponse], ctx: WorkflowContext[None, str]):
    await ctx.yield_output(" | ".join(opinion.agent_response.text for opinion in opinions))


async def panel():
    judges = [AgentExecutor(agent("optimist")), AgentExecutor(agent("pessimist"))]
    return await outputs(fan(open_till, judges, tally), "Judge the tea.")


async def built_panel():
    team = ConcurrentBuilder(participants=[agent("optimist"), agent("pessimist")]).build()
    return await outputs(team, "Judge the tea.")


async def group_chat():
    judges = [agent("optimist"), agent("pessimist")]

    def next_speaker(state):
        return judges[state.current_round].name

    team = GroupChatBuilder(participants=judges, selection_func=next_speaker, max_rounds=2)
    return await outputs(team.build(), "Judge the tea.")


async def handoff_team():
    persists = {"require_per_service_call_history_persistence": True}
    desk, clerk = agent("front desk", **persists), agent("registrar", tools=[renew], **persists)
    team = HandoffBuilder(participants=[desk, clerk]).with_start_agent(desk)
    return await outputs(team.build(), REQUEST)


async def agent_as_tool():
    return await agent("concierge", tools=[registrar.as_tool()]).run(REQUEST)


async def hasty_agent_as_tool():
    return await agent("hasty porter", tools=[registrar.as_tool()]).run(REQUEST)


async def ask_the_office(task: str):
    return (await registrar.run(task)).text


async def agent_inside_a_tool():
    return await agent("messenger", tools=[ask_the_office]).run(REQUEST)


async def streamed_runs():
    greeter = agent("greeter")
    greeting = "".join([update.text async for update in greeter.run(REQUEST, stream=True)])
    stream = await registrar.run(f"{greeting} It is PP-5512.", stream=True)
    answer = await stream.get_final_response()
    async with greeter.run("Goodbye.", stream=True) as farewell:
        await anext(farewell)
    return answer.text


def stamping():
    @tool(max_invocations=1)
    def stamp(ctx: FunctionInvocationContext):
        touch_the_world("stamp")
        ctx.session.state["stamps"] = ctx.session.state.get("stamps", 0) + 1
        return "Stamped."

    return stamp


async def session_state():
    stamp = stamping()
    clerk = agent("stamper", tools=[stamp])
    session = clerk.create_session()
    await clerk.run("Stamp it.", session=session)
    return session.state["stamps"], stamp.invocation_count


class Teller(Executor):
    @handler
    async def ask(self, order: str, ctx: WorkflowContext):
        await ctx.request_info(order, bool)

    @response_handler
    async def go_on(self, order: str, approved: bool, ctx: WorkflowContext[list[str]]):
        ctx.set_state("receipts", [*ctx.get_state("receipts"), order])
        await ctx.send_message([f"approved: {approved}"])


async def approval_from_a_checkpoint():
    storage = InMemoryCheckpointStorage()

    def build():
        teller = Teller(id="teller")
        return chain(open_till, teller, close_till, name="bank", checkpoint_storage=storage)

    (request,) = (await build().run("tea")).get_request_info_events()
    saved = await storage.get_latest(workflow_name="bank")
    answers = {request.request_id: True}
    return (await build().run(checkpoint_id=saved.checkpoint_id, responses=answers)).get_outputs()


@executor
async def announce(news: str, ctx: WorkflowContext[None, str]):
    await ctx.yield_output(news.upper())


async def nested_workflow():
    shop = WorkflowExecutor(chain(open_till, pass_on, close_till), id="shop")
    return await outputs(chain(shop, announce), "tea")


@executor
async def jam(order: str, ctx: WorkflowContext):
    raise RuntimeError("the drawer is stuck")


async def failing_executor():
    try:
        await WorkflowBuilder(start_executor=open_till).add_edge(open_till, jam).build().run("tea")
    except RuntimeError as error:
        return error


@step
async def boil(litres: int, ctx: RunContext):
    ctx.set_state("kettle", "hot")
    return f"{litres} litres of water"


@step
async def brew(water: str, ctx: RunContext):
    return f"tea from {water}, {ctx.get_state('kettle')}"


@workflow
async def make_tea(litres: int):
    return await brew(await boil(litres))


async def functional_workflow():
    return await outputs(make_tea.build(), 2)


play(
    lost_update,
    prompt_updates,
    sibling_read,
    changed_copy,
    copy_that_is_sent,
    missing_field,
    trimmed_history,
    streamed_history,
    panel,
    built_panel,
    group_chat,
    handoff_team,
    agent_as_tool,
    hasty_agent_as_tool,
    agent_inside_a_tool,
    streamed_runs,
    session_state,
    approval_from_a_checkpoint,
    nested_workflow,
    failing_executor,
    functional_workflow,
)
