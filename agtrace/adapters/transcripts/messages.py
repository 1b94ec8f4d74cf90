"""One message of a transcript, however it spells its speaker and content."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agtrace.adapters.models import messages as common
from agtrace.adapters.models.wire import Json, as_text, objects

USER = "user"
TOOL = "tool"

_NAMES = ("name", "source", "sender", "speaker", "agent", "author")
_ROLES = ("role", "from")
_ADDRESSEES = ("to", "recipient", "receiver", "target")
_CONTENTS = ("content", "parts", "text", "message")
_SAME_ROLE = {
    "user": USER, "human": USER, "system": "system", "developer": "system",
    "tool": TOOL, "function": TOOL, "ai": "assistant", "gpt": "assistant", "model": "assistant",
}  # fmt: skip
_NOTE = re.compile(r"([^()]+)\(\s*(?:(?:->|→)([^()]+)|thought|termination condition)\s*\)", re.I)


@dataclass(frozen=True)
class Message:
    """What one speaker said, or what a tool returned."""

    speaker: str
    text: str
    to: str | None = None
    thought: bool = False
    calls: tuple[Json, ...] = ()
    answers: str | None = None
    """For a tool's result, the id of the call or else the name of the tool."""
    failed: bool = False

    @property
    def is_request(self) -> bool:
        return self.speaker in (USER, "system")


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    item = _unwrapped(item)
    says = any(key in item for key in (*_CONTENTS, "tool_calls", "function_call"))
    return common.is_bare_part(item) or (says and bool(_first_text(item, (*_NAMES, *_ROLES))))


def is_silent(item: Any) -> bool:
    """Say whether this is an empty message that was saved without its null content."""
    return bool(_first_text(item, ("role",))) if isinstance(item, dict) else False


def read_message(item: Json) -> Iterator[Message]:
    """Yield the tool results, the thought and the words that one message holds."""
    item = _unwrapped(item)
    role = _first_text(item, _ROLES)
    name = "" if common.is_bare_part(item) else _first_text(item, _NAMES)  # else it is a tool's
    to, thought = _first_text(item, _ADDRESSEES), item.get("type") == "ThoughtEvent"
    if note := _NOTE.fullmatch(role):  # Magentic-One: "Orchestrator (-> WebSurfer)"
        role, to, thought = note[1].strip(), (note[2] or to).strip(), not note[2]
    role = _SAME_ROLE.get(role.lower(), role) or "assistant"
    speaker = USER if name.lower() == USER else name or role
    for said in _common(item, role):
        if said["role"] == TOOL:
            answers = said.get("tool_call_id") or said.get("name") or name
            sender = speaker if role == TOOL else TOOL
            yield Message(sender, said["content"], answers=answers, failed="is_error" in said)
            continue
        if reasoning := common.thoughts_in(said):
            yield Message(speaker, reasoning, thought=True)
        calls = tuple(said.get("tool_calls", ()))
        if said["content"] or calls or not reasoning:
            yield Message(speaker, said["content"], to or None, thought, calls)


def _common(item: Json, role: str) -> list[Json]:
    if common.is_bare_part(item):
        return common.read_message(item)
    if responses := objects(item.get("tool_responses")):  # AG2 bundles the results of one turn
        return common.read_messages([response | {"role": TOOL} for response in responses])
    content = next((item[key] for key in _CONTENTS if item.get(key) is not None), None)
    if isinstance(content, list) and not common.is_parts(content):
        content = as_text(content)
    sent = {key: item.get(key) for key in ("tool_call_id", "reasoning_content")}
    calls = objects(item.get("tool_calls")) + objects([item.get("function_call")])
    return common.read_message(sent | {"role": role, "content": content, "tool_calls": calls})


def _unwrapped(item: Json) -> Json:
    """Return a message with its role and content under the usual names."""
    if "from" in item and "value" in item:  # ShareGPT
        return {"content": item["value"]} | item
    for key in ("content", "message"):  # a log's entry, such as an ADK event, around a message
        inner = item.get(key)
        if isinstance(inner, dict) and "role" in inner and inner.keys() & {"content", "parts"}:
            return {name: value for name, value in item.items() if name != key} | inner
    if "lc" in item and isinstance(item.get("kwargs"), dict):  # LangChain's `dumpd`
        item = item["kwargs"]
    # LangChain gives the role as `type`, and may nest the rest under `data`.
    if item.get("type") not in ("human", "ai", "system", "tool") or "role" in item:
        return item
    fields: Json = item["data"] if isinstance(item.get("data"), dict) else item
    return fields | {"role": item["type"]}


def _first_text(item: Json, keys: tuple[str, ...]) -> str:
    found = (value.strip() for value in map(item.get, keys) if isinstance(value, str))
    return next(filter(None, found), "")
