"""An act looks at an item of a list, and removes it by position after another has taken it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from agtrace.audit.detectors.coordination.acts import NEARBY, actions, content
from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.overwrite.replacements import Clash, Loss
from agtrace.audit.detectors.coordination.values import holds, items_missing, shows
from agtrace.audit.history import History
from agtrace.audit.trees import part_at
from agtrace.events import Event, Read, Write

_LOOKS_BETWEEN = 4


def wrong_removals(history: History) -> Iterator[Loss]:
    ledger = history.derived(Ledger)
    for write in history.of(Write):
        if write.via not in ("diff", "set") or not isinstance(write.value, list):
            continue
        removing = ledger.reads.last((write.state, write.act), write.path, write)
        if not removing or (removing.path, removing.location) != (write.path, write.location):
            continue
        if _shrank(removing.value, write.value) and (peek := _peek_before(ledger, removing)):
            yield from _judge(history, peek, removing.value, write)


def _peek_before(ledger: Ledger, read: Read) -> Read | None:
    """Return an act's last look at one item. To test or cut the whole list is no second one."""
    look: Read | None = read
    for _ in range(_LOOKS_BETWEEN):
        look = look and ledger.reads.last((read.state, read.act), read.path, look)
        if look and len(look.path) > len(read.path):
            return look
    return None


def _judge(history: History, peek: Read, items: list[Any], write: Write) -> Iterator[Loss]:
    ledger, act = history.derived(Ledger), history.act_of(write)
    own = ledger.writes.last((write.state, write.act), write.path, write)
    if act is None or (own and ledger.is_earlier(peek, own)):  # as it does to slide a window
        return
    index, *inside = peek.path[len(write.path) :]
    for other in islice(ledger.writes.after(write.state, write.path, peek), NEARBY // 4):
        if not ledger.is_earlier(other, write):
            return
        was: Any = ledger.value_before(other) if other.path == write.path else None
        taken = _removed(was, other.value)
        if history.order.before(peek, history.act_of(other) or other) or not taken:
            continue
        lost = _removed(items, write.value)
        if not lost or part_at(taken[0], tuple(inside)) != peek.value:
            return
        in_its_place = part_at(items, (index,)), items[-1] if index == len(was) - 1 else None
        if lost[0] in in_its_place and not _uses(actions(history, act, write), lost[0]):
            is_sure = _uses(actions(history, act, peek), peek.value)
            clash = Clash(write.path, items, write.value, lost)
            yield Loss("wrong item", "error" if is_sure else "warning", other, write, clash, peek)
        return


def _shrank(before: Any, after: Any) -> bool:
    return isinstance(before, list) and isinstance(after, list) and len(before) == len(after) + 1


def _removed(before: Any, after: Any) -> list[Any]:
    """Return the one item by which a list has shrunk, unless it has an equal left."""
    gone = items_missing(before, after) if _shrank(before, after) else []
    return gone if len(gone) == 1 else []


def _uses(events: list[Event], value: Any) -> bool:
    sent = [content(event) for event in events]
    return holds(sent, value) or shows(sent, value)
