"""Commands outside the run, such as its setup. A replay must answer them without a server too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from agtrace.adapters.redis.words import Sent
from agtrace.events import Aside, Command
from agtrace.tracer import process
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.scribe import snapshot

_ON_AN_EMPTY_SERVER: dict[str, Callable[[], Any]] = {
    **dict.fromkeys(("PING", "FLUSHDB", "FLUSHALL", "XGROUP", "SETEX", "MSET"), lambda: True),
    **dict.fromkeys(("SET", "HMSET"), lambda: True),
    **dict.fromkeys(("DEL", "UNLINK", "EXISTS"), int),
    **dict.fromkeys(("HSET", "LPUSH", "RPUSH", "SADD", "ZADD", "EXPIRE"), lambda: 1),
    **dict.fromkeys(("SUBSCRIBE", "PSUBSCRIBE", "UNSUBSCRIBE"), lambda: None),
    "KEYS": list,
    "SCAN": lambda: (0, []),
}
"""Replies for setup that was not recorded. If one changes the run, the replay diverges there."""


@dataclass(frozen=True)
class Reply:
    """A recorded reply in its stored form, or the error that came instead."""

    result: Any = None
    error: BaseException | None = None


class StandIn(Protocol):
    """What a replay knows of the commands outside its run."""

    def answers(self, scope: Scope | None) -> bool:
        """Say whether a scope is outside the run."""

    def reply_to(self, command: Command) -> Reply | None: ...

    def lacks(self, command: Command) -> None:
        """End the replay, the process or the thread, or return to have the connection refused."""


stand_in: StandIn | None = None


def keep(scope: Scope, command: Command, reply: Reply) -> None:
    """Note a command for the run of a `trace`, if it was sent outside every such run."""
    this = process.start()
    if this.asides.wanted and this.root and scope.run is this.root.run and not scope.run.replaying:
        with shield(scope):
            result, error = snapshot(reply.result), snapshot(reply.error)
            this.asides.add(
                Aside(name=command.name, arguments=command.arguments, result=result, error=error)
            )


def acknowledge(commands: list[Sent]) -> list[Any] | None:
    """Return a reply to each command, if all of them only prepare a server or clear it up."""
    if all(sent.name in _ON_AN_EMPTY_SERVER for sent in commands):
        return [_ON_AN_EMPTY_SERVER[sent.name]() for sent in commands]
    return None
