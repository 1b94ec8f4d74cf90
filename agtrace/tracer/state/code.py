"""Reads the program's bytecode, to learn what it does with a value that is handed to it."""

import dis
import enum
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from agtrace.events import Load, Path

BLIND_CHANGES = frozenset({"add", "append", "appendleft", "clear", "extend", "insert", "update"})
"""Methods that change a collection without telling the caller what was in it."""

_NOISE = frozenset({"EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL", "RESUME", "NOT_TAKEN"})
_OPERATIONS = {
    "BINARY_SUBSCR": "item",
    "STORE_SUBSCR": "set item",
    "DELETE_SUBSCR": "set item",
    "LOAD_ATTR": "attribute",
    "LOAD_METHOD": "method",
    "STORE_ATTR": "set attribute",
    "COPY": "copy",
    "RETURN_VALUE": "return",
    **dict.fromkeys(("LOAD_CONST", "LOAD_SMALL_INT"), "constant"),
    **dict.fromkeys(("LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME"), "variable"),
    **dict.fromkeys(("STORE_DEREF", "STORE_FAST", "STORE_GLOBAL", "STORE_NAME"), "bind"),
}


class Use(enum.Enum):
    """What the code does next with a value that it has just looked up."""

    INDIRECT = enum.auto()
    """The look-up came from C code, as in `{**state}`."""
    PASS_THROUGH = enum.auto()
    BLIND_CHANGE = enum.auto()
    BIND = enum.auto()
    OTHER = enum.auto()


class _Step(NamedTuple):
    operation: str
    operand: Any
    line: int
    offset: int


_END = _Step("", None, 0, 1 << 30)


@dataclass(frozen=True)
class Usage:
    """What a function's own code does with its arguments."""

    loads: tuple[Load, ...]
    stores: dict[str, list[tuple[Path, str | None]]]
    """For each argument, the paths in it that the code assigns to, with their `file:line`."""


_uses: dict[tuple[int, int], tuple[CodeType, Use]] = {}


def use_at(frame: FrameType, attribute: str | None = None) -> Use:
    """Return what a frame will do with the item, or that attribute, that it is looking up."""
    site = id(frame.f_code), frame.f_lasti  # hashing a code object is slow
    if site not in _uses:
        if len(_uses) > 1 << 16:
            _uses.clear()
        _uses[site] = frame.f_code, _use(_steps(frame.f_code), frame.f_lasti, attribute)
    return _uses[site][1]


def _use(steps: list[_Step], offset: int, attribute: str | None) -> Use:
    at = bisect_right(steps, offset, key=lambda step: step.offset) - 1
    this, first, second = [*steps[at : at + 3], _END, _END][:3]
    if this[:2] != ("attribute", attribute) and (attribute or this.operation != "item"):
        return Use.INDIRECT
    if first.operation == "method" and first.operand in BLIND_CHANGES:
        return Use.BLIND_CHANGE
    keyed = first.operation in ("constant", "variable")
    if keyed and second.operation in ("item", "set item", "copy"):
        return Use.PASS_THROUGH
    if first.operation in ("method", "attribute", "set attribute", "copy"):
        return (
            Use.PASS_THROUGH if first.operation != "copy" or second[0] == "attribute" else Use.OTHER
        )
    return Use.BIND if first.operation == "bind" else Use.OTHER


def usage_of(code: CodeType) -> Usage:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    loads: dict[tuple[str, Path], Load] = {}
    stores: dict[str, list[tuple[Path, str | None]]] = {}
    assignments: dict[tuple[str, Path], int] = {}
    bodies = [(code, set(parameters))]
    while bodies:
        body, names = bodies.pop()
        inner = (constant for constant in body.co_consts if isinstance(constant, CodeType))
        bodies += [(nested, names & set(nested.co_freevars)) for nested in inner]
        steps = [*_steps(body), _END, _END]
        for at, step in enumerate(steps):
            if step.operation == "variable" and step.operand in names:
                path, loaded, stored, assigns = _follow(steps, at + 1)
                if loaded:
                    loads.setdefault((step.operand, path), Load(step.operand, path, step.line))
                if stored and path and assigns:
                    assignments[step.operand, path] = step.line
                if stored:
                    location = f"{code.co_filename}:{step.line}"
                    stores.setdefault(step.operand, []).append((path, location))
    assigned = (
        Load(name, path, load.line, assignments.get((name, path), 0))
        for (name, path), load in loads.items()
    )
    return Usage(tuple(assigned), stores)


@lru_cache(maxsize=1024)
def line_naming(code: CodeType, key: str) -> int:
    """Return the last line on which a function names a key other than to look it up."""
    steps = [_END, *_steps(code), _END]
    lines = [
        step.line
        for before, step, after in zip(steps, steps[1:], steps[2:], strict=False)
        if step.operation in ("constant", "KW_NAMES")
        and (key in step.operand if type(step.operand) is tuple else step.operand == key)
        and after.operation != "item"
        and before.operation != "method"
    ]
    lines = lines or [step.line for step in steps if step.operation == "return"]
    return lines[-1] if lines else code.co_firstlineno


class _Reach(NamedTuple):
    """The path that code takes into a value, and what it does there."""

    path: Path
    loads: bool
    stores: bool
    assigns: bool = False


def _follow(steps: list[_Step], at: int) -> _Reach:
    path: Path = ()
    while True:
        first, second = steps[at], steps[at + 1]
        key = first.operation == "constant" and type(first.operand) in (str, int)
        if key and second.operation == "item":
            path, at = (*path, first.operand), at + 2
        elif first.operation == "attribute":
            path, at = (*path, first.operand), at + 1
        else:
            break
    match first.operation, second.operation:
        case "constant", "set item" | "copy" if key:
            return _Reach((*path, first.operand), second.operation == "copy", True, True)
        case "set attribute", _:
            return _Reach((*path, first.operand), False, True, True)
        case "copy", "attribute":
            return _Reach((*path, second.operand), True, True, True)
        case "variable", "set item":
            return _Reach(path, False, True)
        case "method", _ if first.operand in BLIND_CHANGES:
            return _Reach(path, False, True)
        case "method", "constant" if first.operand in ("get", "pop", "setdefault"):
            named = (*path, second.operand) if type(second.operand) is str else path
            return _Reach(named, True, first.operand != "get")
    return _Reach(path, bool(path) or first.operation != "return", False)


@lru_cache(maxsize=256)
def _steps(code: CodeType) -> list[_Step]:
    """Return a function's instructions in terms that every version of Python shares."""
    steps = []
    for instruction in dis.get_instructions(code):
        name, operand = instruction.opname, instruction.argval
        where = (instruction.positions and instruction.positions.lineno) or 0, instruction.offset
        if "LOAD_FAST" in name and "CLEAR" not in name:
            variables = operand if isinstance(operand, tuple) else (operand,)
            kinds = ("bind" if name.startswith("STORE") else "variable", "variable")
            steps += [_Step(*pair, *where) for pair in zip(kinds, variables, strict=False)]
        elif name == "LOAD_ATTR" and "NULL" in instruction.argrepr.replace(operand, "", 1):
            steps.append(_Step("method", operand, *where))
        elif name == "BINARY_OP" and instruction.argrepr == "[]":
            steps.append(_Step("item", None, *where))
        elif name not in _NOISE:
            steps.append(_Step(_OPERATIONS.get(name, name), operand, *where))
    return steps
