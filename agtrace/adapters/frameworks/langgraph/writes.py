"""Reads what a node returned, and what its task wrote to the graph's channels."""

from collections.abc import Iterator
from typing import Any

from langgraph.types import Command, Send

from agtrace.values.classes import attributes, is_model

_BRANCH = "branch:to:"


def updates(output: Any) -> dict[str, Any]:
    """Return the keys that a node's output asks to write, whether or not the state has them."""
    if isinstance(output, dict):
        return {key: value for key, value in output.items() if isinstance(key, str)}
    if isinstance(output, Command):
        return {} if output.graph == Command.PARENT else dict(output._update_as_tuples())
    if isinstance(output, list | tuple):
        commands = any(isinstance(item, Command) for item in output)
        return {k: v for item in output for k, v in updates(item).items()} if commands else {}
    structured = is_model(type(output)) or hasattr(output, "__dataclass_fields__")
    return attributes(output) if structured else {}


def state_writes(task: Any) -> list[str]:
    return list({key: None for key, _ in task.writes if not key.startswith((_BRANCH, "join:"))})


def destinations(task: Any) -> Iterator[tuple[str, Any, bool]]:
    """Yield each node that a task starts, the payload of a `Send`, and if the node is a join."""
    for channel, value in task.writes:
        if isinstance(value, Send):
            yield value.node, value.arg, False
        elif channel.startswith((_BRANCH, "join:")):
            yield channel.rpartition(":")[2], None, channel.startswith("join:")
