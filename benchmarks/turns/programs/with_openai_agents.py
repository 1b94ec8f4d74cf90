from agents import Agent, Runner, function_tool, set_default_openai_api
from words import BRIEF, STREAMED, converse, look_up

set_default_openai_api("chat_completions")
tools, history = [function_tool(look_up)], []


async def take_turn(name, question):
    agent = Agent(name=name, instructions=BRIEF, model="gpt-4o-mini", tools=tools)
    history.append({"role": "user", "content": question})
    result = Runner.run_streamed(agent, history) if STREAMED else await Runner.run(agent, history)
    if STREAMED:
        async for _ in result.stream_events():
            pass
    history[:] = result.to_input_list()


converse(take_turn)
