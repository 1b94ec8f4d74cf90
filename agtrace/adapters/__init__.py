"""Translates frameworks, clients and Python's own concurrency into the common events.

Each adapter is a module with an `install()`, loaded once the program imports what it adapts.
The public names are for an adapter of your own: see docs/adapters.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agtrace.importlib_bootstrap import by_way_of_here
from agtrace.tracer import process

if TYPE_CHECKING:
    from agtrace.adapters.frameworks.common import call_tool, call_tool_async
    from agtrace.adapters.frameworks.turns import turn
    from agtrace.adapters.patching import patch

__all__ = ["call_tool", "call_tool_async", "patch", "turn"]
__path__ = by_way_of_here(__file__)

_HOMES = {
    "call_tool": "frameworks.common",
    "call_tool_async": "frameworks.common",
    "patch": "patching",
    "turn": "frameworks.turns",
}

ADAPTERS = {
    "time": "runtime.clocks",
    "random": "runtime.chance",
    "uuid": "runtime.ids",
    "builtins": "runtime.terminal",
    "threading": "runtime.threads",
    "queue": "runtime.queues",
    "concurrent.futures": "runtime.pools",
    "concurrent.futures.thread": "runtime.pools",
    "os": "runtime.children",
    "posix": "runtime.environ",
    "signal": "runtime.handlers",
    "subprocess": "runtime.children",
    "asyncio.subprocess": "runtime.children",
    "multiprocessing.process": "runtime.workers",
    "multiprocessing.pool": "runtime.workers",
    "concurrent.futures.process": "runtime.workers",
    "multiprocessing.queues": "runtime.channels",
    "multiprocessing.connection": "runtime.channels",
    "multiprocessing.managers": "runtime.channels",
    "multiprocessing.synchronize": "runtime.channels",
    "multiprocessing.sharedctypes": "runtime.managers",
    "asyncio": "runtime.tasks",
    "anyio._backends._asyncio": "runtime.anyio",
    "uvloop": "runtime.uvloop",
    "pprint": "runtime.pprint",
    "pydantic_core": "runtime.validation",
    "yaml": "runtime.yaml",
    "httpx": "http.httpx",
    "httpx2": "http.httpx",
    "requests.adapters": "http.requests",
    "urllib.request": "http.urllib",
    "aiohttp": "http.aiohttp",
    "starlette.applications": "http.servers",
    "flask.app": "http.servers",
    "aiohttp.web_app": "http.servers",
    "http.server": "http.servers",
    "mcp.client.session": "http.mcp",
    "redis": "redis",
    "redis.asyncio": "redis",
    "langchain_core.tools.base": "frameworks.langchain_tools",
    "langgraph.pregel.main": "frameworks.langgraph",
    "agents.run": "frameworks.openai_agents",
    "agents.memory.sqlite_session": "frameworks.openai_agents.sessions",
    **{
        f"agents.extensions.memory.{kind}_session": "frameworks.openai_agents.sessions"
        for kind in ("advanced_sqlite", "async_sqlite", "dapr", "mongodb", "redis", "sqlalchemy")
    },
    "autogen_agentchat.agents": "frameworks.autogen.agents",
    "autogen_agentchat.teams": "frameworks.autogen.teams",
    "autogen_core._single_threaded_agent_runtime": "frameworks.autogen.core",
    "autogen_core.tools": "frameworks.autogen.tools",
    "pydantic_ai": "frameworks.pydantic_ai",
    "crewai": "frameworks.crewai",
    "google.adk.runners": "frameworks.adk",
    "google.adk.sessions.sqlite_session_service": "frameworks.adk.databases",
    "google.adk.sessions.database_session_service": "frameworks.adk.databases",
    "agent_framework": "frameworks.agent_framework",
}
"""For each module of the program, the adapter whose `install` is then called with it."""


def install() -> None:
    from agtrace.adapters.imports import when_imported
    from agtrace.adapters.rebind import rebind_early_imports

    for module, adapter in ADAPTERS.items():
        when_imported(module, f"{__name__}.{adapter}")
    rebind_early_imports()


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


process.on_start.append(install)
