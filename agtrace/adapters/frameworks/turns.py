"""`turn`: one turn of an agent as a block, which is all that a simple adapter needs."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, Self

from agtrace import usercode
from agtrace.adapters.frameworks.answers import Message
from agtrace.adapters.frameworks.common import (
    begin_turn,
    fail_turn,
    finish_turn,
    hand_over,
    top_level,
)
from agtrace.adapters.frameworks.locations import (
    defined_at,
)
from agtrace.adapters.frameworks.relay import setting
from agtrace.tracer.acts import Act
from agtrace.tracer.process import observing
from agtrace.tracer.scope import current
from agtrace.tracer.wrapping import arrive


class turn:
    """Records a block as one turn of an agent: use `with` or `async with`, and set `result`.

    Args:
        name: What findings call the agent.
        input: What it is given, as text or plain messages that are the same in a replay.
        sender: The turn that handed over to this one.
        context: The user's own objects that the agent and its tools share, by name.
        location: The agent's function, or its `file:line`. By default, the line that is running.
    """

    def __init__(
        self,
        name: str,
        input: Any,
        *,
        sender: "turn | None" = None,
        context: Mapping[str, Any] | None = None,
        location: Callable[..., Any] | str | None = None,
    ) -> None:
        self.result: Any = None
        self.last_message: Message | None = None
        """How the answer looks in a history, where that is not simply as its text."""
        self.act: Act | None = None
        self._name, self._input, self._context = name, input, context
        self._sender = sender.act if sender else None
        self._location = defined_at(location) if callable(location) else location
        self._open = ExitStack()

    def __enter__(self) -> Self:
        self._open.enter_context(top_level(self._name))
        if outer := observing():
            sender = self._sender if self._sender and self._sender.run is outer.run else None
            self.act = begin_turn(
                outer,
                self._name,
                {"input": self._input},
                location=self._location or usercode.here(),
                handoffs=[hand_over(sender, self._name, self._input)] if sender else (),
                context=self._context,
            )
        if self.act:
            self._open.enter_context(setting(current, self.act))
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if self.act and error:
            fail_turn(self.act, error)
        elif self.act:
            finish_turn(self.act, self.result, self.last_message)
        self._open.__exit__(kind, error, traceback)

    async def __aenter__(self) -> Self:
        await arrive()
        return self.__enter__()

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        try:
            if error is None and self.act and not self.act.ended:
                await arrive()
        finally:
            self.__exit__(kind, error, traceback)
