"""redis-py, sync and async. Each round trip is a `Command`, followed by what it read and wrote."""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from agtrace.adapters.patching import patch
from agtrace.adapters.redis import listeners, outside
from agtrace.adapters.redis.exchange import Request, intercept
from agtrace.adapters.redis.words import Sent
from agtrace.tracer.process import observing

Method = Callable[..., Any]

_LOCK_CALLS = {
    "do_release": "UNLOCK",
    "do_extend": "EXTEND",
    "do_reacquire": "REACQUIRE",
    "owned": "OWNED",
}

_watches: WeakKeyDictionary[Any, dict[str, bool]] = WeakKeyDictionary()
"""For each pipeline, the keys that it watches, and whether it has read each of them since."""


@cache
def install(module: Any) -> None:
    """Hook `redis` or `redis.asyncio`, whose classes have the same parts. A replay asks twice."""
    client, lock = module.client, module.lock.Lock
    patch(client.Redis, "__init__")(_connect_late)
    patch(module.RedisCluster, "__init__")(_unseen_cluster)
    intercept(client.Redis, "execute_command", _command)
    intercept(client.Pipeline, "immediate_execute_command", _under_watch)
    intercept(client.Pipeline, "execute", _pipeline)
    intercept(client.PubSub, "execute_command", _command)
    listeners.install(client)
    # A lock makes up its own token and retries by its own clock, so it is served whole.
    intercept(lock, "acquire", _acquire)
    for method, name in _LOCK_CALLS.items():
        intercept(lock, method, partial(_on_lock, name))


def _command(client: Any, *words: Any, **options: Any) -> Request:
    return Request(client.connection_pool, [Sent.of(words)])


def _under_watch(pipeline: Any, *words: Any, **options: Any) -> Request:
    sent = Sent.of(words)
    if not pipeline.watching:
        _watches[pipeline] = {}
    watched = _watches.setdefault(pipeline, {})
    for key in sent.texts():
        if sent.name == "WATCH":
            watched.setdefault(key, False)
        elif key in watched:
            watched[key] = True

    def if_served() -> None:
        pipeline.watching = sent.name not in pipeline.UNWATCH_COMMANDS

    return Request(pipeline.connection_pool, [sent], if_served=if_served)


def _pipeline(pipeline: Any, raise_on_error: bool = True) -> Request | None:
    stack = pipeline.command_stack
    if not stack and not pipeline.watching:
        return None
    watched = _watches.get(pipeline, {}) if pipeline.watching else {}
    is_transaction = getattr(pipeline, "is_transaction", pipeline.transaction)

    def if_served() -> None:
        pipeline.command_stack, pipeline.scripts = [], set()
        pipeline.watching = pipeline.explicit_transaction = False

    def finish(replies: list[Any]) -> None:
        if raise_on_error:
            pipeline.raise_first_error(stack, replies)

    return Request(
        pipeline.connection_pool,
        [Sent.of(words) for words, _ in stack],
        batch="MULTI" if is_transaction or pipeline.explicit_transaction else "PIPELINE",
        guarded={key for key, was_read in watched.items() if was_read},
        # The commands beside one that failed have run, and only their replies say to what end.
        instead={"raise_on_error": False},
        if_served=if_served,
        finish=finish,
    )


def _on_lock(name: str, lock: Any, *args: Any, **options: Any) -> Request:
    return Request(lock.redis.connection_pool, [Sent(name, (lock.name,))])


def _acquire(lock: Any, *args: Any, token: Any = None, **options: Any) -> Request:
    request = _on_lock("LOCK", lock)

    def finish(acquired: bool) -> None:
        if acquired and request.served:
            lock.local.token = lock.redis.get_encoder().encode(token or os.urandom(16).hex())

    request.finish = finish
    return request


def _connect_late(original: Method) -> Method:
    def construct(self: Any, *args: Any, **options: Any) -> None:
        # Such a client connects as it is made. In a replay it has nothing to connect to.
        if outside.stand_in or ((scope := observing()) and scope.run.replaying):
            options.pop("single_connection_client", None)
        original(self, *args, **options)

    return construct


def _unseen_cluster(original: Method) -> Method:
    def construct(self: Any, *args: Any, **options: Any) -> None:
        if scope := observing():
            scope.gap("the commands of a Redis Cluster client are not traced")
        original(self, *args, **options)

    return construct
