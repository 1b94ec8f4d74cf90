"""What the program does next with a value that it is looking up in watched state."""

import enum
from bisect import bisect_right
from types import CodeType, FrameType

from agtrace.tracer.state.bytecode import BLIND_CHANGES, Step, steps_of, subscript_from

_BY = {"[]": "item", "()": "CALL"}
_REMEMBERED = 1 << 16


class Use(enum.Enum):
    INDIRECT = enum.auto()
    """The look-up came from C code, as in `{**state}`."""
    PASS_THROUGH = enum.auto()
    BLIND_CHANGE = enum.auto()
    BIND = enum.auto()
    OTHER = enum.auto()


_uses: dict[tuple[int, int, str], tuple[CodeType, Use]] = {}


def use_at(frame: FrameType, how: str = "[]") -> Use:
    """Return what a frame will do with a value that it is looking up.

    `how` is "[]" for a subscript, "()" for a call such as `get`, or else an attribute's name.
    """
    site = id(frame.f_code), frame.f_lasti, how  # hashing a code object is slow
    if site not in _uses:
        if len(_uses) > _REMEMBERED:
            _uses.clear()
        _uses[site] = frame.f_code, _use(steps_of(frame.f_code), frame.f_lasti, how)
    return _uses[site][1]


def _use(steps: list[Step], offset: int, how: str) -> Use:
    at = bisect_right(steps, offset, key=lambda step: step.offset) - 1
    this, first, second = steps[at : at + 3]
    called = how == "()"
    if this.operation != _BY.get(how) and this[:2] != ("attribute", how):
        return Use.INDIRECT
    match first.operation, second.operation:
        case "method", _ if first.operand in BLIND_CHANGES:
            # What a call returns need not be the value: it may be `list(map(state.get, keys))`.
            return Use.OTHER if called else Use.BLIND_CHANGE
        case ("method" | "attribute" | "set attribute", _) | ("copy", "attribute"):
            return Use.PASS_THROUGH
        case "bind", _:
            return Use.BIND
    return Use.PASS_THROUGH if subscript_from(steps, at + 1) else Use.OTHER
