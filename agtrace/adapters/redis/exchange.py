"""One round trip to Redis, recorded or served, whether the client is sync or async."""

import inspect
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any

from agtrace import usercode
from agtrace.adapters.patching import patch
from agtrace.adapters.redis import keys, messages, outside, postmarks, stored
from agtrace.adapters.redis.words import Sent
from agtrace.adapters.runtime.children import count_writes
from agtrace.events import Access, Command, Event, Handoff, Receive, Write
from agtrace.tracer.effects import begin_request
from agtrace.tracer.process import observing
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, current, shield
from agtrace.tracer.scribe import snapshot
from agtrace.tracer.secrets.names import looks_generated
from agtrace.tracer.strands import TRANSPORT
from agtrace.tracer.wrapping import arrive, perform, perform_async

_MEANINGS: dict[str, Callable[[Sent, Any], Iterator[Event]]] = {
    name: meaning
    for table in (keys.MEANINGS, messages.MEANINGS)
    for names, meaning in table.items()
    for name in names.split()
}
_GO_BETWEENS = sys.stdlib_module_names | {
    "agtrace", "anyio", "ddtrace", "fakeredis", "opentelemetry", "redis", "sentry_sdk", "wrapt",
}  # fmt: skip
"""Packages that only pass a command on for their caller."""

_under_way: ContextVar[bool] = ContextVar("agtrace.redis", default=False)


@dataclass(slots=True)
class Request:
    """What one call of redis-py sends."""

    pool: Any
    commands: list[Sent]
    batch: str = ""
    """The name of a pipeline, whose reply is a list with an item for each command."""
    guarded: set[str] = field(default_factory=set)
    """The keys that were read under the `WATCH` which guards this."""
    subscriber: str = ""
    """Tells the subscriptions of one process apart."""
    instead: dict[str, Any] | None = None
    """The arguments to make the call with, in place of the program's."""
    if_served: Callable[[], None] = lambda: None
    """Does what redis-py would have done to its own object."""
    finish: Callable[[Any], None] = lambda reply: None
    served: bool = False

    def each(self, convert: Callable[[Sent, Any], Any], reply: Any) -> Any:
        """Convert the reply to each command."""
        if self.batch:
            return list(map(convert, self.commands, reply))
        return convert(self.commands[0], reply)


def intercept(cls: type, name: str, describe: Callable[..., Request | None]) -> None:
    """Make a method an effect. `describe` is given its arguments, and says what it will send."""
    original = getattr(cls, name)

    def prepare(*args: Any, **options: Any) -> tuple[Request | None, Callable[[], Any]]:
        request = None
        if scope := recording_scope():
            with shield(scope):
                request = describe(*args, **options)
        elif outside.stand_in and not _under_way.get():
            request = describe(*args, **options)
        if request and request.instead:
            return request, partial(original, args[0], **request.instead)
        return request, partial(original, *args, **options)

    def method(*args: Any, **options: Any) -> Any:
        request, live = prepare(*args, **options)
        return send(request, live) if request else live()

    async def coroutine(*args: Any, **options: Any) -> Any:
        request, live = prepare(*args, **options)
        return await (_send_async(request, live) if request else live())

    patch(cls, name)(lambda _: coroutine if inspect.iscoroutinefunction(original) else method)


def recording_scope() -> Scope | None:
    """Return the scope to record a call into. What redis-py sends on its behalf is part of it."""
    scope = None if _under_way.get() else observing()
    return None if scope and scope.strand().muted == TRANSPORT else scope


@contextmanager
def under_way() -> Iterator[None]:
    _under_way.set(True)
    try:
        yield
    finally:
        _under_way.set(False)


def send(request: Request, live: Callable[[], Any]) -> Any:
    def body() -> Any:
        with under_way():
            return exchange.label(live()) if exchange else live()

    if served := _served_outside(request):
        return served.result
    if exchange := _begin(request):
        with exchange.noting_errors():
            reply = exchange.conclude(perform(exchange.effect, body))
    else:
        reply = body()
    request.finish(reply)
    return reply


async def _send_async(request: Request, live: Callable[[], Awaitable[Any]]) -> Any:
    async def body() -> Any:
        with under_way():
            return exchange.label(await live()) if exchange else await live()

    await arrive()
    if served := _served_outside(request):
        return served.result
    if exchange := _begin(request):
        with exchange.noting_errors():
            reply = exchange.conclude(await perform_async(exchange.effect, body))
    else:
        reply = await body()
    request.finish(reply)
    return reply


