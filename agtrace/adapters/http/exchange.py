"""One HTTP request and its reply, recorded or served, whichever client sends it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from agtrace import usercode
from agtrace.adapters.http.bodies import (
    Decompress,
    Reply,
    decoded,
    from_stored,
    to_stored,
)
from agtrace.adapters.http.calls import call_for
from agtrace.adapters.http.peers import is_peer
from agtrace.adapters.http.split_secrets import mask_split_secrets
from agtrace.adapters.models.wire import Api, parts_of
from agtrace.adapters.runtime.finalisers import is_finalising
from agtrace.events import Outcome
from agtrace.tracer import services
from agtrace.tracer.effects import begin_request
from agtrace.tracer.process import observing
from agtrace.tracer.run import lock
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.strands import TRANSPORT

T = TypeVar("T")

LARGEST_BODY = 1 << 28
"""A reply longer than this passes through unrecorded, and leaves a gap."""


class Exchange:
    """Call `send`, then pass the reply's chunks through `read`, then `close`."""

    def __init__(self, scope: Scope, api: Api | None) -> None:
        self._scope, self._api = scope, api
        self._size = self._position = 0
        self.reply: Reply | None = None
        self.decompress: Decompress | None = None
        """Set by a client whose chunks are still compressed."""
        self.still_encoded = False
        """Set where the program itself gets the compressed bytes."""
        self.served = scope.answer is not None
        self._outcome: Outcome = "partial"
        self._error: BaseException | None = None
        if scope.answer:
            self._outcome, self._error, stored = scope.answer.ending()
            self.reply = from_stored(stored) if stored else None
        scope.run.unfinished[self] = self._abandon
        scope.home.muted = scope.was_muted  # the program's own code runs between the chunks

    def trace_context(self, url: str, headers: Any) -> dict[str, str]:
        """Return the headers to add to a request that already has these."""
        scope = self._scope
        with shield(scope):
            if not (self._api or self.served) and scope.run.awake and is_peer(url):
                present = {name.lower(): value for name, value in headers.items()}
                return services.context_for(scope.run, scope.seq, present)
        return {}

    @contextmanager
    def context_on(self, request: Any) -> Iterator[None]:
        """Give a request trace context only while it is sent, so that no redirect inherits it."""
        own = request.headers
        if context := self.trace_context(str(request.url), own):
            request.headers = own.copy()
            request.headers.update(context)
        try:
            yield
        finally:
            request.headers = own

    def send(self, live: Callable[[], T]) -> T | None:
        """Return the live response, or None when `reply` holds the recorded one."""
        try:
            response = self._muted(live) if not self.served else None
            if self.served and self.reply is None:
                raise self._error or ConnectionError("The recorded request had no reply.")
        except BaseException as error:
            self.fail(error)
            raise
        self._turn()
        return response

    async def send_async(self, live: Callable[[], Awaitable[T]]) -> T | None:
        try:
            response = await self._muted_async(live() if not self.served else self._serve_head())
        except BaseException as error:
            self.fail(error)
            raise
        self._turn()
        return response

    def read_some(self, live: Callable[[], bytes | None] | None) -> bytes:
        """Return the next part of the body, from `live` or from the recording. Empty at its end."""
        try:
            chunk = self._muted(live or self._next_served)
        except BaseException as error:
            self.fail(error)
            raise
        return self._keep(chunk)

    async def read_some_async(self, live: Callable[[], Awaitable[bytes | None]] | None) -> bytes:
        try:
            chunk = await self._muted_async((live or self._next_served_async)())
        except BaseException as error:
            self.fail(error)
            raise
        return self._keep(chunk)

    def read(self, live: Iterator[bytes] | None) -> Iterator[bytes]:
        """Yield the rest of the body. The exchange stays open if the program stops early."""
        next_chunk = None if live is None else partial(next, filter(None, live), None)
        while chunk := self.read_some(next_chunk):
            yield chunk

    async def read_async(self, live: AsyncIterator[bytes] | None) -> AsyncIterator[bytes]:
        async def next_chunk() -> bytes | None:
            while live and (chunk := await anext(live, None)) is not None:
                if chunk:
                    return chunk
            return None

        while chunk := await self.read_some_async(None if live is None else next_chunk):
            yield chunk

    @property
    def is_read(self) -> bool:
        """Whether all of a served body has been handed out."""
        return self._position >= len(self.reply.chunks if self.reply else ())

    async def close_async(self, live: Callable[[], Awaitable[object]] | None) -> None:
        """Close the connection, if there is one, and end the exchange."""
        # Ending first keeps the event where a replay, which has nothing to close, will put it.
        self.close()
        if is_finalising():
            if live:
                await self._muted_async(live())
            return
        # Closing takes a moment, and a timeout can strike then too.
        cancelled = self._scope.run.source.outcome(self._scope.strand(), "closed") == "cancelled"
        outcome = "cancelled"
        try:
            await self._muted_async(self._arrive(cancelled) if live is None else live())
            outcome = ""
        finally:
            self._turn(f"closed={outcome}")

    def fail(self, error: BaseException) -> None:
        if type(error).__name__ == "CancelledError":
            self._end("cancelled", None)
        else:
            self._end("error", error)

    def _abandon(self) -> None:
        """End a reply that the program never closed, so that its status and headers are kept."""
        if self.reply:
            self.close()

    def close(self, complete: bool = False) -> None:
        if not complete and is_finalising():  # at no fixed moment, so the run's end closes it
            return
        # A vendor's SDK closes a stream at its end marker, without reading on.
        complete |= bool(self.reply and b"data: [DONE]" in b"".join(self.reply.chunks[-2:]))
        self._end(self._outcome if self.served else "ok" if complete else "partial", None)

    def _end(self, outcome: Outcome, error: BaseException | None) -> None:
        scope, reply, stored, result = self._scope, self.reply, None, None
        if scope.ended:
            return
        scope.run.unfinished.pop(self, None)
        with shield(scope):
            if self._size > LARGEST_BODY:
                scope.gap(f"a reply of more than {LARGEST_BODY >> 20} MB was not stored")
            elif reply:
                as_read = self.served or self.still_encoded
                stored = to_stored(reply if as_read else decoded(reply, self.decompress))
                if self._api and reply.status < 400 and isinstance(stored["body"], str):
                    result = self._api.reply(parts_of(stored["body"]))
                    with lock:
                        if scope.run.masker.mask(result) != result:
                            mask_split_secrets(stored, scope.run.masker)
        scope.home = scope.strand()
        scope.was_muted = scope.home.muted
        scope.end(outcome, result, error, stored)

    def _keep(self, chunk: bytes | None) -> bytes:
        if not chunk:
            self.close(complete=True)
            return b""
        self._size += len(chunk)
        if self.reply and not self.served:
            self.reply.chunks.append(bytes(chunk))
            if self._size > LARGEST_BODY:
                self.reply.chunks.clear()
        self._turn()
        return chunk

    def _turn(self, what: str = "reply") -> None:
        # The program runs again from here, so its place in the schedule matters.
        if not (strand := self._scope.strand()).muted:
            self._scope.run.turn(strand, what)

    def _muted(self, step: Callable[[], T]) -> T:
        strand = self._scope.strand()
        before, strand.muted = strand.muted, self._scope.seq
        try:
            return step()
        finally:
            strand.muted = before

    async def _muted_async(self, step: Awaitable[T]) -> T:
        strand = self._scope.strand()
        before, strand.muted = strand.muted, self._scope.seq
        try:
            return await step
        finally:
            strand.muted = before

    async def _arrive(self, cancelled: bool = False) -> None:
        await self._scope.run.source.arrive(self._scope.strand(), cancelled)

    async def _serve_head(self) -> None:
        await self._arrive(self.reply is None and self._outcome == "cancelled")
        if self.reply is None:
            raise self._error or ConnectionError("The recorded request had no reply.")

    def _next_served(self) -> bytes | None:
        if self.reply and not self.is_read:
            self._position += 1
            return self.reply.chunks[self._position - 1]
        if self._error and not self._scope.ended:
            raise self._error
        if self._outcome == "partial" and self._scope.answer and not self._scope.ended:
            self._scope.answer.exhausted()
        return None

    async def _next_served_async(self) -> bytes | None:
        await self._arrive(self.is_read and self._outcome == "cancelled")
        return self._next_served()


def begin(method: str, url: str, content_type: str, body: bytes | None) -> Exchange | None:
    """Start recording a request, or return None to leave it alone. A None body was streamed.

    Request headers are not stored: they hold credentials, and values that differ on every run.
    """
    outer = observing()
    if outer is None or outer.strand().muted == TRANSPORT:
        return None
    try:
        if body is None:
            outer.gap("the body of a streamed upload was not recorded")
        event, api = call_for(method, url, content_type, body or b"")
        event.location = usercode.here()
        return Exchange(begin_request(outer, event), api)
    except Exception as error:
        outer.gap(error)
        return None
