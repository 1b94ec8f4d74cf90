"""Teams built on Pydantic AI, some with a fault."""

import asyncio
import threading
from dataclasses import dataclass, field, replace

import httpx
from playbill import play, touch_the_world
from pydantic import BaseModel
from pydantic_ai import (
    AbstractToolset,
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    UnexpectedModelBehavior,
    UsageLimitExceeded,
    UsageLimits,
)
from pydantic_ai.capabilities import ProcessHistory

MODEL = "openai-chat:gpt-4o-mini"


def agent(name, **options):
    return Agent(MODEL, name=name, instructions=f"You are the {name}.", **options)


def renew(card: str) -> str:
    touch_the_world("renew")
    return f"The loans on card {card} run three more weeks."


welcomer = agent("welcomer")
renewer = Agent(MODEL, name="renewer", instructions="You are the renewer.", tools=[renew])
HELLO = "Good morning, my library card is LC-88120."


async def trimmed_history():
    forgetful = agent("renewer", tools=[renew], capabilities=[ProcessHistory(lambda m: m[-1:])])
    first = await welcomer.run(HELLO)
    return (await forgetful.run("Renew my loans.", message_history=first.all_messages())).output


async def streamed_history():
    async with welcomer.run_stream(HELLO) as first:
        greeting = "".join([text async for text in first.stream_text(delta=True)])
    async with renewer.run_stream(
        "Renew my loans.", message_history=first.all_messages()
    ) as second:
        return greeting, await second.get_output()


def streamed_without_a_loop():
    with renewer.run_stream_sync(HELLO) as result:
        return "".join(result.stream_text(delta=True, debounce_by=None))


async def streamed_events():
    async with renewer.run_stream_events(HELLO) as events:
        return [event async for event in events][-1].result.output


@dataclass
class Stock:
    crates: int = 40
    shipped: list[str] = field(default_factory=list)
    client: httpx.Client = field(default_factory=lambda: httpx.Client(verify=False))


both_have_read = threading.Barrier(2)


def ship(ctx: RunContext[Stock], crates: int) -> str:
    touch_the_world("ship")
    left = ctx.deps.crates
    both_have_read.wait()
    ctx.deps.crates = left - crates
    return f"Shipped {crates} crates."


north = Agent(MODEL, instructions="You are a dispatcher.", tools=[ship])
south = Agent(MODEL, instructions="You are a dispatcher.", tools=[ship])


async def racing_threads():
    stock = Stock()
    await asyncio.gather(
        north.run("Ship 5 crates north.", deps=stock), south.run("Ship 7 crates south.", deps=stock)
    )
    return stock.crates > 28, north.name, south.name


async def guarded_threads():
    guard = threading.Lock()

    def ship(ctx: RunContext[Stock], crates: int) -> str:
        both_have_read.wait()
        with guard:
            ctx.deps.crates = ctx.deps.crates - crates
            ctx.deps.shipped.append("pears")
        return f"Shipped {crates} crates."

    stock = Stock()
    east, west = (agent(f"{side} dispatcher", tools=[ship]) for side in ("east", "west"))
    await asyncio.gather(
        east.run("Ship 5 crates.", deps=stock), west.run("Ship 7 crates.", deps=stock)
    )
    return stock.crates, stock.shipped


async def stale_instructions():
    seller, pricer = agent("seller"), agent("pricer")

    @seller.instructions
    def price(ctx: RunContext[dict]) -> str:
        return f"A crate costs ${ctx.deps['price']}."

    @pricer.tool
    async def reprice(ctx: RunContext[dict], price: int) -> str:
        ctx.deps["price"] = price
        return f"Repriced, in a {type(ctx.deps).__name__}: {ctx.deps is shop}."

    shop = {"price": 310}
    results = await asyncio.gather(
        seller.run("Quote a crate.", deps=shop), pricer.run("Raise the price.", deps=shop)
    )
    return [result.output for result in results], shop


async def ask_the_renewer(ctx: RunContext, request: str) -> str:
    return (await renewer.run(request, usage=ctx.usage)).output


async def delegation():
    result = await agent("librarian", tools=[ask_the_renewer]).run(f"{HELLO} Renew my loans.")
    return result.output, result.usage.requests


async def vague_delegation():
    temp = agent("temp", tools=[ask_the_renewer])
    return (await temp.run(f"{HELLO} Renew my loans.")).output


class Card(BaseModel):
    number: str


async def structured_history():
    first = await agent("scanner", output_type=Card).run(HELLO)
    second = await renewer.run("Renew my loans.", message_history=first.all_messages())
    return first.output, second.output


async def retried_tool():
    attempts = []

    def renew(card: str) -> str:
        touch_the_world("renew, retried")
        attempts.append(card)
        if len(attempts) == 1:
            raise ModelRetry("The catalogue is busy.")
        return f"Renewed {card}."

    return (await agent("stubborn clerk", tools=[renew]).run(HELLO)).output


async def decorated_caller():
    import agtrace

    @agtrace.agent
    async def supervisor(worker):
        return await worker.run(HELLO)

    return (await supervisor(renewer)).output


async def approval():
    careful = agent("renewer", output_type=[str, DeferredToolRequests])
    careful.tool_plain(renew, requires_approval=True)
    paused = await careful.run(HELLO)
    granted = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
    resumed = await careful.run(
        message_history=paused.all_messages(), deferred_tool_results=granted
    )
    return resumed.output


async def stepped_by_hand():
    nameless = Agent(MODEL, instructions="You are the welcomer.")
    async with nameless.iter(HELLO) as run:
        async for node in run:
            if Agent.is_call_tools_node(node):
                break
    return nameless.name


async def given_up():
    async def renew(card: str) -> str:
        await asyncio.Event().wait()

    stuck = agent("renewer", tools=[Tool(renew, timeout=0.05, max_retries=0)])
    try:
        await stuck.run(HELLO)
    except UnexpectedModelBehavior:
        async with welcomer.run_stream(HELLO) as unread:
            return unread.is_complete


class Counter(AbstractToolset):
    id = "counter"

    async def get_tools(self, ctx):
        tools = await FunctionToolset([renew]).get_tools(ctx)
        return {name: replace(tool, toolset=self) for name, tool in tools.items()}

    async def call_tool(self, name, tool_args, ctx, tool):
        return renew(**tool_args)


async def own_toolset():
    return (
        await agent("renewer", toolsets=[Counter().filtered(lambda *_: True)]).run(HELLO)
    ).output


async def over_the_limit():
    try:
        await renewer.run(HELLO, usage_limits=UsageLimits(request_limit=1))
    except UsageLimitExceeded as error:
        return type(error).__name__


play(
    trimmed_history,
    streamed_history,
    streamed_without_a_loop,
    streamed_events,
    racing_threads,
    guarded_threads,
    stale_instructions,
    delegation,
    vague_delegation,
    structured_history,
    retried_tool,
    decorated_caller,
    approval,
    stepped_by_hand,
    given_up,
    own_toolset,
    over_the_limit,
)
