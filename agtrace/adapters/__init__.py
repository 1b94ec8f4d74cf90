"""Translates frameworks, clients and Python's own concurrency into the common events.

Each adapter is a module with an `install()`, loaded once the program imports what it adapts.
"""

from agtrace.adapters.imports import when_imported
from agtrace.tracer import process

ADAPTERS = {
    "time": "runtime.clocks",
    "random": "runtime.chance",
    "uuid": "runtime.ids",
    "builtins": "runtime.terminal",
    "threading": "runtime.threads",
    "queue": "runtime.queues",
    "concurrent.futures.thread": "runtime.pools",
    "asyncio": "runtime.tasks",
    "anyio._backends._asyncio": "runtime.anyio",
    "yaml": "runtime.yaml",
    "httpx": "http.httpx",
    "httpx2": "http.httpx",
    "requests.adapters": "http.requests",
    "urllib.request": "http.urllib",
    "aiohttp": "http.aiohttp",
    "langchain_core.tools.base": "frameworks.langchain_tools",
    "langgraph.pregel.main": "frameworks.langgraph",
    "agents.run": "frameworks.openai_agents",
    "autogen_agentchat.agents": "frameworks.autogen.agents",
    "autogen_agentchat.teams": "frameworks.autogen.teams",
    "autogen_core.tools": "frameworks.autogen.tools",
    "pydantic_ai": "frameworks.pydantic_ai",
    "crewai": "frameworks.crewai",
    "google.adk.runners": "frameworks.adk",
    "agent_framework": "frameworks.agent_framework",
}
"""For each module of the program, the adapter whose `install` is then called with it."""


def install() -> None:
    from agtrace.adapters.rebind import rebind_early_imports

    for module, adapter in ADAPTERS.items():
        when_imported(module, f"{__name__}.{adapter}")
    rebind_early_imports()


process.on_start.append(install)
