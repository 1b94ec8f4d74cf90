"""Finds what a reducer threw away when several acts of one step wrote to its key."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from agtrace.audit.detectors.coordination.ledger import Ledger
from agtrace.audit.detectors.coordination.overwrite.replacements import Clash, Loss, proposal_of
from agtrace.audit.detectors.coordination.values import is_number, keeps
from agtrace.audit.finding import Severity
from agtrace.audit.history import History
from agtrace.events import Path, Propose, Write

Offers = list[tuple[Propose, Any]]


def merged_away(history: History) -> Iterator[Loss]:
    steps: dict[tuple[str, str, Path], list[Write]] = defaultdict(list)
    for write in history.of(Write):
        if write.via == "reducer" and (act := history.act_of(write)) and act.step:
            steps[act.step, write.state, write.path].append(write)
    for writes in steps.values():
        offers = [(made, made.value) for write in writes if (made := proposal_of(history, write))]
        before = history.derived(Ledger).value_before(writes[0])
        yield from _losses(offers, before, writes[-1].value, writes[-1].path)


def _losses(offers: Offers, before: Any, merged: Any, path: Path) -> Iterator[Loss]:
    """Yield the offers that gave way to another. A value that equals none of them is a blend."""
    if len(offers) < 2:
        return
    winner = next((made for made, value in offers if value == merged), None)
    entries = isinstance(merged, dict) and all(
        isinstance(value, dict) and value.keys() <= merged.keys() for _, value in offers
    )
    if (
        winner
        and not entries
        and not isinstance(merged, bool)
        and not _is_sum(offers, before, merged)
    ):
        # Of two numbers, one is always the larger: the reducer may be meant to choose.
        severity: Severity = "warning" if is_number(merged) else "error"
        for made, value in offers:
            if not keeps(merged, value):
                yield Loss("reducer", severity, made, winner, Clash(path, value, merged, value))
    elif isinstance(merged, dict):
        by_key: dict[str, Offers] = defaultdict(list)
        for made, value in offers:
            for key, part in value.items() if isinstance(value, dict) else ():
                by_key[key].append((made, part))
        earlier = before if isinstance(before, dict) else {}
        for key in filter(merged.__contains__, by_key):
            yield from _losses(by_key[key], earlier.get(key), merged[key], (*path, key))


def _is_sum(offers: Offers, before: Any, merged: Any) -> bool:
    numbers = [before if is_number(before) else 0, *(value for _, value in offers)]
    return all(map(is_number, numbers)) and sum(numbers) == merged
