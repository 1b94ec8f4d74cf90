"""Microsoft Agent Framework: agents and executors are acts, and supersteps start them together.

Its middleware belongs to one agent and its events to one caller, so this hooks the classes.
"""

from importlib.util import find_spec
from typing import Any

from agtrace.adapters.imports import when_imported

_PARTS = {
    "agent_framework._agents": "agents",
    "agent_framework._sessions": "histories",
    "agent_framework._workflows._workflow": "workflows",
    "agent_framework._workflows._functional": "functional",
}
"""The package loads these only when the program asks for them."""


def install(package: Any) -> None:
    for module, adapter in _PARTS.items():
        if find_spec(module) is None:
            raise ModuleNotFoundError(f"it has no {module}")
        when_imported(module, f"{__name__}.{adapter}")
