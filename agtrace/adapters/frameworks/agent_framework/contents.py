"""The framework's messages as plain data, without the ids and times that it makes up."""

from typing import Any

from agent_framework import AgentResponse, AgentResponseUpdate, Content, Message

from agtrace.values.unfold import STAND_INS


def simplified(value: Any) -> Any:
    if type(value) is dict:
        return {key: simplified(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [simplified(item) for item in value]
    if isinstance(value, Content):
        return value.text or value.type
    return _message(value) if isinstance(value, Message) else value


def _message(message: Any) -> dict[str, Any]:
    plain = {"role": str(message.role), "content": message.text}
    if message.author_name:
        plain["name"] = message.author_name
    calls = [part for part in message.contents if part.type == "function_call"]
    if calls:
        plain["tool_calls"] = [{"name": call.name, "arguments": call.arguments} for call in calls]
    results = [str(part.result) for part in message.contents if part.type == "function_result"]
    return plain | {"content": "\n".join(results)} if results else plain


# No served tool returns these, so they can be simplified wherever the program keeps them.
STAND_INS[AgentResponse] = STAND_INS[AgentResponseUpdate] = lambda response: response.text
