"""Finds the earlier turns whose answers the program has put into a later turn's input.

Most frameworks know nothing of such a handoff: the program passes on a history, or builds a prompt.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agtrace import usercode
from agtrace.adapters.models.wire import json_or_text
from agtrace.events import Handoff
from agtrace.tracer.run import Run
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import snapshot

Message = dict[str, Any]
"""`{role, content}` and, where they apply, `name` and `tool_calls: [{name, arguments}]`."""

_REMEMBERED = 32
_SHORTEST_QUOTE = 16


class _Answer(NamedTuple):
    agent: str
    act: int
    returned: int
    text: str
    last_message: Message | None


_answers: WeakKeyDictionary[Run, deque[_Answer]] = WeakKeyDictionary()


def tool_call(name: str, arguments: Any) -> Message:
    """Return the message in which a model calls a tool. Its arguments may be JSON text."""
    call = {
        "name": name,
        "arguments": json_or_text(arguments) if type(arguments) is str else arguments,
    }
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def remember(act: Scope, result: Any, last_message: Message | None) -> None:
    """Keep the answer of a turn that has just ended."""
    text = result if type(result) is str else (last_message or {}).get("content") or ""
    answer = _Answer(str(act.agent), act.seq, act.strand().last, text.strip(), last_message)
    _answers.setdefault(act.run, deque(maxlen=_REMEMBERED)).append(answer)


def hand_over_answers(act: Scope, given: Any) -> Iterator[int]:
    """Emit a handoff from the agent whose history `given` continues, and each that it quotes."""
    messages = _messages(given)
    replies = [at for at, message in enumerate(messages) if message.get("role") == "assistant"]
    last_reply = messages[replies[-1]] if replies else None
    since = messages[replies[-1] + 1 :] if replies else messages
    prompt = "\n".join(str(message.get("content")) for message in since)
    passed = {act.agent, act.outer and act.outer.agent}
    for answer in reversed(list(_answers.get(act.run, ()))):
        continued = last_reply is not None and _is_same(last_reply, answer)
        quoted = len(answer.text) >= _SHORTEST_QUOTE and answer.text in prompt
        if continued:
            last_reply = None
        if answer.agent not in passed and (continued or quoted):
            passed.add(answer.agent)
            event = Handoff(to=str(act.agent), via="transfer" if continued else "result")
            event.agent, event.act = answer.agent, answer.act
            event.location = usercode.here() or act.location
            event.payload = snapshot(given if continued else {"input": given})
            act.home.follow({f"result{answer.returned}": answer.returned})
            yield act.run.emit(event, act.home)


def _messages(given: Any) -> list[Message]:
    if type(given) is str:
        return [{"role": "user", "content": given}]
    return [item for item in given if type(item) is dict] if type(given) is list else []


def _is_same(reply: Message, answer: _Answer) -> bool:
    text = reply.get("content")
    return reply == answer.last_message or (type(text) is str and text.strip() == answer.text != "")
