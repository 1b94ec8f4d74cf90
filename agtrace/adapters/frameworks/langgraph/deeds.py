"""What a tool does to its graph: it streams, writes to channels, and fills a store in memory."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from langgraph._internal._constants import CONF, CONFIG_KEY_RUNTIME, CONFIG_KEY_SEND, RESUME
from langgraph.config import get_store, get_stream_writer
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from agtrace.adapters.frameworks.langgraph.node import Node, active
from agtrace.adapters.patching import patch
from agtrace.adapters.runtime.draws import deeds, note_deed

Method = Callable[..., Any]

_STREAM, _SEND, _PUT = "langgraph.stream", "langgraph.send", "langgraph.put"


class _Writer(partial[None]):
    def __call__(self, /, chunk: Any) -> None:
        note_deed(_STREAM, chunk)
        self.func(chunk)


def install() -> None:
    apply = InMemoryStore._apply_put_ops
    patch(InMemoryStore, "_apply_put_ops")(_apply_puts)

    def put(namespace: tuple[str, ...], key: str, value: Any, vectors: Any) -> None:
        store: Any = get_store()
        store._vectors[namespace][key] = vectors
        apply(store, {(namespace, key): PutOp(namespace, key, value)})

    deeds[_PUT] = put
    deeds[_SEND] = lambda writes: cast(Node, active.get()).task.writes.extend(writes)
    deeds[_STREAM] = lambda chunk: cast(_Writer, get_stream_writer()).func(chunk)


def watch_stream(config: Any) -> None:
    runtime = config[CONF][CONFIG_KEY_RUNTIME]
    if type(runtime.stream_writer) is not _Writer:  # a subgraph has its parent's
        watched = runtime.override(stream_writer=_Writer(runtime.stream_writer))
        config[CONF][CONFIG_KEY_RUNTIME] = watched


def watch_sends(config: Any) -> None:
    """Follow the writes that a task's tools make past its result, as `push_message` does."""
    original = config[CONF][CONFIG_KEY_SEND]

    def send(writes: Any) -> None:
        if writes and writes[0][0] != RESUME:  # an interrupt is served with its tool
            note_deed(_SEND, writes)
        original(writes)

    config[CONF][CONFIG_KEY_SEND] = send


def _apply_puts(original: Method) -> Method:
    def apply_put_ops(self: Any, put_ops: Any) -> None:
        original(self, put_ops)
        with suppress(RuntimeError, KeyError):  # outside a graph
            for (namespace, key), op in put_ops.items() if get_store() is self else ():
                note_deed(_PUT, namespace, key, op.value, self._vectors[namespace].get(key, {}))

    return apply_put_ops
