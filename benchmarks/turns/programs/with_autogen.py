from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from words import BRIEF, STREAMED, converse, look_up

client = OpenAIChatCompletionClient(model="gpt-4o-mini-2024-07-18")
options = {"system_message": BRIEF, "reflect_on_tool_use": True, "model_client_stream": STREAMED}
agents = [AssistantAgent(name, client, tools=[look_up], **options) for name in ("clerk", "manager")]
team = RoundRobinGroupChat(agents, max_turns=1)

converse(lambda name, question: team.run(task=question))
