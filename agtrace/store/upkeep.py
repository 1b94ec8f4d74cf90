"""Checks that a store is whole and unaltered, and frees its disk."""

import time
from collections.abc import Iterable, Iterator, Sequence

import orjson

from agtrace.errors import AgtraceError, DamagedStore
from agtrace.events import PART
from agtrace.progress import tracked
from agtrace.recording import RunInfo, drained, read_recording, statuses_of
from agtrace.store import database
from agtrace.store.runs import batches
from agtrace.store.schema import reference
from agtrace.store.store import Store
from agtrace.tracer.journal import is_intact

_COLUMNS_CHANGED = f"""
SELECT events.run, seq FROM events LEFT JOIN parts ON id = json_extract_string(data, 'run')
WHERE [kind, agent, location, events.name, key] IS DISTINCT FROM
      json_extract_string(data, ['kind', 'agent', 'location', 'name', 'key'])
   OR events.run <> coalesce(parts.run, json_extract_string(data, 'run'))
   OR act IS DISTINCT FROM {reference("act")}
   OR replaces IS DISTINCT FROM {reference("replaces")}
   OR version IS DISTINCT FROM {reference("version")}
   OR (seq - json_extract(data, 'seq')::BIGINT) % if(joined IS NULL, {2**62}, {PART}) <> 0
UNION ALL SELECT run, NULL FROM parts
WHERE [id, name] IS DISTINCT FROM json_extract_string(opened, ['run', 'name'])
   OR run <> coalesce(json_extract_string(joined, 'trace'), id)
   OR status <> coalesce(json_extract_string(closed, 'status'), status)
"""
_DAMAGED = "SELECT DISTINCT data FROM attachments WHERE kind = 'damaged'"
_ORPHANS = "SELECT DISTINCT run FROM events WHERE run NOT IN (SELECT run FROM parts)"


def verify(store: Store) -> Iterator[str]:
    """Yield each thing that is wrong with a store."""
    try:
        store.require_runs()
        for run, seq in store.query(_COLUMNS_CHANGED)[1]:
            yield f"Run {run}: {f'event {seq}' if seq else 'its row'} was changed."
        for (run,) in store.query(_ORPHANS)[1]:
            yield f"Run {run}: the record that opens it is missing."
        for (segment,) in store.query(_DAMAGED)[1]:
            yield f"A damaged record in the journal {segment} was left out."
        for batch in batches(tracked(store.runs(), "Verifying runs")):
            stored = store.lines_to_read({run.id: run.events for run in batch}, turns=True)
            for run in batch:
                yield from (f"Run {run.id}: {fault}" for fault in _faults(run, stored[run.id]))
    except DamagedStore as error:
        yield str(error)


def _faults(run: RunInfo, lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if not is_intact(line.encode()):
            fields = orjson.loads(line)
            what = (
                f"event {fields['seq']}" if "seq" in fields else f"a `{fields.get('kind')}` record"
            )
            yield f"{what} was changed."
    try:
        recording = read_recording(
            drained(lines), status=statuses_of(run), wire=False, abridged=True
        )
    except AgtraceError as error:
        yield str(error)
        return
    # A running run may have grown since it was listed.
    if missing := max(recording.lost, run.events - len(recording.events)):
        yield f"{missing} of its records are missing or cut short."


def prune(
    store: Store, references: Sequence[str], older_than: float | None, keep: int | None
) -> tuple[list[RunInfo], list[RunInfo]]:
    """Delete the runs named, or else all that pass both limits. Return them, and those spared.

    A run that is still running is spared.
    """
    store.require_runs()
    if references:
        chosen = list({run.id: run for run in map(store.find, references)}.values())
    else:
        newest_to_go = time.time() - (older_than or 0)
        chosen = [run for run in store.runs()[keep or 0 :] if run.opened.time <= newest_to_go]
    deleted = [run for run in chosen if run.status != "running"]
    if deleted:
        store.delete([run.id for run in deleted])
        database.compact(store.folder)
    return deleted, [run for run in chosen if run.status == "running"]
