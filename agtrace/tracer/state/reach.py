"""How much of a list some code can get at. Whatever is not recognised counts as all of it."""

from collections.abc import Container
from types import FrameType

from agtrace.tracer.state.bytecode import Step, start_of, uses_its_locals

_FARTHEST = 256
_REPEATS = ("BINARY_OP", 18)
_TESTS = ("TO_BOOL", "UNARY_NOT")


def reach_of(frame: FrameType, steps: list[Step], at: int) -> int | None:
    """Return how many last items can be taken or changed, of the list that a step looks up.

    `len(log)`, `if log`, `log += new` and `log.append(new)` reach none, and `log[-2:]` two.
    """
    code, following = frame.f_code, steps[at + 1]
    measures = "len" not in (*frame.f_globals, *code.co_varnames, *code.co_freevars)
    if steps[at - 1].operation == "copy" and steps[at].operation != "CALL":
        # An augmented assignment. After `*=`, each old item would have a second index.
        return None if any(step[:2] == _REPEATS for step in steps) else 0
    if following.operation != "bind":
        return _reach(steps, at, measures)
    name = following.operand
    if name not in code.co_varnames or name in code.co_cellvars:
        return None
    if uses_its_locals(code):
        return None
    uses = [use for use, step in enumerate(steps) if _names(step, name)]
    reaches = [_reach(steps, use, measures) for use in uses]
    return None if None in reaches else max(filter(None, reaches), default=0)


def calls(steps: list[Step], at: int, methods: Container[str]) -> bool:
    """Say whether a step calls one of these methods."""
    start = start_of(steps, at - 1, depth=steps[at].operand)
    return start is not None and steps[start - 1].operation == "method" and (
        steps[start - 1].operand in methods
    )  # fmt: skip


def _names(step: Step, name: str) -> bool:
    return step.operation not in ("bind", "constant", "attribute", "method") and (
        step.operand == name
    )


def _reach(steps: list[Step], at: int, measures: bool) -> int | None:
    first = steps[at + 1]
    if first.operation in _TESTS or (first.operation == "jump" and first.pushes == -1):
        return 0
    if first.operation == "method":
        return 0 if first.operand in ("append", "extend") else None
    if first[:2] == ("CALL", 1) and measures:
        start = start_of(steps, at)
        return 0 if start and steps[start - 1][:2] == ("variable", "len") else None
    match [step[:2] for step in steps[at + 1 : at + 5]]:
        case (
            [("constant", int(index)), ("item", _), *_]
            | [("constant", slice(start=int(index), step=None)), ("item", _), *_]
            | [("constant", int(index)), ("constant", _), ("BINARY_SLICE", _), *_]
            | [("constant", int(index)), ("constant", _), ("BUILD_SLICE", 2), ("item", _)]
        ) if -_FARTHEST <= index < 0:
            return -index
    return None
