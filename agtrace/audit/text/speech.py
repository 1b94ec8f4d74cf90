"""What each agent says to others, without what it merely passes along."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from agtrace.audit.history import History
from agtrace.audit.text.items import answers_by_caller
from agtrace.audit.text.knowledge import Knowledge
from agtrace.events import Agent, Event, Handoff, Model, Propose, Return, Write


class Speech(Struct, frozen=True, gc=False):
    """A message, an answer or a written value."""

    act: Agent
    event: Event
    value: Any
    to: str | None = None
    key: str = ""
    """The key of the state that it was written to."""


def speeches(history: History) -> list[Speech]:
    """Return what was said, in order. Use it with `history.derived`."""
    said = [
        speech
        for act in history.of(Agent)
        if not is_aside(history, act)
        for speech in _speeches_of(history, act)
    ]
    position = history.order.position
    return sorted(said, key=lambda speech: position[speech.event.seq])


def is_aside(history: History, act: Agent) -> bool:
    """Say whether a transcript's message is an agent's thought or the user's request."""
    return history.info.opened.source == "transcript" and bool(act.arguments)


def _speeches_of(history: History, act: Agent) -> Iterator[Speech]:
    """Yield one form of an act's words: a reply is often also returned, written and sent."""
    events = history.events_of(act)
    is_transcript = history.info.opened.source == "transcript"
    via = "transfer" if is_transcript else "message"
    if sent := [event for event in events if isinstance(event, Handoff) and event.via == via]:
        yield from (Speech(act, message, message.payload, message.to) for message in sent)
        return
    if prompts := history.derived(Knowledge).prompts(act):
        reply = prompts[-1].result if isinstance(prompts[-1].result, dict) else {}
        if reply.get("content"):
            yield Speech(act, _end_of(history, prompts[-1]), reply["content"])
        return
    proposals = [event for event in events if isinstance(event, Propose)]
    writes = [event for event in events if isinstance(event, Write) and not event.external]
    for write in proposals or writes:
        # A list that has grown says only its newest item.
        grew = isinstance(write.value, list) and write.value
        yield Speech(act, write, write.value[-1:] if grew else write.value, key=write.key)
    if act.result is not None and not proposals and not _is_relayed(history, act):
        yield Speech(act, _end_of(history, act), act.result)


def _end_of(history: History, call: Agent | Model) -> Event:
    return history.by_seq.get(call.end or 0, call)


def _is_relayed(history: History, act: Agent) -> bool:
    """Say whether an act returns what an agent that it called did, or the state it was given."""
    if isinstance(act.result, dict) and isinstance(act.arguments, dict):
        held = (act.arguments.get(name) for name in act.states)
        if any(isinstance(s, dict) and s and s.keys() <= act.result.keys() for s in held) and any(
            isinstance(event, Write) for event in history.events_of(act)
        ):
            return True
    return any(
        isinstance(answer, Return) and answer.act != act.seq and answer.result == act.result
        for answer in history.derived(answers_by_caller).get(act.seq, ())
    )
