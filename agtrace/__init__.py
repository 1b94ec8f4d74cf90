"""agtrace: the audit and replay tracer for multi-agent systems.

Importing this patches nothing. Tracing begins with the first decorator, `trace` or `shared`.

PYTEST_DONT_REWRITE: under `agtrace run`, this is imported before pytest could rewrite it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agtrace.audit.stored import StoredRun, load
    from agtrace.errors import AgtraceError
    from agtrace.tracer.decorators import agent, tool
    from agtrace.tracer.handoff import Handoff
    from agtrace.tracer.messages import handoff, receive
    from agtrace.tracer.state.shared import shared
    from agtrace.tracer.statements import claim, decide, resolve
    from agtrace.tracer.trace import trace

__all__ = [
    "AgtraceError",
    "Handoff",
    "StoredRun",
    "agent",
    "claim",
    "decide",
    "handoff",
    "load",
    "receive",
    "resolve",
    "shared",
    "tool",
    "trace",
]

# Each name loads on first use, so that a traced program never loads the store.
_HOMES = {
    "AgtraceError": "errors",
    "Handoff": "tracer.handoff",
    "shared": "tracer.state.shared",
    "trace": "tracer.trace",
    **dict.fromkeys(("StoredRun", "load"), "audit.stored"),
    **dict.fromkeys(("agent", "tool"), "tracer.decorators"),
    **dict.fromkeys(("handoff", "receive"), "tracer.messages"),
    **dict.fromkeys(("claim", "decide", "resolve"), "tracer.statements"),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'agtrace' has no attribute {name!r}")
        import_module("agtrace.adapters")
        value = globals()[name] = getattr(import_module(f"agtrace.{_HOMES[name]}"), name)
        return value
