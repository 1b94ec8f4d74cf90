"""What to call an agent that has no name, as when `asyncio.gather` hides its caller."""

import sys
from itertools import count
from types import FrameType
from typing import Any
from weakref import finalize

from agtrace import usercode
from agtrace.adapters.frameworks.variables import variable_holding

_invented: dict[int, str] = {}
_numbers = count(1)


def name_of(agent: Any) -> str:
    """Return an agent's name, else that of its variable, else `agent-1` and so on."""
    if agent.name:
        return str(agent.name)
    if id(agent) not in _invented:
        variable = variable_holding(agent)
        name = variable.name if variable else _local_holding(agent)
        _invented[id(agent)] = name or f"agent-{next(_numbers)}"
        finalize(agent, _invented.pop, id(agent), None).atexit = False
    return _invented[id(agent)]


def _local_holding(agent: Any) -> str | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and not usercode.is_users_frame(frame):
        frame = frame.f_back
    variables = frame.f_locals.items() if frame else ()
    return next((name for name, value in variables if value is agent), None)
