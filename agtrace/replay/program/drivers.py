"""Database drivers, whose connections are mostly made as the program starts, outside any tool.

A replay gives the program a connection that leads nowhere. Tools are served and never use it, so
only a statement from other code is refused.
"""

import sys
from collections.abc import Generator
from functools import partial
from types import ModuleType
from typing import Any

from agtrace.adapters.frameworks.storage import unscheduled
from agtrace.adapters.patching import patch
from agtrace.replay.program.guard import refuse
from agtrace.replay.program.session import this_replay
from agtrace.tracer.process import observing

_MOST_TURNS = 100
_SETTING_UP = ("set", "autocommit", "select_db", "ping", "is_connected", "add_output_converter")


class _Unconnected:
    """A connection, a cursor or a pool, sync or async. It can only be set up and closed."""

    closed = False

    def __init__(self, driver: str) -> None:
        self._driver = driver

    def _nothing(self, *args: Any, **kwargs: Any) -> "_Unconnected":
        return self

    cursor = pipeline = commit = rollback = close = __enter__ = __aenter__ = _nothing

    def __exit__(self, *error: object) -> None:
        pass

    async def __aexit__(self, *error: object) -> None:
        pass

    def __await__(self) -> Generator[None, None, "_Unconnected"]:
        if (player := this_replay().player) and (scope := observing()):
            with unscheduled():
                for _ in range(_MOST_TURNS):
                    if not player.schedule.spare(scope.strand()):
                        break
                    yield
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if not name.startswith(_SETTING_UP):
            refuse(this_replay(), f"a database through {self._driver}")
        return self._nothing


def install(module: ModuleType) -> None:
    """Hook a driver, or a module of LangGraph's whose classes make their own tables."""
    driver = module.__name__
    classes = [cls for cls in vars(module).values() if isinstance(cls, type)]
    if driver.startswith("langgraph."):
        owners, names = classes, ["setup"]
    else:
        owners, names = classes if driver == "psycopg" else [], ["connect", "create_pool"]
    for owner in (module, *owners):
        for name in vars(owner).keys() & names:
            patch(owner, name)(lambda _: partial(_connect, driver))


def _connect(driver: str, /, *args: Any, **kwargs: Any) -> _Unconnected:
    if str(sys._getframe(1).f_globals.get("__name__")).startswith("sqlalchemy."):
        refuse(this_replay(), f"a database through {driver}")  # it connects only for a statement
    return _Unconnected(driver)
