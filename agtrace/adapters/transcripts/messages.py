"""One message of a transcript, however it spells its speaker and content."""

import re
from dataclasses import dataclass
from typing import Any

from agtrace.adapters.models import openai_chat
from agtrace.adapters.models.wire import Json

USER = "user"
_NAMES = ("name", "source", "sender", "speaker", "agent", "author")
_ROLES = ("role", "from")
_CONTENTS = ("content", "text", "value", "message", "parts", "tool_calls")
_NOTE = re.compile(r"([^()]+)\(([^()]*)\)")


@dataclass(frozen=True)
class Message:
    speaker: str
    text: str
    to: str | None = None
    thought: bool = False
    calls: tuple[Json, ...] = ()
    answers: str | None = None
    failed: bool = False

    @property
    def is_request(self) -> bool:
        return self.speaker in (USER, "system")


def is_message(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and bool(_first_text(item, (*_NAMES, *_ROLES)))
        and any(key in item for key in _CONTENTS)
    )


def read_message(item: Json) -> list[Message]:
    role, note = _first_text(item, _ROLES), ""
    if noted := _NOTE.fullmatch(role):
        role, note = noted[1].strip(), noted[2].strip()
    said = openai_chat.message(item)
    speaker = _first_text(item, _NAMES) or role
    to = note[2:].strip() if note.startswith("->") else None
    return [
        Message(
            USER if speaker.lower() in ("human", "user") else speaker,
            said["content"],
            to,
            thought=bool(note) and not to,
            calls=tuple(said.get("tool_calls", ())),
            answers=str(said.get("tool_call_id")) if role == "tool" else None,
        )
    ]


def _first_text(item: Json, keys: tuple[str, ...]) -> str:
    found = (value.strip() for value in map(item.get, keys) if isinstance(value, str))
    return next(filter(None, found), "")
