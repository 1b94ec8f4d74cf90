"""What a function's own code does with its arguments, read from its bytecode."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from types import CodeType
from typing import NamedTuple

from msgspec.structs import replace

from agtrace.events import Load, Path
from agtrace.tracer.state.bytecode import BLIND_CHANGES, END, Step, steps_of, subscript_from

_LONGEST_LINE = 200


@dataclass(frozen=True)
class Usage:
    """Where a function looks into its arguments, and where it assigns."""

    code: CodeType
    loads: tuple[Load, ...]
    stores: dict[str, list[tuple[Path, str | None]]]
    """For each argument, the paths in it that the code assigns to, with their `file:line`."""
    assigned: frozenset[Path]
    """The paths in any argument that are given a new value outright."""
    key_lines: dict[str | int, str]
    """For each key or attribute that the code assigns, in whatever object, its `file:line`."""


def usage_of(code: CodeType) -> Usage:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    loads: dict[tuple[str, Path], Load] = {}
    stores: dict[str, list[tuple[Path, str | None]]] = {}
    assignments: dict[tuple[str, Path], int] = {}
    key_lines: dict[str | int, str] = {}
    bodies = [(code, set(parameters))]
    while bodies:
        body, names = bodies.pop()
        inner = (constant for constant in body.co_consts if isinstance(constant, CodeType))
        bodies += [(nested, names & set(nested.co_freevars)) for nested in inner]
        steps = steps_of(body)
        for at, step in enumerate(steps):
            keyed = step.operation == "constant" and steps[at + 1].operation == "set item"
            if (keyed and type(step.operand) is str) or step.operation == "set attribute":
                key_lines[step.operand] = f"{code.co_filename}:{step.line}"
            if step.operation == "variable" and step.operand in names:
                path, loaded, stored, assigns = _follow(steps, at + 1)
                if loaded:
                    load = Load(step.operand, path, step.line, awaits=_awaits_after(steps, at))
                    loads.setdefault((step.operand, path), load)
                if stored and path and assigns:
                    assignments[step.operand, path] = step.line
                if stored:
                    location = f"{code.co_filename}:{step.line}"
                    stores.setdefault(step.operand, []).append((path, location))
    assigned = (replace(load, store=assignments.get(key, 0)) for key, load in loads.items())
    paths = frozenset(path for _, path in assignments)
    return Usage(code, tuple(assigned), stores, paths, key_lines)


def _awaits_after(steps: list[Step], at: int) -> bool:
    rest_of_line = takewhile(
        lambda step: step.line == steps[at].line, steps[at : at + _LONGEST_LINE]
    )
    return any(step.operation == "GET_AWAITABLE" for step in rest_of_line)


@lru_cache(maxsize=1024)
def line_naming(code: CodeType, key: str) -> int:
    """Return the last line on which a function names a key other than to look it up."""
    steps = [END, *steps_of(code)]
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


def _follow(steps: list[Step], at: int) -> _Reach:
    path: Path = ()
    while True:
        first, second = steps[at], steps[at + 1]
        is_index = type(first.operand) is int and first.operand >= 0  # which `[-1]` is not
        key = first.operation == "constant" and (type(first.operand) is str or is_index)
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
        case "method", _ if first.operand in BLIND_CHANGES:
            return _Reach(path, False, True)
        case "method", "constant" if first.operand in ("get", "pop", "setdefault"):
            named = (*path, second.operand) if type(second.operand) is str else path
            return _Reach(named, True, first.operand != "get")
    if (subscript := subscript_from(steps, at)) and subscript.operation == "set item":
        return _Reach(path, False, True)
    return _Reach(path, bool(path) or first.operation != "return", False)
