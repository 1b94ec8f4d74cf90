"""CrewAI: each task that an agent works on, and each method of a flow, is an act.

Its events are delivered late, on other threads, so this hooks the classes.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crewai.events.event_bus import CrewAIEventsBus
from crewai.events.utils.console_formatter import ConsoleFormatter
from crewai.telemetry.telemetry import SafeOTLPSpanExporter

from agtrace.adapters.frameworks.crewai import crews, flows, tools
from agtrace.adapters.frameworks.hooks import leave_out
from agtrace.adapters.frameworks.relay import aside
from agtrace.adapters.patching import patch


def install(package: Any) -> None:
    crews.install()
    tools.install()
    flows.install()
    patch(CrewAIEventsBus, "flush")(_flush)
    leave_out(SafeOTLPSpanExporter, "export")
    with suppress(AttributeError):  # a version that looks for no update
        leave_out(ConsoleFormatter, "_show_version_update_message_if_needed")


def _flush(original: Callable[..., Any]) -> Callable[..., Any]:
    def flush(self: Any, *args: Any, **kwargs: Any) -> Any:
        with aside():
            return original(self, *args, **kwargs)

    return flush
