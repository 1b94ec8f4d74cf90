"""Refuses each gRPC call, since only Linux has the fence, and that cannot tell who called."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from agtrace.adapters.patching import patch
from agtrace.replay.program.guard import refuse
from agtrace.replay.program.session import this_replay

_WAYS_TO_CALL = {"__call__", "future", "with_call"}


def install(channels: ModuleType) -> None:
    """Hook the module of the blocking channel, or that of asyncio's."""
    for name, cls in vars(channels).items():
        if name.endswith("MultiCallable"):
            for way in vars(cls).keys() & _WAYS_TO_CALL:
                patch(cls, way)(_refusing)


def _refusing(original: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        refuse(this_replay(), "a gRPC service")
        return original(*args, **kwargs)

    return call
