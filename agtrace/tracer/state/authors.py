"""Who made a change that only comparing has found."""

from collections.abc import Iterable

from agtrace.events import Path, Via
from agtrace.tracer.scope import Scope

Taken = tuple[Path, str | None]
"""The path of something that a scope took, and the line that took it."""
Holders = dict[Scope, list[Taken]]


def author_of(
    changed: Path, holders: Holders, finder: Scope, absent: bool
) -> tuple[Scope, str | None, Via]:
    """Pick the author and the line, from those who could have. With `absent`, `finder` cannot."""
    # A task or a generator that is suspended has been looked at already.
    idle = {finder, *filter(None, map(_waiting_caller, holders))}
    rivals = [
        holder
        for holder in holders
        if holder.run is finder.run and holder not in idle and holder.is_running_beside(finder)
    ]
    suspects = rivals if absent else [finder, *rivals]
    claims = [(holder, *_closest(holders.get(holder, ()), changed)) for holder in suspects]
    if not claims:
        return Scope(finder.run, finder.home), None, "guess"
    best = max(depth for _, depth, _ in claims)
    likely = [(holder, location) for holder, depth, location in claims if depth == best]
    author, location = max(likely, key=lambda claim: claim[0] is finder.run.just_back)
    return author, location or author.location, "diff" if len(likely) == 1 else "guess"


def _waiting_caller(call: Scope) -> Scope | None:
    """Return the scope that can do nothing until a call ends. A generator's consumer can."""
    caller = call.outer
    is_held_up = caller and caller.home is call.home and not (caller.spawned or call.yields)
    return caller if is_held_up else None


def _closest(taken: Iterable[Taken], changed: Path) -> tuple[int, str | None]:
    """Return how closely what a holder took matches a path, and the line that took it."""
    best: tuple[int, str | None] = -1, None
    for path, location in taken:
        shared = min(len(path), len(changed))
        if path[:shared] == changed[:shared] and shared >= best[0]:
            best = shared, location
    return best
