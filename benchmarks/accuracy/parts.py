"""What several patterns are built from."""

import asyncio
from collections.abc import Callable, Coroutine
from copy import deepcopy
from dataclasses import make_dataclass
from typing import Any

from pydantic import create_model

import agtrace

from .case import Case


def cast(name: str, body: Callable[..., Any], **contract: Any) -> Callable[..., Any]:
    """Return `body` as the agent of that name."""
    return agtrace.agent(name=name, **contract)(body)


def tool(name: str, result: Any = "ok") -> Callable[..., Any]:
    return agtrace.tool(name=name)(lambda **arguments: result)


def new_state(case: Case, values: dict[str, Any], **options: Any) -> Any:
    """Return shared state as a dict, a dataclass or a Pydantic model."""
    values, form = deepcopy(values), case.either("dict", "dict", "dataclass", "model")
    if form == "dataclass":
        cls = make_dataclass("Board", list(values), namespace={"__module__": __name__})
    elif form == "model":
        cls = create_model("Board", __module__=__name__, **dict.fromkeys(values, (Any, None)))
    else:
        cls = dict
    return agtrace.shared(cls(**values), **options)


def get(state: Any, key: str) -> Any:
    return state[key] if isinstance(state, dict) else getattr(state, key)


def put(state: Any, key: str, value: Any) -> None:
    if isinstance(state, dict):
        state[key] = value
    else:
        setattr(state, key, value)


async def pause(turns: int = 1) -> None:
    """Let other tasks run. Unlike a time, a count of turns gives the same schedule under load."""
    for _ in range(turns):
        await asyncio.sleep(0)


def together(*work: Coroutine[Any, Any, Any]) -> list[Any]:
    async def gather() -> list[Any]:
        return await asyncio.gather(*work)

    return asyncio.run(gather())


def until_stuck(*work: Coroutine[Any, Any, Any]) -> None:
    """Run tasks for as long as any can go on, and then cancel the rest, as a time limit would."""

    async def watch() -> None:
        tasks = [asyncio.create_task(one) for one in work]
        await pause(50)
        for task in tasks:
            task.cancel()

    asyncio.run(watch())
