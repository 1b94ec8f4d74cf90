from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from words import BRIEF, STREAMED, converse, look_up

llm, tools, history = LLM(model="gpt-4o-mini", stream=STREAMED), [tool(look_up)], []


async def take_turn(name, question):
    agent = Agent(role=name, goal=BRIEF, backstory="A veteran.", llm=llm, tools=tools)
    history.append(Task(description=question, expected_output="Text", agent=agent))
    history[-1].context = history[:-1]
    await Crew(agents=[agent], tasks=history[-1:]).akickoff()


converse(take_turn)
