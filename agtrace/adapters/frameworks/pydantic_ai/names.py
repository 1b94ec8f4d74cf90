"""What to call an agent that has no name, as when `asyncio.gather` hides its caller."""

import sys
from itertools import count
from types import FrameType
from typing import Any
from weakref import finalize

from agtrace import usercode

_invented: dict[int, str] = {}
_numbers = count(1)


def name_of(agent: Any) -> str:
    """Return an agent's name, else that of its variable, else `agent-1` and so on."""
    if agent.name:
        return str(agent.name)
    if id(agent) not in _invented:
        _invented[id(agent)] = _variable(agent) or f"agent-{next(_numbers)}"
        finalize(agent, _invented.pop, id(agent), None).atexit = False
    return _invented[id(agent)]


def _variable(agent: Any) -> str | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and not usercode.is_users_frame(frame):
        frame = frame.f_back
    spaces = [frame.f_locals, frame.f_globals] if frame else []
    spaces += [
        vars(sys.modules[name]) for name in list(sys.modules) if usercode.is_users_module(name)
    ]
    names = (name for space in spaces for name, value in list(space.items()) if value is agent)
    return next(names, None)
