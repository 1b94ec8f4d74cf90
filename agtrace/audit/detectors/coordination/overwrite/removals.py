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


def wrong_removals(history: History) -> Iterator[Loss]:
    ledger = history.derived(Ledger)
    for write in history.of(Write):
        if write.via != "diff" or not isinstance(write.value, list):
            continue
        # To remove an item reads the whole list, which is no second look.
        own = write.state, write.act
        removing = ledger.reads.last(own, write.path, write)
        if not removing or (removing.path, removing.location) != (write.path, write.location):
            continue
        peek = ledger.reads.last(own, write.path, removing)
        if peek and len(peek.path) > len(write.path):
            yield from _judge(history, peek, removing.value, write)


def _judge(history: History, peek: Read, items: Any, write: Write) -> Iterator[Loss]:
    ledger, act = history.derived(Ledger), history.act_of(write)
    index, *inside = peek.path[len(write.path) :]
    earlier = islice(ledger.writes.after(write.state, write.path, peek), NEARBY // 4)
    for other in earlier:
        if act is None or not ledger.is_earlier(other, write):
            return
        was: Any = ledger.value_before(other) if other.path == write.path else None
        taken = _removed(was, other.value)
        if history.order.before(peek, history.act_of(other) or other) or not taken:
            continue
        if part_at(taken[0], tuple(inside)) != peek.value or not (
            lost := _removed(items, write.value)
        ):
            return
        in_its_place = part_at(items, (index,)), items[-1] if index == len(was) - 1 else None
        if lost[0] in in_its_place and not _uses(actions(history, act, write), lost[0]):
            is_sure = _uses(actions(history, act, peek), peek.value)
            clash = Clash(write.path, items, write.value, lost)
            yield Loss("wrong item", "error" if is_sure else "warning", other, write, clash, peek)
        return


def _removed(before: Any, after: Any) -> list[Any]:
    """Return the one item by which a list has shrunk, unless it has an equal left."""
    shrank = isinstance(before, list) and isinstance(after, list) and len(before) == len(after) + 1
    gone = items_missing(before, after) if shrank else []
    return gone if len(gone) == 1 else []


def _uses(events: list[Event], value: Any) -> bool:
    sent = [content(event) for event in events]
    return holds(sent, value) or shows(sent, value)
