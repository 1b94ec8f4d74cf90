"""Records the changes in place that came before an access, looking at no more than it must."""

from itertools import islice
from typing import Any

from agtrace.tracer.scope import Scope
from agtrace.tracer.state.changes import is_long_set
from agtrace.tracer.state.place import Place
from agtrace.values.pieces import LARGE


def scope_of(place: Place) -> Scope | None:
    return None if place.detached else place.state.scope()


def catch_up(scope: Scope, place: Place, skip: Place | None = None) -> None:
    """Record the changes in place that came before an access, and wait for its turn."""
    place.state.enter(scope)
    covering = place.outermost()
    if covering and covering is not skip:
        covering.settle(scope, absent=_is_bystander(scope, covering))
    for held in list(islice(reversed(scope.held), 2)):
        if held is not skip and held is not covering and len(held.seen or b"") < LARGE:
            held.settle(scope)
    scope.run.source.wait(scope.strand())


def stop_comparing(scope: Scope, place: Place, key: Any) -> None:
    """Let go of a large part that has no other name, so that filling it stays linear."""
    child = place.children.get(key)
    large = child and len(child.seen or b"") > LARGE and (child.watched or is_long_set(child.obj))
    if child and large and not place.is_aliased(key):
        child.settle(scope, absent=_is_bystander(scope, child))
        child.let_go(scope.run)
    elif child and child.long and child.long.is_open and child.is_out_of_reach():
        child.settle(scope, absent=_is_bystander(scope, child))


def settle_all(scope: Scope, place: Place) -> None:
    for part in place.subtree():
        if part.seen is not None and part.outermost() is part:
            part.settle(scope, absent=_is_bystander(scope, part))
    scope.run.source.wait(scope.strand())


def _is_bystander(scope: Scope, place: Place) -> bool:
    return scope not in place.holders and not _is_exposed(scope, place)


def _is_exposed(scope: Scope, place: Place) -> bool:
    return place in scope.run.exposed
