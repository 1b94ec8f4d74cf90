"""What frameworks keep between turns: a replay has it as it was, and leaves it as it is."""

import pytest

from support.model import mock_model

pytestmark = pytest.mark.slow

OPENAI_AGENTS = """
    from agents import Agent, Runner, set_default_openai_api
    from agents.extensions.memory import AsyncSQLiteSession
    set_default_openai_api("chat_completions")
    async def main():
        session = AsyncSQLiteSession("ann", "kept/sessions.db")
        for text in ("Hello", "More"):
            await Runner.run(Agent(name="clerk", model="mock"), text, session=session)
        print(len(await session.get_items()))
        await session.close()
"""
AGENT_FRAMEWORK = """
    from agent_framework import Agent, FileCheckpointStorage, FileHistoryProvider, WorkflowBuilder
    from agent_framework.openai import OpenAIChatCompletionClient
    async def main():
        client = OpenAIChatCompletionClient(model="mock")
        clerk = Agent(client=client, name="clerk", context_providers=[FileHistoryProvider("kept")])
        session = clerk.create_session(session_id="ann")
        for text in ("Hello", "More"):
            print((await clerk.run(text, session=session)).text)
        porter, storage = Agent(client=client, name="porter"), FileCheckpointStorage("kept")
        await WorkflowBuilder(start_executor=porter, checkpoint_storage=storage).build().run("Go")
"""
ADK = """
    from google.adk.agents import LlmAgent
    from google.adk.integrations.openai import OpenAILlm
    from google.adk.runners import InMemoryRunner
    from google.genai.types import Part
    async def check_cover(policy_number: str, tool_context):
        await tool_context.save_artifact("cover.txt", Part(text=os.urandom(2).hex()))
    async def main():
        about = {"model": OpenAILlm(model="mock"), "instruction": "claims adjuster"}
        runner = InMemoryRunner(LlmAgent(name="clerk", tools=[check_cover], **about))
        await runner.run_debug("HM-1", user_id="ann", session_id="1", quiet=True)
        names = {"app_name": runner.app_name, "user_id": "ann", "session_id": "1"}
        print((await runner.artifact_service.load_artifact(filename="cover.txt", **names)).text)
"""
ADK_RESUMED = """
    from google.adk.agents import LlmAgent
    from google.adk.integrations.openai import OpenAILlm
    from google.adk.runners import Runner
    from google.adk.sessions.sqlite_session_service import SqliteSessionService
    from google.adk.tools import FunctionTool
    from google.genai.types import FunctionResponse, Part, UserContent
    def check_cover(policy_number: str):
        return "It is covered."
    async def main():
        about = {"model": OpenAILlm(model="mock"), "instruction": "claims adjuster"}
        tools = [FunctionTool(check_cover, require_confirmation=True)]
        clerk = LlmAgent(name="clerk", tools=tools, **about)
        runner = Runner(agent=clerk, app_name="a", session_service=SqliteSessionService("kept/db"))
        who = {"user_id": "ann", "session_id": "1"}
        events = await runner.run_debug("HM-1", **who, quiet=True)
        ask = [call for event in events for call in event.get_function_calls()][-1]
        yes = FunctionResponse(id=ask.id, name=ask.name, response={"confirmed": True})
        answer = UserContent([Part(function_response=yes)])
        events += [event async for event in runner.run_async(**who, new_message=answer)]
        print(events[-1].content.parts[0].text)
        await runner.rewind_async(**who, rewind_before_invocation_id=events[0].invocation_id)
"""
PYDANTIC_AI = """
    import agtrace
    from pydantic_ai import Agent
    clerk = Agent("openai-chat:mock", name="clerk", instructions="claims adjuster")
    @clerk.tool_plain
    def check_cover(policy_number: str):
        return "It is covered."
    @agtrace.tool
    def save(messages, text):
        open("kept/chat.json", "wb").write(text)
    async def main():
        async with clerk.run_stream("HM-1") as result:
            print([text async for text in result.stream_text()][-1])
        save(result.all_messages(), result.all_messages_json())
"""


@pytest.mark.parametrize(
    "name", ["OPENAI_AGENTS", "AGENT_FRAMEWORK", "ADK", "ADK_RESUMED", "PYDANTIC_AI"]
)
def test_it_replays_and_the_files_stay_as_they_are(project, name):
    project.write(f"    import asyncio, os{globals()[name]}    asyncio.run(main())")
    project.env["PYTHONWARNINGS"] = "ignore"
    (kept := project.path / "kept").mkdir()
    with mock_model() as url:
        project.use_model(url)
        printed = project.record("app.py").stdout
    before = {file: file.read_bytes() for file in kept.iterdir()}

    assert project.assert_replays().endswith(printed)
    assert {file: file.read_bytes() for file in kept.iterdir()} == before
