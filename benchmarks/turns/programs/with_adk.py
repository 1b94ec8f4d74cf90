from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from google.genai.types import UserContent
from words import BRIEF, STREAMED, converse, look_up

model = OpenAILlm(model="gpt-4o-mini")
agent = LlmAgent(name="clerk", model=model, instruction=BRIEF, tools=[look_up], output_key="said")
runner = InMemoryRunner(agent=agent)
runner.auto_create_session = True
config = RunConfig(streaming_mode=StreamingMode.SSE if STREAMED else StreamingMode.NONE)


async def take_turn(name, question):
    about = {"user_id": "user", "session_id": "1", "run_config": config}
    async for _ in runner.run_async(new_message=UserContent(question), **about):
        pass


converse(take_turn)
