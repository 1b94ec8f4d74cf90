"""Shares an archive's runs out into parcels, so that each needs little of few files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from agtrace.store.archive import layout
from agtrace.store.archive.index import HOUR, SEPARATOR, Index
from agtrace.store.archive.parcel import Entry, Shelved
from agtrace.store.archive.shelf import Shelf
from agtrace.store.parcels import PARCEL_EVENTS, Consignment, weight
from agtrace.store.runs import among

_EVENTS_A_BATCH = layout.ROW_GROUP["events"] // 2
_LARGEST_PARCEL = 20 * PARCEL_EVENTS
_BYTES_AN_EVENT = 1000
"""A run of large values weighs as if it had more events."""

# Neighbours in this order share files. The runs within one batch go by batch. Those that span
# batches go by hour and then by id, so that a parcel needs one short stretch of each file.
_IN_ORDER = f"""
SELECT run, neighbours, id, batches, events, bytes FROM (
    SELECT run, min(started) / {24 * HOUR} AS day,
           CASE WHEN min(batches) = max(batches) THEN min(batches)
                ELSE min(started) / {HOUR} END AS neighbours
    FROM parts WHERE {{where}} GROUP BY run
) CROSS JOIN parts USING (run) ORDER BY day DESC, neighbours, run, id
"""


def consign(shelf: Shelf, index: Index, ids: Sequence[str] | None) -> Consignment:
    """Return these runs, else all."""
    where, parameters = among(ids)
    totals = f"SELECT count(DISTINCT run), sum(events) FROM parts WHERE {where}"
    [(runs, events)] = index.rows(totals, parameters)
    parts = index.stream(_IN_ORDER.format(where=where), parameters)
    parcels = (Shelved(shelf, entries) for entries in _in_parcels(parts))
    return Consignment(parcels, runs, (events or 0) + runs * weight(0))


def _in_parcels(parts: Iterable[tuple[Any, ...]]) -> Iterator[list[Entry]]:
    """Yield whole runs in groups. One that draws on many files is larger, to be worth that."""
    entries: list[Entry] = []
    size = 0
    for _, neighbours in groupby(parts, itemgetter(1)):
        shared: set[str] = set()  # the files of other neighbours are not opened again
        for _, own in groupby(neighbours, itemgetter(0)):
            for run, _, part, batches, events, length in own:
                entries.append(Entry(run, part, batches.split(SEPARATOR)))
                shared.update(entries[-1].batches)
                size += weight(max(events, length // _BYTES_AN_EVENT))
            if size >= min(max(PARCEL_EVENTS, len(shared) * _EVENTS_A_BATCH), _LARGEST_PARCEL):
                yield entries
                entries, shared, size = [], set(), 0
    if entries:
        yield entries
