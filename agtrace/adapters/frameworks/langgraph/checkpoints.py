"""Checkpointers that keep their threads in a database.

A run records what it finds there from before it began. A replay starts from that and saves to
memory, so it leaves the database as it is, and a fork reads its own checkpoints back.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver

from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.frameworks.storage import unscheduled
from agtrace.adapters.patching import patch
from agtrace.tracer.effects import draw
from agtrace.tracer.process import observing
from agtrace.tracer.run import Run
from agtrace.tracer.scope import Scope, shield
from agtrace.tracer.wrapping import arrive
from agtrace.usercode import is_users_module

Method = Callable[..., Any]

_WRITES = ("put", "put_writes", "delete_thread")
_UPKEEP = ("delete_for_runs", "copy_thread", "prune")
_DERIVED = ("get_delta_channel_history", "get_transcript")
"""These reach back through checkpoints that the run never asked for."""
_DONE = "checkpoint"

_under_way: ContextVar[bool] = ContextVar("agtrace_checkpointer", default=False)


class _Known:
    """The checkpoints of one saver that one run has read or written."""

    def __init__(self, saver: Any, replaying: bool) -> None:
        self.keys: set[tuple[Any, ...]] = set()
        self.copy: Any = InMemorySaver(serde=saver.serde) if replaying else None

    def add(self, config: Any) -> None:
        self.keys.add(_key(config))

    def learn(self, saved: Any) -> None:
        self.add(saved.config)
        if self.copy:
            before = {"configurable": {**saved.config["configurable"], "checkpoint_id": None}}
            checkpoint, parent = saved.checkpoint, saved.parent_config or before
            self.copy.put(parent, checkpoint, saved.metadata, checkpoint["channel_versions"])
            writes = defaultdict(list)
            for task, *write in saved.pending_writes or ():
                writes[task].append(write)
            for task, own in writes.items():
                self.copy.put_writes(saved.config, own, task)


class _Call:
    """One call of a saver's method, up to and after what it does live."""

    def __init__(self, scope: Scope, saver: Any, name: str, args: Any, kwargs: Any) -> None:
        self.scope, self._name, self._args, self._kwargs = scope, name, args, kwargs
        self._config = args[0] if args else kwargs.get("config")
        runs = _runs_of(saver)
        self._known = runs.get(scope.run) or runs.setdefault(
            scope.run, _Known(saver, scope.run.replaying)
        )
        is_new = name == "get_tuple" and _key(self._config) not in self._known.keys
        self.is_recorded = is_new or name in ("list", *_DERIVED)
        self.is_live = not scope.run.replaying or (
            self.is_recorded and not scope.run.source.hurries
        )

    def conclude(self, result: Any) -> Any:
        name, known = self._name, self._known
        if name in _DERIVED:
            return draw(f"checkpointer.{name}", lambda: result)
        if self.is_recorded:
            with shield(self.scope):
                found = filter(None, result if name == "list" and result else [result])
                earlier = [one._asdict() for one in found if _key(one.config) not in known.keys]
                for fields in draw(f"checkpointer.{name}", lambda: earlier):
                    known.learn(CheckpointTuple(**fields))
        if known.copy and name not in _UPKEEP:
            result = getattr(known.copy, name)(*self._args, **self._kwargs)
        if name in ("get_tuple", "put"):
            with shield(self.scope):
                known.add(result if name == "put" else self._config)
        return result


def install() -> None:
    for name in ("get_tuple", "list", *_WRITES, *_UPKEEP, *_DERIVED):
        makers = (_list, _list_async) if name == "list" else (_method, _coroutine)
        for method, make in zip((name, f"a{name}"), makers, strict=True):
            if hasattr(BaseCheckpointSaver, method):
                patch_subclasses(BaseCheckpointSaver, method, partial(make, name), _is_durable)
    if hasattr(BaseCheckpointSaver, "with_allowlist"):
        patch(BaseCheckpointSaver, "with_allowlist")(_clone)


def _is_durable(cls: type) -> bool:
    return not (issubclass(cls, InMemorySaver) or is_users_module(cls.__module__))


def _runs_of(saver: Any) -> WeakKeyDictionary[Run, _Known]:
    return vars(saver).setdefault("_agtrace_runs", WeakKeyDictionary())  # type: ignore[no-any-return]


def _key(config: Any) -> tuple[Any, ...]:
    """With no id, it stands for the latest checkpoint."""
    names = config.get("configurable", {})
    return str(names.get("thread_id")), names.get("checkpoint_ns", ""), names.get("checkpoint_id")


def _clone(original: Method) -> Method:
    def with_allowlist(self: Any, *args: Any, **kwargs: Any) -> Any:
        _runs_of(self)  # which the copy then shares
        return original(self, *args, **kwargs)

    return with_allowlist


def _begin(saver: Any, name: str, args: Any, kwargs: Any) -> _Call | None:
    if not _under_way.get() and (scope := observing()):
        with shield(scope):
            return _Call(scope, saver, name, args, kwargs)
    return None


def _perform(call: _Call | None, live: Callable[[], Any]) -> Any:
    if call is None:
        return live()
    with unscheduled(), setting(_under_way, True):
        result = live() if call.is_live else None
    return call.conclude(result)


async def _perform_async(call: _Call | None, live: Callable[[], Awaitable[Any]]) -> Any:
    if call is None:
        return await live()
    with unscheduled(), setting(_under_way, True):
        result = await live() if call.is_live else None
    # A replay takes as long as the database did, or whoever waits for this would get ahead.
    run, strand = call.scope.run, call.scope.strand()
    if call.is_recorded or run.source.outcome(strand, _DONE) is not None:
        await arrive()
    if not strand.muted:
        run.turn(strand, _DONE)
    return call.conclude(result)


def _method(name: str, original: Method) -> Method:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _perform(_begin(self, name, args, kwargs), partial(original, self, *args, **kwargs))

    return method


def _coroutine(name: str, original: Method) -> Method:
    async def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        live = partial(original, self, *args, **kwargs)
        return await _perform_async(_begin(self, name, args, kwargs), live)

    return method


def _list(name: str, original: Method) -> Method:
    def method(self: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        call = _begin(self, name, args, kwargs)
        yield from _perform(call, lambda: list(original(self, *args, **kwargs)))

    return method


def _list_async(name: str, original: Method) -> Method:
    async def method(self: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async def live() -> list[Any]:
            return [saved async for saved in original(self, *args, **kwargs)]

        for saved in await _perform_async(_begin(self, name, args, kwargs), live):
            yield saved

    return method
