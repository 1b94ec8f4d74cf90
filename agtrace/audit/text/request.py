"""The request: a run's goal, the arguments of its `@trace` function, and its user messages."""

from collections.abc import Iterator
from typing import Any

from agtrace.audit.history import History
from agtrace.audit.text.facts import Fact
from agtrace.audit.text.fields import Field, facts_among, fields
from agtrace.audit.text.flow import Flow
from agtrace.audit.text.items import Item
from agtrace.audit.text.knowledge import Knowledge
from agtrace.audit.text.lexicon import Lexicon
from agtrace.events import Agent, Handoff, Http, Return, State, Tool

_REPLYING = ("assistant", "ai", "model", "tool")


def request_of(history: History) -> list[Field]:
    """Return the pieces of the request that hold text. Use it with `history.derived`."""
    opened = history.info.opened
    inputs = [state.value for state in history.of(State) if state.request]
    parts = [opened.goal, *map(_without_replies, (opened.arguments, *inputs))]
    parts += _user_messages(history, is_all_there_is=not any(parts))
    pieces = {(field.key, field.text): field for field in fields(parts) if field.text}
    return [field for field in pieces.values() if not field.is_briefing]


def facts_requested(history: History) -> dict[str, Fact]:
    """Return the facts of the request by their identity, by `history.derived`."""
    return {fact.identity: fact for fact in facts_among(history.derived(request_of))}


def put_to_use(history: History) -> Lexicon:
    """Return the terms of all tool calls and of the final result, by `history.derived`."""
    acts, closed = history.of(Agent), history.info.closed
    ends = (end for end in reversed(history.of(Return)) if end.of == end.act)
    values = [closed and closed.result, next((end.result for end in ends), None)]
    values += [tool.arguments for tool in history.of(Tool)]
    values += [[call.url, call.body] for call in history.of(Http)]
    values += [message.payload for message in history.of(Handoff) if message.to == "user"]
    return Lexicon([Item(acts[0], "gave", acts[0], 0, values)])


def _without_replies(value: Any) -> Any:
    """Leave out what models and tools said in the earlier turns of a conversation."""
    if isinstance(value, dict):
        return {key: _without_replies(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_replies(item) for item in value if not _is_reply(item)]
    return value


def _is_reply(item: Any) -> bool:
    is_message = isinstance(item, dict) and ("content" in item or "parts" in item)
    return is_message and item.get("role", item.get("type")) in _REPLYING


def _user_messages(history: History, is_all_there_is: bool) -> Iterator[Any]:
    """Yield what the user told the first agent. Later prompts are the program's own words."""
    knowledge = history.derived(Knowledge)
    first = next((act for act in history.of(Agent) if knowledge.prompts(act)), None)
    if not first or any(x.sender.seq != first.parent for x in history.derived(Flow).into(first)):
        return
    given = [field.text for field in fields(first.arguments) if field.text]
    for message in knowledge.prompts(first)[0].messages or ():
        content = message.get("content")
        if message.get("role") != "user" or not isinstance(content, str):
            continue
        if content in given:
            yield content
        elif is_all_there_is:  # a framework pads what it was given with words of its own
            yield [text for text in given if text in content][:1] or content
