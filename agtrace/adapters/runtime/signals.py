"""Carries causes through locks, events and queues, for threads and tasks alike."""

from collections import deque
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from agtrace.adapters.patching import patch
from agtrace.adapters.runtime import notes
from agtrace.tracer.process import observing
from agtrace.tracer.run import Run
from agtrace.tracer.strands import Frontier, Strand, current_unit

_MOST_WAITING = 100_000

sent = 0
"""Goes up whenever a thread may have woken another."""


class _Causes:
    """What one primitive carries in one run."""

    def __init__(self) -> None:
        self.for_all = Strand("")
        self.for_one: dict[int, deque[Frontier]] = {}


_causes: WeakKeyDictionary[Run, WeakKeyDictionary[Any, _Causes]] = WeakKeyDictionary()


def announce(primitive: Any) -> None:
    """Put all that this strand has done before everyone who later notices the primitive."""
    if found := _find(primitive, sending=True):
        found[0].for_all.follow(found[1].frontier())


def notice(primitive: Any) -> None:
    if found := _find(primitive, sending=False):
        found[1].follow(found[0].for_all.frontier())


def give(primitive: Any, item: Any = None) -> None:
    """Put all that this strand has done before the one that takes this item or permit."""
    if (found := _find(primitive, sending=True)) and len(found[0].for_one) < _MOST_WAITING:
        waiting = found[0].for_one.setdefault(id(item), deque(maxlen=_MOST_WAITING))
        waiting.append(found[1].frontier())


def take(primitive: Any, item: Any = None) -> None:
    if (found := _find(primitive, sending=False)) and (waiting := found[0].for_one.get(id(item))):
        found[1].follow(waiting.popleft())
        if not waiting:
            found[0].for_one.pop(id(item), None)


def before(cls: type, name: str, signal: Callable[[Any], None]) -> None:
    """Have a method send a signal first."""

    @patch(cls, name)
    def _(original: Callable[..., Any]) -> Callable[..., Any]:
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            signal(self)
            return original(self, *args, **kwargs)

        return method


def carry_with_items(module: Any, moved: Callable[[], None] = lambda: None) -> None:
    """Hook the queues of `queue` or `asyncio`. `moved` is called as an item goes in or out."""
    for cls in (module.Queue, module.LifoQueue, module.PriorityQueue):

        @patch(cls, "_put")
        def _(original: Callable[..., None]) -> Callable[..., None]:
            def put(self: Any, item: Any, *args: Any) -> None:
                moved()
                give(self, item)
                notes.item_put(self)
                original(self, item, *args)

            return put

        @patch(cls, "_get")
        def _(original: Callable[..., Any]) -> Callable[..., Any]:
            def get(self: Any, *args: Any) -> Any:
                item = original(self, *args)
                moved()
                take(self, item)
                notes.item_taken(self)
                return item

            return get

    before(module.Queue, "task_done", announce)


def _find(primitive: Any, sending: bool) -> tuple[_Causes, Strand] | None:
    global sent
    sent += sending
    scope = observing()
    if scope is None:
        return None
    try:
        if not sending:
            known = _causes.get(scope.run)
            causes = known.get(primitive) if known else None
            return (causes, scope.strand()) if causes else None
        strand = scope.run.strands.get(current_unit())
        if strand is None or not (strand.last or strand.pending):
            return None
        known = _causes.get(scope.run) or _causes.setdefault(scope.run, WeakKeyDictionary())
        return known.get(primitive) or known.setdefault(primitive, _Causes()), strand
    except TypeError:  # a subclass that cannot be hashed
        return None
