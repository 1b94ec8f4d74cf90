"""One HTTP request and its reply, recorded or served, whichever client sends it."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any, TypeVar
from urllib.parse import urlsplit

from agtrace import usercode
from agtrace.adapters import models
from agtrace.adapters.models.wire import Api, json_or_text, parts_of
from agtrace.adapters.patching import shield
from agtrace.events import Call, Http, Model, Outcome
from agtrace.tracer.effects import begin_request
from agtrace.tracer.process import observing
from agtrace.tracer.scope import Scope
from agtrace.tracer.scribe import snapshot

T = TypeVar("T")

_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
LARGEST_BODY = 1 << 28
"""A reply longer than this passes through unrecorded, and leaves a gap."""


@dataclass
class Reply:
    """A reply as the program's client reads it: its chunks are already decompressed."""

    status: int
    headers: list[tuple[str, str]]
    chunks: list[bytes] = field(default_factory=list)
    reason: str | None = None


class Exchange:
    """Call `send`, then pass the reply's chunks through `read`, then `close`."""

    def __init__(self, scope: Scope, api: Api | None) -> None:
        self._scope, self._api, self._size = scope, api, 0
        self.reply: Reply | None = None
        self.decompress: Callable[[list[bytes]], list[bytes]] | None = None
        """Set by a client whose chunks are still compressed."""
        self.served = scope.answer is not None
        self._outcome: Outcome = "partial"
        self._error: BaseException | None = None
        if scope.answer:
            self._outcome, self._error, stored = scope.answer.ending()
            self.reply = _from_stored(stored) if stored else None
        scope.home.muted = scope.was_muted  # the program's own code runs between the chunks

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

    def read(self, live: Iterator[bytes] | None) -> Iterator[bytes]:
        """Yield the body: from `live` while recording it, or from the recording."""
        chunks = self._served_chunks() if live is None else live
        try:
            while (chunk := self._muted(lambda: next(chunks, None))) is not None:
                self._keep(chunk)
                yield chunk
        except BaseException as error:
            self.fail(error)
            raise
        self.close(complete=True)

    async def read_async(self, live: AsyncIterator[bytes] | None) -> AsyncIterator[bytes]:
        chunks = self._served_chunks_async() if live is None else live
        try:
            while (chunk := await self._muted_async(anext(chunks, None))) is not None:
                self._keep(chunk)
                yield chunk
        except GeneratorExit:
            raise  # the loop finalises a dropped generator late; `close` marks the real end
        except BaseException as error:
            self.fail(error)
            raise
        self.close(complete=True)

    async def close_async(self, live: Callable[[], Awaitable[object]] | None) -> None:
        """Close the connection, if there is one, and end the exchange."""
        # Ending first keeps the event where a replay, which has nothing to close, will put it.
        self.close()
        try:
            await self._muted_async(self._arrive() if live is None else live())
        finally:
            self._turn()

    def fail(self, error: BaseException) -> None:
        if isinstance(error, GeneratorExit):
            self.close()
        elif type(error).__name__ == "CancelledError":
            self._end("cancelled", None)
        else:
            self._end("error", error)

    def close(self, complete: bool = False) -> None:
        self._end(self._outcome if self.served else "ok" if complete else "partial", None)

    def _end(self, outcome: Outcome, error: BaseException | None) -> None:
        scope, reply, stored, result = self._scope, self.reply, None, None
        if scope.ended:
            return
        with shield(scope):
            if self._size > LARGEST_BODY:
                scope.gap(f"a reply of more than {LARGEST_BODY >> 20} MB was not stored")
            elif reply:
                stored = _stored(reply, None if self.served else self.decompress)
                if self._api and reply.status < 400 and isinstance(stored["body"], str):
                    result = self._api.reply(parts_of(stored["body"]))
        scope.home = scope.strand()
        scope.was_muted = scope.home.muted
        scope.end(outcome, result, error, stored)

    def _keep(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self.reply and not self.served:
            self.reply.chunks.append(bytes(chunk))
            if self._size > LARGEST_BODY:
                self.reply.chunks.clear()
        self._turn()

    def _turn(self) -> None:
        # The program runs again from here, so its place in the schedule matters.
        if not (strand := self._scope.strand()).muted:
            self._scope.run.turn(strand, "reply")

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

    def _served_chunks(self) -> Iterator[bytes]:
        yield from self.reply.chunks if self.reply else ()
        if self._error:
            raise self._error
        if self._outcome == "partial" and self._scope.answer:
            self._scope.answer.exhausted()

    async def _served_chunks_async(self) -> AsyncIterator[bytes]:
        for chunk in self.reply.chunks if self.reply else ():
            await self._arrive()
            yield chunk
        await self._arrive(self._outcome == "cancelled")
        if self._error:
            raise self._error
        if self._outcome == "partial" and self._scope.answer:
            self._scope.answer.exhausted()


def begin(method: str, url: str, content_type: str, body: bytes | None) -> Exchange | None:
    """Start recording a request, or return None to leave it alone. A None body was streamed.

    Request headers are not stored: they hold credentials, and values that differ on every run.
    """
    outer = observing()
    if outer is None:
        return None
    try:
        if body is None:
            outer.gap("the body of a streamed upload was not recorded")
        content = _content(body or b"", content_type)
        path = urlsplit(url).path
        event: Call
        if api := models.api_for(path, content):
            request = api.request(path, content)
            event = Model(name=request.model, api=api.__name__.rpartition(".")[2], url=url)
            event.messages, event.options = snapshot(request.messages), snapshot(request.options)
        else:
            event = Http(name=method, url=url, body=snapshot(content or None))
        event.location = usercode.here()
        return Exchange(begin_request(outer, event), api)
    except Exception as error:
        outer.gap(error)
        return None


def _content(body: bytes, content_type: str) -> Any:
    if boundary := re.search(r'boundary="?([^";]+)', content_type):
        body = body.replace(boundary[1].encode(), b"boundary")  # clients pick one at random
    text = _text_or_bytes(body)
    if "json" not in content_type:
        return text
    if b"0" * 19 in body.translate(_DIGITS):  # orjson would round so long an integer
        with suppress(ValueError):
            return json.loads(text)
    return json_or_text(text)


def _text_or_bytes(body: bytes) -> str | bytes:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body


def _stored(reply: Reply, decompress: Callable[[list[bytes]], list[bytes]] | None) -> Any:
    headers, chunks = reply.headers, reply.chunks
    if any(name.lower() == "content-encoding" for name, _ in headers):
        chunks = decompress(chunks) if decompress else chunks
        headers = [h for h in headers if h[0].lower() not in ("content-encoding", "content-length")]
    stored = {"status": reply.status, "reason": reply.reason, "headers": list(map(list, headers))}
    return stored | {"body": _text_or_bytes(b"".join(chunks)), "chunks": list(map(len, chunks))}


def _from_stored(stored: dict[str, Any]) -> Reply:
    body = stored["body"] if isinstance(stored["body"], bytes) else stored["body"].encode()
    # A stand-in for a secret may be a few bytes off, so the last chunk takes what is left.
    cuts = [*accumulate(stored["chunks"][:-1], initial=0), len(body)] if stored["chunks"] else []
    chunks = [body[start:end] for start, end in pairwise(cuts)]
    headers = [(name, value) for name, value in stored["headers"]]
    return Reply(stored["status"], headers, chunks, stored["reason"])
