from pydantic_ai import Agent
from words import BRIEF, STREAMED, converse, look_up

agent, history = Agent("openai-chat:gpt-4o-mini", instructions=BRIEF, tools=[look_up]), []


async def take_turn(name, question):
    agent.name = name
    if STREAMED:
        async with agent.run_stream(question, message_history=history) as result:
            await result.get_output()
    else:
        result = await agent.run(question, message_history=history)
    history[:] = result.all_messages()


converse(take_turn)
