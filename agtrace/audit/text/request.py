"""The request: a run's goal, the arguments of its `@trace` function, and its user messages."""

from collections.abc import Iterator
from typing import Any

from agtrace.audit.history import History
from agtrace.audit.text.fields import Field, fields
from agtrace.audit.text.flow import Flow
from agtrace.audit.text.knowledge import Knowledge
from agtrace.events import Agent, State


def request_of(history: History) -> list[Field]:
    """Return the pieces of the request that hold text. Use it with `history.derived`."""
    opened = history.info.opened
    inputs = [state.value for state in history.of(State) if state.request]
    parts = [opened.goal, opened.arguments, *inputs]
    parts += _user_messages(history, is_all_there_is=not any(parts))
    pieces = {(field.key, field.text): field for field in fields(parts) if field.text}
    return [field for field in pieces.values() if not field.is_briefing]


def _user_messages(history: History, is_all_there_is: bool) -> Iterator[Any]:
    """Yield what the first agent's model was told. Later prompts are the program's own words."""
    knowledge, flow = history.derived(Knowledge), history.derived(Flow)
    first = next((act for act in history.of(Agent) if knowledge.prompts(act)), None)
    if first is None or any(link.sender.seq != first.parent for link in flow.into(first)):
        return
    given = {field.text for field in fields(first.arguments)}
    for message in knowledge.prompts(first)[0].messages or ():
        if message.get("role") == "user" and (is_all_there_is or message.get("content") in given):
            yield message.get("content")
