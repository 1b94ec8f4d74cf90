"""The SDK's sessions that are kept in a database."""

from functools import partial
from inspect import iscoroutinefunction
from typing import Any

from agtrace.adapters.frameworks.storage import as_request
from agtrace.adapters.patching import patch


def install(module: Any) -> None:
    for cls in vars(module).values():
        if isinstance(cls, type) and cls.__module__ == module.__name__ and "get_items" in vars(cls):
            for name, method in list(vars(cls).items()):
                if iscoroutinefunction(method) and name != "close" and not name.startswith("_"):
                    patch(cls, name)(partial(as_request, _address))


def _address(session: Any) -> str | None:
    in_memory = str(getattr(session, "db_path", "")) == ":memory:"
    return None if in_memory else f"session:{session.session_id}"
