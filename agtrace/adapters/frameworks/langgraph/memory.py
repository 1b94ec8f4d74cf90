"""The long-term store, where it is a database."""

from functools import partial
from typing import Any

from langgraph.store.base import BaseStore, Item, SearchItem
from langgraph.store.memory import InMemoryStore

from agtrace.adapters.frameworks.hooks import patch_subclasses
from agtrace.adapters.frameworks.storage import as_request
from agtrace.adapters.patching import patch
from agtrace.usercode import is_users_module
from agtrace.values.special import Special, register


def install() -> None:
    request = partial(as_request, _address)
    for name in ("get", "search", "put", "delete", "list_namespaces"):
        for method in (name, f"a{name}"):
            patch(BaseStore, method)(request)
            patch_subclasses(BaseStore, method, request)
    for cls in (Item, SearchItem):
        register(cls, Special(cls.dict, partial(_rebuild, cls)))


def _address(store: Any) -> str | None:
    is_own = is_users_module(type(store).batch.__module__)
    return None if is_own or isinstance(store, InMemoryStore) else "store:"


def _rebuild(cls: type, fields: dict[str, Any]) -> Any:
    return cls(**fields)
