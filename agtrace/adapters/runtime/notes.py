"""What is known of a lock, a queue or the like, kept beside it for as long as it lives."""

from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary, ref

from agtrace.tracer.process import observing
from agtrace.tracer.run import Run
from agtrace.tracer.strands import current_unit

if TYPE_CHECKING:
    from agtrace.adapters.runtime.jobs import Pool

MOST_NAMED = 16
"""How many holders or awaited strands a wait names."""


class Holder(NamedTuple):
    run: str
    act: int
    strand: str


class Note(ref[Any]):
    """Found by identity, since a subclass may compare its own way, or have no hash."""

    key: int
    fed = False
    """It has given an item, or woken a waiter."""
    filler: str | None = None
    emptier: str | None = None
    """The agents that last put an item in and took one out. Empty for other code."""
    holders: tuple[Holder | None, ...] | None = ()
    """None for a semaphore that is a signal, or has too many permits to name."""
    given_up: WeakKeyDictionary[Run, set[str | None]] | None = None
    """The agents whose last wait on it was given up."""
    pool: "Pool | None" = None


_notes: dict[int, Note] = {}
_BLANK = Note(Note)


def about(thing: object) -> Note:
    """Return the note on a thing, to read."""
    return _notes.get(id(thing), _BLANK)


def on(thing: object) -> Note:
    """Return the note on a thing, to write on."""
    if (note := _notes.get(id(thing))) is None:
        note = Note(thing, _forget)
        note.key = id(thing)
        note = _notes.setdefault(note.key, note)
    return note


def _forget(note: Note, notes: dict[int, Note] = _notes) -> None:  # globals go first at exit
    notes.pop(note.key, None)


def item_put(queue: object) -> None:
    if scope := observing():
        on(queue).filler = scope.agent or ""


def item_taken(queue: object) -> None:
    if scope := observing():
        note = on(queue)
        note.fed, note.emptier = True, scope.agent or ""


def promised(thing: object) -> None:
    """Note that a timer will set or release a thing, so that no agent has to."""
    note = on(thing)
    note.fed, note.filler, note.holders = True, "", None


def holder() -> Holder | None:
    """Return who would hold a lock that was taken now, if an agent would."""
    scope = observing()
    if scope is None or scope.act is None:
        return None
    strand = scope.run.strand_by_reference(ref(current_unit()))
    return Holder(scope.run.id, scope.act, strand.name) if strand else None


def permit_taken(semaphore: object, taker: Holder | None, will_return: bool) -> None:
    """Code that shows no way to return a permit uses it up, as one does a rate limit's token."""
    note = on(semaphore)
    if (holders := note.holders) is not None:
        note.holders = (*holders, taker) if will_return and len(holders) < MOST_NAMED else None


def permit_returned(semaphore: object, giver: Holder | None) -> None:
    note = on(semaphore)
    if (holders := note.holders) and giver in holders:
        index = holders.index(giver)
        note.holders = holders[:index] + holders[index + 1 :]
    else:  # one gives what another takes
        note.holders = None
