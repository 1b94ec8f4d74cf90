from agent_framework import Agent, AgentSession
from agent_framework.openai import OpenAIChatCompletionClient
from words import BRIEF, STREAMED, converse, look_up

client, session = OpenAIChatCompletionClient(model="gpt-4o-mini"), AgentSession()


async def take_turn(name, question):
    agent = Agent(client=client, name=name, instructions=BRIEF, tools=[look_up])
    answer = agent.run(question, session=session, stream=STREAMED)
    await (answer.get_final_response() if STREAMED else answer)


converse(take_turn)