def _served_outside(request: Request) -> outside.Reply | None:
    """In a replay, return the reply to a command that is no part of the run."""
    stand_in = outside.stand_in
    if not stand_in or not stand_in.answers(observing()):
        return None
    command = _describe(request)
    recorded = stand_in.reply_to(command)
    made_up = None if recorded else outside.acknowledge(request.commands)
    if not recorded and made_up is None:
        stand_in.lacks(command)
        return None
    request.served = True
    request.if_served()
    if recorded and recorded.error:
        raise recorded.error
    if recorded:
        reply = request.each(stored.unlabelled, recorded.result)
    else:
        reply = made_up if request.batch or not made_up else made_up[0]
    request.finish(reply)
    return outside.Reply(reply)


class _Exchange:
    def __init__(self, outer: Scope, request: Request) -> None:
        self._outer, self._request = outer, request
        self._event = _describe(request)
        given = [word for sent in request.commands for word in stored.credentials(sent)[-1:]]
        for password in (request.pool.connection_kwargs.get("password"), *given):
            if looks_generated(password):  # to know it in an error's message too
                with lock:
                    outer.run.masker.mask_of(password)
        self._is_postmarked = not self._event.library and postmarks.is_wanted(outer)
        for sent in request.commands if self._is_postmarked else ():
            for message in messages.outgoing(sent):
                if isinstance(message, Handoff):
                    postmarks.stamp(outer, message)
        self.effect = begin_request(outer, self._event)
        count_writes(outer.run)
        request.served = self.effect.answer is not None
        if request.served:
            request.if_served()

    def label(self, reply: Any) -> Any:
        """Return a live reply as it is to be stored."""
        # The pool's own lock would put every task that shares a client in one order.
        self.effect.home.pending.clear()
        return self._request.each(stored.labelled, reply)

    def conclude(self, result: Any) -> Any:
        """Return the reply, and record what it shows that the commands did."""
        request, reply = self._request, self._request.each(stored.unlabelled, result)
        outside.keep(self._outer, self._event, outside.Reply(result))
        with shield(self._outer):
            replies = reply if request.batch else [reply]
            for sent, answer in zip(request.commands, replies, strict=True):
                meaning = None if self._event.library else _MEANINGS.get(sent.name)
                if meaning and not isinstance(answer, Exception):
                    for event in meaning(sent, answer):
                        self._emit(event)
        return reply

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            outside.keep(self._outer, self._event, outside.Reply(error=error))
            raise

    def _emit(self, event: Any) -> None:
        event.location = self._event.location
        if isinstance(event, Access):
            # A replay may be given another address. Loading tells servers apart by their commands.
            event.state = f"redis:///{self._event.server.rpartition('/')[2]}"
        if isinstance(event, Write) and event.via == "set":
            event.via = "atomic" if event.path[0] in self._request.guarded else "set"
        event.external.group = self._request.subscriber or event.external.group
        if isinstance(event, Receive) and self._is_postmarked:
            self._follow(postmarks.scope_for(self._outer, event))
        self._outer.emit(event)

    def _follow(self, scope: Scope) -> None:
        """Go on in the part of another run, where a delivery needs its command too."""
        if scope is not self._outer:
            self._outer = scope
            current.set(scope)
            begin_request(scope, _describe(self._request)).finish(None)


def _begin(request: Request) -> _Exchange | None:
    if outer := recording_scope():
        with shield(outer):
            return _Exchange(outer, request)
    return None


def _describe(request: Request) -> Command:
    commands, settings = request.commands, request.pool.connection_kwargs
    address = settings.get("path") or f"{settings.get('host', '')}:{settings.get('port', 6379)}"
    if request.batch:
        arguments = [{sent.name: stored.arguments_of(sent)} for sent in commands]
    else:
        arguments = stored.arguments_of(commands[0])
    return Command(
        name=request.batch or commands[0].name,
        server=f"redis://{address}/{settings.get('db') or 0}",
        arguments=snapshot(arguments or None),
        awaits=tuple(place for sent in commands for place in messages.awaited(sent)),
        expires=tuple(key for sent in commands for key in keys.expiring(sent)),
        library=_library(sys._getframe()),
        location=usercode.here(),
    )


def _library(frame: FrameType | None) -> str | None:
    """Return the package on whose own account a command is sent, as a task queue's would be."""
    while frame is not None and not usercode.is_users_frame(frame):
        module = str(frame.f_globals.get("__name__"))
        if module == "asyncio.events":  # a task of its own, as under `gather`
            break
        if (package := module.partition(".")[0]) not in _GO_BETWEENS:
            return package
        frame = frame.f_back
    return None
