"""Where the user defined an agent or a node. ADK runs copies of them."""

from collections.abc import Callable
from typing import Any

from google.adk.agents.base_agent import BaseAgent

from agtrace.adapters.frameworks.locations import (
    built_at,
    defined_at,
    note_location,
    remember_where_built,
)
from agtrace.adapters.patching import patch


def install() -> None:
    remember_where_built(BaseAgent, "model_post_init")
    patch(BaseAgent, "model_copy")(_copy)


def of(node: Any) -> str | None:
    if function := getattr(node, "_func", None):
        return defined_at(function)
    return built_at(node)


def _copy(original: Callable[..., Any]) -> Callable[..., Any]:
    def model_copy(self: Any, **options: Any) -> Any:
        copy = original(self, **options)
        if copy.name == self.name:
            note_location(copy, built_at(self))
        return copy

    return model_copy
