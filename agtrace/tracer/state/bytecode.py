"""A function's instructions, in terms that every version of Python shares."""

import dis
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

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
_LONGEST_KEY = 40


class Step(NamedTuple):
    operation: str
    operand: Any = None
    line: int = 0
    offset: int = 1 << 30
    pushes: int = 0
    """How much deeper it leaves the stack."""


END = Step("jump")


@lru_cache(maxsize=256)
def steps_of(code: CodeType) -> list[Step]:
    """Return the steps of a function, and two more, so that looking ahead is always safe."""
    steps, pushes = [], 0
    for instruction in dis.get_instructions(code):
        name, operand = instruction.opname, instruction.argval
        where = (instruction.positions and instruction.positions.lineno) or 0, instruction.offset
        pushes += dis.stack_effect(instruction.opcode, instruction.arg)
        if name in _NOISE:
            continue
        if "LOAD_FAST" in name and isinstance(operand, tuple):  # two instructions in one
            stores = name.startswith("STORE")
            steps.append(Step("bind" if stores else "variable", operand[0], *where, pushes - 1))
            steps.append(Step("variable", operand[1], *where, 1))
        else:
            steps.append(Step(_operation(instruction), operand, *where, pushes))
        pushes = 0
    return [*steps, END, END]


def subscript_from(steps: list[Step], at: int) -> Step | None:
    """Return the step that subscripts the value on the stack, if those from `at` make its key."""
    if steps[at].operation not in ("constant", "variable"):
        return None
    depth = 0
    for step in steps[at : at + _LONGEST_KEY]:
        if depth == 1 and (step.operation in ("item", "set item") or step[:2] == ("copy", 2)):
            return step
        if depth == 2 and step.operation == "STORE_SLICE":
            return step._replace(operation="set item")
        depth += step.pushes
        if depth < 1 or step.operation in ("jump", "copy", "SWAP"):
            break
    return None


def start_of(steps: list[Step], at: int, depth: int = 1) -> int | None:
    """Return the first of the steps that make the top values of the stack, if none is a jump."""
    for start in range(at, -1, -1):
        if steps[start].operation == "jump":
            break
        depth -= steps[start].pushes
        if depth <= 0:
            return start
    return None


def uses_its_locals(code: CodeType) -> bool:
    """Say whether a function may get at its variables other than by their names."""
    return not {"locals", "vars", "eval", "exec", "f_locals"}.isdisjoint(code.co_names)


def _operation(instruction: dis.Instruction) -> str:
    name = instruction.opname
    if name.startswith("LOAD_FAST") and "CLEAR" not in name:
        return "variable"
    if name == "LOAD_ATTR" and "NULL" in instruction.argrepr.replace(instruction.argval, "", 1):
        return "method"
    if name == "BINARY_OP" and instruction.argrepr == "[]":
        return "item"
    return "jump" if instruction.opcode in dis.hasjrel else _OPERATIONS.get(name, name)
