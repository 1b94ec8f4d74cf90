"""Listening on channels: by the program's own polling, or by redis-py's worker thread."""

import threading
import time
from collections.abc import Callable
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.adapters.redis.exchange import Request, intercept, recording_scope, send, under_way
from agtrace.adapters.redis.words import Sent

Method = Callable[..., Any]

_HEARD = "heard"
"""The turn in which a worker thread's polling brings something."""
_PAUSE = 0.005


def install(client: Any) -> None:
    poll = client.PubSub.parse_response
    intercept(client.PubSub, "parse_response", _listen)
    if not hasattr(client, "PubSubWorkerThread"):
        intercept(client.PubSub, "connect", _connect)
        return

    @patch(client.PubSub, "parse_response")
    def _(recorded: Method) -> Method:
        def parse_response(self: Any, *args: Any, **options: Any) -> Any:
            if isinstance(thread := threading.current_thread(), client.PubSubWorkerThread):
                return _poll_in_worker(thread, self, lambda: poll(self, *args, **options))
            return recorded(self, *args, **options)

        return parse_response


def _connect(pubsub: Any) -> Request:
    return Request(pubsub.connection_pool, [Sent("CONNECT", ())])


def _listen(pubsub: Any, *args: Any, **options: Any) -> Request:
    return Request(pubsub.connection_pool, [Sent("LISTEN", ())], subscriber=f"{id(pubsub):x}")


def _poll_in_worker(thread: Any, pubsub: Any, poll: Callable[[], Any]) -> Any:
    """Record only a poll that brings something: the thread may spin, and no user's code sees it."""
    scope = recording_scope()
    if scope is None:
        return poll()
    source, strand = scope.run.source, scope.strand()
    reply, error = None, None
    if source.hurries:
        # When `stop()` is noticed is chance, so the loop goes on while the recording has more.
        running = thread._running
        running.is_set = lambda: running._flag or source.outcome(strand, _HEARD) is not None
        if source.outcome(strand, _HEARD) is None:
            source.blocked()
            time.sleep(_PAUSE)
            return None
    else:
        try:
            with under_way():
                reply = poll()
        except Exception as raised:
            error = raised
        if reply is None and error is None:
            return None

    def polled() -> Any:
        if error:
            raise error
        return reply

    scope.run.turn(strand, _HEARD)
    return send(_listen(pubsub), polled)
