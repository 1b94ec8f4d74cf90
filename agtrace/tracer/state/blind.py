"""Finds the code from which a function runs straight on to assign a key, with no look at it."""

from types import CodeType
from typing import NamedTuple

from agtrace.tracer.state.bytecode import Step, start_of, steps_of, uses_its_locals
from agtrace.usercode import is_users_file

_REMEMBERED = 1 << 14
_ARITHMETIC = ("abs", "float", "int", "len", "max", "min", "round")
_AWAITING = ("GET_AWAITABLE", "constant", "jump", "YIELD_VALUE", "END_SEND")
_PLAIN = ("variable", "constant", "attribute", "item")


class Span(NamedTuple):
    """Once the code is at one of the `offsets`, it will assign `key` in what `target` gives."""

    offsets: range
    target: list[Step]
    key: str
    location: str
    is_update: bool
    """Whether the code looked at the key earlier."""


class Blind(NamedTuple):
    """The spans of one function."""

    code: CodeType
    spans: tuple[Span, ...]
    has_handler: bool
    """Whether it could go on after an exception, and so leave out the end of a span."""


_known: dict[int, Blind] = {}


def blind_in(code: CodeType) -> Blind:
    if id(code) not in _known:  # hashing a code object is slow
        if len(_known) > _REMEMBERED:
            _known.clear()
        steps = steps_of(code) if is_users_file(code.co_filename) else []
        stores = [at for at, step in enumerate(steps) if step.operation.startswith("set ")]
        spans = () if uses_its_locals(code) else (_span_before(code, steps, at) for at in stores)
        has_handler = any(step.operation == "PUSH_EXC_INFO" for step in steps) if steps else True
        _known[id(code)] = Blind(code, tuple(filter(None, spans)), has_handler)
    return _known[id(code)]


def _span_before(code: CodeType, steps: list[Step], store: int) -> Span | None:
    is_augmented = steps[store - 1].operation == "SWAP"
    last, named = _naming(steps, store, is_augmented)
    first, key = start_of(steps, last) or 0, steps[named].operand
    target = steps[first : last + 1]
    is_plain = first and all(step.operation in _PLAIN for step in target)
    if not is_plain or steps[named].operation == "variable" or type(key) is not str:
        return None
    start = end = store if is_augmented else first
    while start and not _may_branch(steps, start - 1) and not _names(steps[start - 1], key):
        start -= 1
    lent = [at for at in range(start, end) if _lends(steps, at, target[0])]
    looks = [at for at in range(start, end) if _may_look(steps, at, target[0])]
    if looks and not is_augmented and _value_rests_on(steps, looks, end):
        # The last of them can still be what the code waits for, unless it is given the object.
        start = end if lent else looks[-1] - 1
    elif lent and not is_augmented:
        start = lent[-1]
    if start == end:
        return None
    looked = any(_names(step, key) for step in steps[:start])
    offsets = range(steps[start].offset, steps[end].offset)
    return Span(offsets, target, key, f"{code.co_filename}:{steps[store].line}", looked)


def _naming(steps: list[Step], store: int, is_augmented: bool) -> tuple[int, int]:
    """Return the last of the steps that give an assignment's object, and the one with its key."""
    is_item = steps[store].operation == "set item"
    if not is_augmented:
        return (store - 2, store - 1) if is_item else (store - 1, store)
    copy = max((at for at in range(store) if steps[at].operation == "copy"), default=store)
    return (copy - 3, copy - 2) if is_item else (copy - 1, copy + 1)


def _names(step: Step, key: str) -> bool:
    return step.operand == key and step.operation not in ("variable", "bind")


def _may_branch(steps: list[Step], at: int) -> bool:
    is_await = "YIELD_VALUE" in (steps[at - 1].operation, steps[at + 1].operation)
    return steps[at].operation == "jump" and not is_await


def _lends(steps: list[Step], at: int, holder: Step) -> bool:
    """Say whether a step takes a variable for more than one named field of it."""
    if steps[at][:2] != holder[:2]:
        return False
    following = [step.operation for step in steps[at + 1 : at + 3]]
    return not (
        following[0] in ("attribute", "set attribute")
        or following in (["constant", "item"], ["constant", "set item"])
        or (steps[at + 1][:2] == ("method", "get") and following[1] == "constant")
    )


def _may_look(steps: list[Step], at: int, holder: Step) -> bool:
    """Say whether a step gives a result of other code: a call, or what may be a property."""
    if not steps[at].operation.startswith("CALL"):
        return steps[at].operation == "attribute" and steps[at - 1][:2] == holder[:2]
    arguments = start_of(steps, at - 1, steps[at].operand or 0)
    if arguments and steps[arguments - 1].operand in _ARITHMETIC:
        return False
    after = (step.operation for step in steps[at + 1 : at + 9] if step.operation not in _AWAITING)
    return next(after, "") != "POP_TOP"


def _value_rests_on(steps: list[Step], looks: list[int], end: int) -> bool:
    """Say whether the value that is made just before `end` may come from one of these steps."""
    start = start_of(steps, end - 1)
    if start is None or start <= looks[-1]:
        return True
    bound = [step.operand for step in steps[looks[0] : end] if step.operation == "bind"]
    return any(step.operation == "variable" and step.operand in bound for step in steps[start:end])
