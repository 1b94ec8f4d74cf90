"""Chat transcripts as runs: each message is one act, and all follow one another."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from agtrace.adapters.foreign import Draft, ForeignRun
from agtrace.adapters.transcripts.messages import (
    TOOL,
    USER,
    Message,
    is_message,
    is_silent,
    read_message,
)
from agtrace.errors import AgtraceError
from agtrace.events import Agent, Handoff, Return, Tool

_MESSAGE_LISTS = (
    "history", "messages", "chat_history", "conversation", "conversations", "contents", "events",
    "trajectory", "turns",
)  # fmt: skip
_GOALS = ("question", "goal", "task")


def transcript_runs(documents: list[Any], name: str, time: float) -> list[ForeignRun]:
    """Return a run for each conversation in the JSON values of one file."""
    conversations = list(_conversations(documents))
    names = [name] if len(conversations) == 1 else []
    names = names or [f"{name}#{number}" for number in range(1, len(conversations) + 1)]
    runs = (_run(*found, name, time) for found, name in zip(conversations, names, strict=True))
    return [run for run in runs if run]


def _conversations(items: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Yield each conversation's stated goal and its messages."""
    if any(is_message(item) and not _list_key(item) for item in items):
        yield next(filter(None, map(_goal, items)), None), items
        return
    for item in items:
        if isinstance(item, list):
            yield from _conversations(item)
        elif key := _list_key(item):
            for goal, messages in _conversations(item[key]):
                yield _goal(item) or goal, messages


def _list_key(item: Any) -> str | None:
    keys = _MESSAGE_LISTS if isinstance(item, dict) else ()
    return next((key for key in keys if isinstance(item.get(key), list)), None)


def _goal(item: Any) -> str | None:
    stated = map(item.get, _GOALS) if isinstance(item, dict) else ()
    return next((goal for goal in stated if isinstance(goal, str) and goal.strip()), None)


def _run(goal: Any, items: list[Any], name: str, time: float) -> ForeignRun | None:
    spoken = []
    for number, item in enumerate(items, 1):
        if is_message(item) or is_silent(item):
            spoken.append(item)
        elif not _goal(item):  # JSON Lines may give the question a line of its own
            raise AgtraceError(
                f"message {number} needs a speaker in `name` or `role`, and a `content`."
            )
    messages = [message for item in spoken for message in read_message(item)]
    if all(message.is_request for message in messages):
        return None
    goal = goal or next((said.text for said in messages if said.speaker == USER), None)
    turns = _Turns(Draft(), time)
    for message in messages:
        turns.add(message)
    turns.end_act()
    return turns.draft.run("transcript", name, goal, time, time)


class _Turns:
    """Keeps the latest act open, so that the results of its tool calls fall within it."""

    def __init__(self, draft: Draft, time: float) -> None:
        self.draft = draft
        self._time = time
        self._open: tuple[Agent, Message] | None = None
        self._calls: dict[str, deque[Tool]] = {}
        self._answered: set[int] = set()

    def add(self, message: Message) -> None:
        if message.answers is not None and self._answer(message, message.answers):
            return
        self.end_act()
        marks = {"thought": True} if message.thought else {}
        marks |= {"request": True} if message.is_request else {}
        act = self.draft.add(Agent(agent=message.speaker, arguments=marks, time=self._time))
        self._open = act, message
        for call in message.calls:
            tool = self._tool(act, call["name"], call["arguments"])
            for key in (call["id"] or "", tool.name, ""):  # a result may give either, or neither
                self._calls.setdefault(key, deque()).append(tool)

    def end_act(self) -> None:
        if self._open:
            (act, message), self._open = self._open, None
            if message.to:
                self._within(act, Handoff(to=message.to, via="transfer", payload=message.text))
            self._within(act, Return(of=act.seq, result=message.text))

    def _answer(self, message: Message, key: str) -> bool:
        """End the call that a tool's result answers. Without one, a named sender is an agent."""
        waiting = self._calls.get(key, deque())
        while waiting and waiting[0].seq in self._answered:
            waiting.popleft()
        if waiting:
            tool = waiting.popleft()
            self._answered.add(tool.seq)
        elif message.speaker == TOOL:
            tool = self._tool(self._open and self._open[0], "tool", None)
        else:
            return False
        ending = Return(of=tool.seq, result=message.text)
        if message.failed:
            ending = Return(of=tool.seq, outcome="error", error=message.text)
        ending.agent, ending.act, ending.time = tool.agent, tool.act, self._time
        self.draft.add(ending)
        return True

    def _tool(self, act: Agent | None, name: Any, arguments: Any) -> Tool:
        tool = Tool(name=str(name or "tool"), arguments=arguments)
        self._within(act, tool)
        return tool

    def _within(self, act: Agent | None, event: Handoff | Return | Tool) -> None:
        event.time = self._time
        if act:
            event.agent, event.act = act.agent, act.seq
        self.draft.add(event)
