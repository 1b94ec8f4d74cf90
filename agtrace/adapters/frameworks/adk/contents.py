"""ADK's messages as plain data, without the ids and times that it makes up."""

from typing import Any

from google.adk.agents.llm_agent import LlmAgent
from google.genai.types import Content


def input_of(node: Any, context: Any, node_input: Any) -> Any:
    """Return what an agent or a node is given. Only a model's agent is given the conversation."""
    if not isinstance(node, LlmAgent):
        return simplified(context.user_content if node_input is None else node_input)
    on_its_own = node_input is not None and node.mode not in (None, "chat")
    if on_its_own and (node.include_contents == "none" or node.mode == "task"):
        return simplified(node_input)
    messages = [m for e in context.session.events if _reaches(e, context) for m in _messages(e)]
    if on_its_own:
        return [*messages, {"role": "user", "content": simplified(node_input)}]
    if node.include_contents == "none":
        return [m for m in messages if m.get("name") != node.name and m["content"]][-1:]
    return messages


def simplified(value: Any) -> Any:
    if type(value) is dict:
        return {key: simplified(item) for key, item in value.items()}
    if type(value) is list:
        return [simplified(item) for item in value]
    return text_of(value) if isinstance(value, Content) else value


def text_of(content: Any) -> str:
    parts = (content and content.parts) or ()
    return "".join(part.text for part in parts if part.text and not part.thought)


def _reaches(event: Any, context: Any) -> bool:
    """Say whether an event is on an agent's own branch of the conversation."""
    on_branch = not (context.branch and event.branch) or f"{context.branch}.".startswith(
        f"{event.branch}."
    )
    private = event.author == "user" and event.node_info.path  # another node's input
    return on_branch and not private and event.isolation_scope == context.isolation_scope


def _messages(event: Any) -> list[dict[str, Any]]:
    message: dict[str, Any] = {"role": "user", "content": text_of(event.content)}
    if event.author != "user":
        message |= {"role": "assistant", "name": event.author}
    if calls := event.get_function_calls():
        message["tool_calls"] = [{"name": call.name, "arguments": call.args} for call in calls]
    results = [
        {"role": "tool", "name": result.name, "content": result.response}
        for result in event.get_function_responses()
    ]
    return [message, *results] if message["content"] or calls else results
