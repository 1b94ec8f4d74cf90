"""What each model call was shown, beside what the agent before it was shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agtrace.events import Model

Message = dict[str, Any]


@dataclass(frozen=True)
class Conversation:
    """One model call. Messages are compared by what they say, since a handoff changes roles."""

    call: Model
    earlier: Model | None
    """The latest call by another agent, or where there is none, the call before."""
    messages: list[tuple[Message, bool]]
    """Each message sent, and whether the earlier call was without it."""
    unseen: list[Message]
    """What the earlier call was shown or answered, and this one was not shown."""


def conversation(calls: Sequence[Model], at: int) -> Conversation:
    call, before = calls[at], calls[:at][::-1]
    earlier = next((c for c in before if c.agent != call.agent), before[0] if before else None)
    sent = messages_of(call)
    if earlier is None:
        return Conversation(call, None, [(message, False) for message in sent], [])
    had = [*messages_of(earlier), *filter(None, [reply_of(earlier)])]
    known, shown = set(map(_said, had)), list(map(_said, sent))
    everything = "\0".join(shown)
    return Conversation(
        call,
        earlier,
        [(message, said not in known) for message, said in zip(sent, shown, strict=True)],
        [message for message in had if _said(message) not in everything],
    )


def messages_of(call: Model) -> list[Message]:
    sent = call.messages if isinstance(call.messages, list) else filter(None, [call.messages])
    return [m if isinstance(m, dict) else {"role": "user", "content": m} for m in sent]


def reply_of(call: Model) -> Message | None:
    if call.result is None:
        return None
    reply = call.result if isinstance(call.result, dict) else {"content": call.result}
    return {"role": "assistant", **reply}


def tool_calls_of(message: Message) -> list[tuple[Any, Any]]:
    """Return the name and arguments of each tool that a message asks for."""
    calls = message.get("tool_calls")
    found = [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
    return [(call.get("name"), call.get("arguments")) for call in found]


def _said(message: Message) -> str:
    parts = [message.get("content") or "", *tool_calls_of(message)]
    return "".join(p.strip() if isinstance(p, str) else repr(p) for p in parts)
