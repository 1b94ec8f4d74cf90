"""Where the user defined an agent or a node. ADK runs copies of them."""

from collections.abc import Callable
from typing import Any

from google.adk.agents.base_agent import BaseAgent

from agtrace.adapters.frameworks.common import built_at, remember_where_built
from agtrace.adapters.patching import patch
from agtrace.tracer.arguments import Definition

_copied: dict[str, str] = {}
"""By the name that a copy shares with its original."""


def install() -> None:
    remember_where_built(BaseAgent, "model_post_init")
    patch(BaseAgent, "model_copy")(_copy)


def of(node: Any) -> str | None:
    if function := getattr(node, "_func", None):
        return Definition(function).location
    return built_at(node) or _copied.get(node.name)


def _copy(original: Callable[..., Any]) -> Callable[..., Any]:
    def model_copy(self: Any, **options: Any) -> Any:
        if location := built_at(self):
            _copied[self.name] = location
        return original(self, **options)

    return model_copy
