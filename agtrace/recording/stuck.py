"""Picks, from all the waits of one process, those that may have been part of a deadlock."""

import math
from collections.abc import Iterable

from agtrace.events import Blocked

_Holders = tuple[int | None, tuple[int, ...], tuple[str, ...]]


def stuck(records: Iterable[Blocked]) -> list[Blocked]:
    """Return the waits that were not woken, or only after another was given up."""
    going: dict[str, Blocked] = {}
    kept: dict[object, Blocked] = {}
    retried: dict[object, float] = {}
    gave_up: dict[int | None, float] = {}
    holders: dict[int, _Holders] = {}
    started: set[str] = set()
    last_given_up = -math.inf

    def update_holders(wait: Blocked) -> None:
        if wait.on in ("lock", "semaphore") and wait.thing and wait.thing in holders:
            wait.holder, wait.sharers, wait.holding = holders[wait.thing]
        elif not started.isdisjoint(wait.awaits):  # the job has a worker by now
            wait.holding = ()

    for wait in records:
        key = wait.strand, wait.awaits
        if wait.ended is None:
            going[wait.strand] = wait
            started.add(wait.strand)
            kept.pop(key, None)
            holders[wait.thing] = wait.holder, wait.sharers, wait.holding
            continue
        going.pop(wait.strand, None)
        update_holders(wait)
        if wait.ended == "cancelled":
            gave_up[wait.act] = last_given_up = wait.until or last_given_up
            kept[key] = wait
            continue
        if (wait.holder or wait.sharers or wait.awaits) and wait.since <= last_given_up:
            kept[key] = wait
        if wait.again:
            retried[wait.agent, wait.thing] = wait.since
        # Those still in line now wait for this one, unless a deadlock is only coming apart.
        if all(gave_up.get(act, -math.inf) < wait.since for act in (wait.holder, *wait.sharers)):
            holders[wait.thing] = _after_taking(wait)
    for wait in going.values():
        update_holders(wait)
    left = (*kept.values(), *going.values())
    return [wait for wait in left if wait.since > retried.get((wait.agent, wait.thing), -math.inf)]


def _after_taking(wait: Blocked) -> _Holders:
    if wait.on == "lock":
        return wait.act, (), (wait.strand,)
    return None, (), ()  # which of the holders gave back a permit is not recorded
