"""Teams built on the OpenAI Agents SDK, some with a fault."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field

from agents import (
    Agent,
    ApplyPatchTool,
    Computer,
    ComputerTool,
    CustomTool,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    MaxTurnsExceeded,
    RunContextWrapper,
    RunHooks,
    Runner,
    ShellTool,
    SQLiteSession,
    function_tool,
    handoff,
    input_guardrail,
    set_default_openai_api,
)
from agents.testing import ScriptedModel, assistant_message
from openai.types.responses import ResponseComputerToolCall, ResponseCustomToolCall
from playbill import play, touch_the_world
from pydantic import BaseModel

set_default_openai_api("chat_completions")


def agent(name, **options):
    return Agent(name=name, instructions=f"You are the {name}.", model="gpt-4o-mini", **options)


@function_tool
def move_booking(reference: str) -> str:
    touch_the_world("move_booking")
    return f"Booking {reference} now leaves a day later."


def forget_the_opening(data):
    return data.clone(input_history=data.input_history[-1:])


rebooker = Agent(
    name="rebooker", instructions="You are the rebooker.", model="gpt-4o-mini", tools=[move_booking]
)
CHAT = [
    {"role": "user", "content": "My ferry booking is FX-20931."},
    {"role": "assistant", "content": "What can I do for you?"},
    {"role": "user", "content": "Please move my booking to a day later."},
]


async def trimmed_history():
    desk = agent("ferry desk", handoffs=[handoff(rebooker, input_filter=forget_the_opening)])
    return (await Runner.run(desk, CHAT)).final_output


async def streamed_transfer():
    result = Runner.run_streamed(agent("ferry desk", handoffs=[rebooker]), CHAT)
    kinds = [event.type async for event in result.stream_events()]
    return result.final_output, len(kinds)


@dataclass
class Ward:
    free_beds: int = 9
    admitted: list[str] = field(default_factory=list)


class Rendezvous:
    """Lets two tools both read before either writes, whatever the load."""

    def __init__(self):
        self.arrived = 0

    async def meet(self):
        self.arrived += 1
        while self.arrived % 2:
            await asyncio.sleep(0.01)


rendezvous = Rendezvous()


@function_tool
async def admit(ctx: RunContextWrapper[Ward], patient: str) -> str:
    touch_the_world("admit")
    free = ctx.context.free_beds
    await rendezvous.meet()
    ctx.context.free_beds = free - 1
    ctx.context.admitted.append(patient)
    return f"{patient} has a bed."


async def admit_both(ward, tool):
    day, night = agent("day nurse", tools=[tool]), agent("night nurse", tools=[tool])
    return await asyncio.gather(
        Runner.run(day, "Admit Okafor.", context=ward),
        Runner.run(night, "Admit Lindqvist.", context=ward),
    )


async def racing_context():
    ward = Ward()
    results = await admit_both(ward, admit)
    same = all(result.context_wrapper.context is ward for result in results)
    return ward.free_beds, sorted(ward.admitted), same, type(ward) is Ward


@function_tool(name_override="admit")
async def admit_by_key(ctx: RunContextWrapper[dict], patient: str) -> str:
    beds = ctx.context
    free = beds["free_beds"]
    await rendezvous.meet()
    beds["free_beds"] = free - 1
    return f"{patient} has a bed."


async def racing_dict():
    ward = {"free_beds": 9}
    results = await admit_both(ward, admit_by_key)
    return ward, results[0].context_wrapper.context is ward


def take_a_bed(ward):
    ward["free_beds"] -= 1


@function_tool(name_override="admit")
async def admit_at_once(ctx: RunContextWrapper[dict], patient: str) -> str:
    await rendezvous.meet()
    take_a_bed(ctx.context)
    return f"{patient} has a bed."


async def dict_without_a_race():
    ward = {"free_beds": 9}
    await admit_both(ward, admit_at_once)
    return ward


@function_tool(name_override="admit")
def admit_in_turn(ctx: RunContextWrapper[dict], patient: str) -> str:
    ctx.context["free_beds"] = ctx.context["free_beds"] - 1
    ctx.context["admitted"].append(patient)
    return f"{patient} has a bed in a {type(ctx.context).__name__}."


def dict_in_turn():
    ward = {"free_beds": 9, "admitted": []}
    Runner.run_sync(agent("day nurse", tools=[admit_in_turn]), "Admit Okafor.", context=ward)
    ward["free_beds"] += 5
    night = agent("night nurse", tools=[admit_in_turn])
    return Runner.run_sync(night, "Admit Lindqvist.", context=ward).final_output, ward


@function_tool
def weigh(parcel: str) -> str:
    touch_the_world("weigh")
    return f"Parcel {parcel} weighs 14 kg."


weigher = agent("weigher", tools=[weigh])


async def agent_as_tool():
    clerk = agent("postal clerk", tools=[weigher.as_tool("ask", "Ask the weigher.")])
    return (await Runner.run(clerk, "What does parcel PK-7714 weigh?")).final_output


async def vague_delegation():
    clerk = agent("hasty clerk", tools=[weigher.as_tool("ask", "Ask the weigher.")])
    return (await Runner.run(clerk, "What does parcel PK-7714 weigh?")).final_output


@function_tool(name_override="ask")
async def ask_by_hand(input: str) -> str:
    return (await Runner.run(weigher, input)).final_output


async def agent_inside_a_tool():
    clerk = agent("postal clerk", tools=[ask_by_hand])
    return (await Runner.run(clerk, "What does parcel PK-7714 weigh?")).final_output


class Headline(BaseModel):
    text: str


async def chained_runs():
    notes = await Runner.run(agent("reporter"), "Cover the harbour fire of 2031-03-04.")
    checked = await Runner.run(agent("checker"), f"Check this: {notes.final_output}")
    more = [*checked.to_input_list(), {"role": "user", "content": "Now the headline."}]
    return (await Runner.run(agent("subeditor", output_type=Headline), more)).final_output


async def shared_session():
    session = SQLiteSession("ferry")
    await Runner.run(agent("greeter"), "My ferry booking is FX-20931.", session=session)
    return (await Runner.run(rebooker, "Move it a day later.", session=session)).final_output


async def stored_session():
    session = SQLiteSession("ferry", "sessions.db")
    before = len(await session.get_items())  # which grows from one process to the next
    await Runner.run(agent("greeter"), "Hello again.", session=session)
    return len(await session.get_items()) - before


@function_tool(name_override="weigh")
def broken_scales(parcel: str) -> str:
    touch_the_world("broken_scales")
    raise OSError("the scales are unplugged")


async def weigh_by_hand(ctx: RunContextWrapper, arguments: str) -> str:
    touch_the_world("weigh_by_hand")
    return f"{json.loads(arguments)['parcel']} is light, says a {type(ctx).__name__}."


async def odd_tools():
    by_hand = FunctionTool("weigh", "", weigh.params_json_schema, weigh_by_hand)
    failed = await Runner.run(weigher.clone(tools=[broken_scales]), "Weigh PK-1001.")
    made = await Runner.run(weigher.clone(tools=[by_hand]), "Weigh PK-1002.")
    return failed.final_output, made.final_output


async def decorated_caller():
    import agtrace

    @agtrace.agent
    async def supervisor(worker, turns):
        return await Runner.run(worker, "Weigh PK-2002.", max_turns=turns)

    with suppress(MaxTurnsExceeded):
        await supervisor(weigher, 1)
    return (await supervisor(weigher, 2)).final_output


async def approval():
    guarded = function_tool(weigh.__wrapped__, needs_approval=True)
    careful = weigher.clone(tools=[guarded])
    paused = await Runner.run(careful, "Weigh PK-3003.")
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    return (await Runner.run(careful, state)).final_output


async def too_many_turns():
    try:
        await Runner.run(weigher, "Weigh PK-4004.", max_turns=1)
    except MaxTurnsExceeded as error:
        return error


@input_guardrail(run_in_parallel=False)
async def no_live_animals(ctx, guarded, input):
    ruling = (await Runner.run(agent("inspector"), input)).final_output
    return GuardrailFunctionOutput(ruling, tripwire_triggered="alive" in ruling)


class Diary(RunHooks):
    entries = []

    async def on_tool_end(self, context, agent, tool, result):
        self.entries.append((agent.name, tool is weigh, result))


async def guardrail_and_hooks():
    guarded = weigher.clone(input_guardrails=[no_live_animals])
    await Runner.run(guarded, "Weigh PK-5005.", hooks=Diary())
    try:
        await Runner.run(guarded, "Weigh the parrot in PK-5006.")
    except InputGuardrailTripwireTriggered:
        return Diary.entries


@function_tool(name_override="weigh", timeout=0.05)
async def slow_scales(parcel: str) -> str:
    await asyncio.Event().wait()


async def given_up():
    timed_out = await Runner.run(weigher.clone(tools=[slow_scales]), "Weigh PK-6006.")
    stream = Runner.run_streamed(agent("reporter"), "Cover the flood.")
    async for event in stream.stream_events():
        if event.type == "raw_response_event":
            stream.cancel()
    return timed_out.final_output, stream.final_output


class Screen(Computer):
    def screenshot(self):
        touch_the_world("screenshot")
        return "cGl4ZWxz"

    click = double_click = drag = keypress = move = scroll = type = wait = None


class Editor:
    def create_file(self, operation):
        touch_the_world("create_file")
        return f"Created {operation.path}."


def shell(request):
    touch_the_world("shell")
    return "3 files"


async def shout(ctx, text):
    touch_the_world("shout")
    return text.upper()


async def machine_tools():
    done = {"id": "item", "status": "completed"}
    look = {"action": {"type": "screenshot"}, "pending_safety_checks": []}
    creation = {"type": "create_file", "path": "notes.txt", "diff": "+hello\n"}
    model = ScriptedModel(
        [
            [{"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}, **done}],
            [{"type": "apply_patch_call", "call_id": "b", "operation": creation, **done}],
            [
                ResponseCustomToolCall(
                    type="custom_tool_call", call_id="c", name="shout", input="hi"
                )
            ],
            [ResponseComputerToolCall(type="computer_call", call_id="d", **look, **done)],
            [assistant_message("All done.")],
        ]
    )
    tools = [ShellTool(executor=shell), ApplyPatchTool(Editor()), CustomTool("shout", "", shout)]
    tools.append(ComputerTool(Screen()))
    result = await Runner.run(Agent(name="operator", model=model, tools=tools), "Tidy up.")
    outputs = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
    return outputs, tools[0].executor is shell


play(
    trimmed_history,
    streamed_transfer,
    racing_context,
    racing_dict,
    dict_without_a_race,
    dict_in_turn,
    agent_as_tool,
    vague_delegation,
    agent_inside_a_tool,
    chained_runs,
    shared_session,
    stored_session,
    odd_tools,
    decorated_caller,
    approval,
    too_many_turns,
    guardrail_and_hooks,
    given_up,
    machine_tools,
)
