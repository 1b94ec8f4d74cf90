"""What the program does next with a value that it is looking up in watched state."""

import enum
from bisect import bisect_right
from types import CodeType, FrameType
from typing import NamedTuple

from agtrace.tracer.state.bytecode import BLIND_CHANGES, Step, steps_of, subscript_from
from agtrace.tracer.state.reach import calls, reach_of

_BY = {"[]": "item", "()": "CALL"}
_GETTERS = ("get", "setdefault")
_REMEMBERED = 1 << 16


class Use(enum.Enum):
    INDIRECT = enum.auto()
    """The look-up came from C code, as in `{**state}`."""
    PASS_THROUGH = enum.auto()
    MEMBERSHIP = enum.auto()
    """As in `key in state["results"]`, which looks up that key alone."""
    BLIND_CHANGE = enum.auto()
    BIND = enum.auto()
    OTHER = enum.auto()


class Site(NamedTuple):
    use: Use
    reach: int | None = None
    """If the value is a list, how many of its last items the code can get at. None for any."""
    indexes: bool = False
    """Whether the code takes or assigns one index or slice of the value, and nothing else."""
    is_certain: bool = True
    """False where C code gets the value, and what it returns is what the code goes on with."""


INDIRECT = Site(Use.INDIRECT)

_sites: dict[tuple[int, int, str], tuple[CodeType, Site]] = {}


def site_at(frame: FrameType, how: str = "[]") -> Site:
    """Return what a frame will do with a value that it is looking up.

    `how` is "[]" for a subscript, "()" for a call such as `get`, or else an attribute's name.
    """
    key = id(frame.f_code), frame.f_lasti, how  # hashing a code object is slow
    if key not in _sites:
        if len(_sites) > _REMEMBERED:
            _sites.clear()
        _sites[key] = frame.f_code, _site(frame, how)
    return _sites[key][1]


def _site(frame: FrameType, how: str) -> Site:
    steps = steps_of(frame.f_code)
    at = bisect_right(steps, frame.f_lasti, key=lambda step: step.offset) - 1
    this = steps[at]
    if this.operation != _BY.get(how) and this[:2] != ("attribute", how):
        return INDIRECT
    use = _use(steps, at, called=how == "()")
    if how == "()" and not calls(steps, at, _GETTERS):  # it may return something else
        return Site(use, is_certain=False)
    return Site(use, reach_of(frame, steps, at), subscript_from(steps, at + 1) is not None)


def _use(steps: list[Step], at: int, called: bool) -> Use:
    first, second = steps[at + 1 : at + 3]
    match first.operation, second.operation:
        case "method", _ if first.operand in BLIND_CHANGES:
            # What a call returns need not be the value: it may be `list(map(state.get, keys))`.
            return Use.OTHER if called else Use.BLIND_CHANGE
        case ("method" | "attribute" | "set attribute", _) | ("copy", "attribute"):
            return Use.PASS_THROUGH
        case "CONTAINS_OP", _ if not called:
            return Use.MEMBERSHIP
        case "bind", _:
            return Use.BIND
    return Use.PASS_THROUGH if subscript_from(steps, at + 1) else Use.OTHER
