"""Adds to an archive what a store has and the archive lacks.

The archive itself says what it has, so a store keeps no notes that could go stale. A store names
its files after itself, and reads only those: hosts never wait for each other, or share a file.
"""

import hmac
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import duckdb
import pyarrow as pa

from agtrace.errors import AgtraceError
from agtrace.progress import tracked
from agtrace.store.archive import layout
from agtrace.store.archive.outbox import Outbox, outbox
from agtrace.store.archive.shelf import Shelf
from agtrace.store.database import connect
from agtrace.store.parcels import portions
from agtrace.store.store import Store

BATCH_BYTES = 256 << 20
"""Of JSON lines, before compression. Sorting a batch takes about three times that in memory."""

_KNOWN = pa.schema(
    field for field in layout.TABLES["parts"] if field.name not in ("opened", "closed")
)
"""What is read of the parts that have been archived: all but their two large columns."""

# A part only grows, so what is new in it is whatever came after the rows that were archived.
# One that has since joined another run has new numbers, and is archived afresh, as is one of
# which a batch has been deleted.
_DUE = f"""
CREATE TEMP TABLE due AS
WITH wanted AS (FROM parts WHERE {{column}} IN ?), intact AS (
    FROM archived ANTI JOIN (
        FROM (SELECT id, batch, unnest(batches) AS earlier FROM archived)
        WHERE earlier NOT IN (SELECT batch FROM archived)
    ) USING (id, batch)
), attached AS (
    SELECT json_extract_string(data, 'run') AS id, count(*) AS number, sum(strlen(data)) AS size
    FROM attachments WHERE run IN (SELECT run FROM wanted) GROUP BY ALL
), own AS (
    SELECT wanted.*, coalesce(number, 0) AS attachments, coalesce(size, 0) AS attached_bytes,
           events + attachments + (closed IS NOT NULL)::INT + (status <> 'running')::INT AS revision
    FROM wanted LEFT JOIN attached USING (id) WHERE events > 0 OR status <> 'running'
)
SELECT own.*, coalesce(old.events, 0) AS old_events, coalesce(old.bytes, 0) AS old_bytes,
       coalesce(old.attachments, 0) AS old_attachments, old.batches AS old_batches
FROM own LEFT JOIN (FROM intact QUALIFY {layout.AGE} = 1) old USING (id, run)
WHERE old.revision IS NULL OR own.revision > old.revision OR (own.revision = old.revision
      AND (own.status, own.ended) IS DISTINCT FROM (old.status, old.ended))
"""

_SIZES = """
CREATE TEMP TABLE sizes AS
SELECT id, strlen(opened) + attached_bytes + coalesce(size, 0) AS bytes FROM due LEFT JOIN (
    SELECT json_extract_string(data, 'run') AS id, sum(strlen(data)) AS size
    FROM events WHERE run IN (SELECT run FROM due) GROUP BY ALL
) USING (id)
"""

_PLAN = """
SELECT started::DATE::VARCHAR, id, bytes - old_bytes FROM due JOIN sizes USING (id) ORDER BY started
"""

_NEW_ROWS = """
SELECT {columns} FROM (
    SELECT *, $batch AS batch, rowid AS place, json_extract_string(data, 'run') AS part FROM {table}
    WHERE run IN (SELECT run FROM due)
) JOIN (SELECT id AS part, old_{table} AS known FROM due) USING (part)
QUALIFY row_number() OVER (PARTITION BY part ORDER BY place) > known ORDER BY run, part, place
"""

_NEW_PARTS = """
SELECT {columns} FROM (
    SELECT *, $batch AS batch, make_timestamp(epoch_us(now())) AS archived,
           list_append(old_batches, $batch) AS batches
    FROM due JOIN sizes USING (id)
) ORDER BY run, id
"""


class Added(NamedTuple):
    """What one command did."""

    archive: str
    runs: int
    """How many were new to it, or had grown."""
    batches: int


def archive(store: Store, address: str, batch_bytes: int = BATCH_BYTES) -> Added:
    """Add a store's runs to an archive. It is safe to repeat, and to cut off at any point."""
    shelf = Shelf.at(address)
    store.require_runs()
    with outbox(store.folder, shelf) as box:
        sent = [box.send()]
        # Derived, so that a copy of a store knows what the original has archived.
        writer = hmac.digest(store.folder.key(), b"archive", "sha256").hex()[:12]
        days = {
            day for (day,) in store.query("SELECT DISTINCT started::DATE::VARCHAR FROM parts")[1]
        }
        archived = _archived(shelf, writer, days)
        with _due(store, archived, "started::DATE::VARCHAR", days) as log:
            plan = log.execute(_PLAN).fetchall()
        work = [
            (f"{layout.partition(day)}/{writer}-{os.urandom(8).hex()}", [row[1] for row in rows])
            for day, own in groupby(plan, itemgetter(0))
            for rows in portions(own, itemgetter(2), batch_bytes)
        ]
        for batch, parts in tracked(work, "Archiving batches"):
            with _due(store, archived, "id", parts) as log:
                _pack(log, box, batch)
            sent.append(box.send())  # with the log closed, however slow the network is
    return Added(shelf.shown, len({run for runs in sent for run in runs}), sum(map(bool, sent)))


def _archived(shelf: Shelf, writer: str, days: Collection[str]) -> pa.Table:
    """Return the parts of these days that this store has archived."""
    partitions = set(map(layout.partition, days))
    own = [batch for batch in shelf.batches(partitions.__contains__) if f"/{writer}-" in batch]
    try:
        files = list(shelf.each(lambda batch: list(shelf.parts(batch, _KNOWN.names)), own))
    except AgtraceError as error:
        raise AgtraceError(
            f"{error} If it is damaged, delete the three files of that name and archive again."
        ) from None
    return pa.Table.from_batches(chain.from_iterable(files), _KNOWN)


@contextmanager
def _due(
    store: Store, archived: pa.Table, column: str, values: Collection[object]
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield the log, with a table of those such parts that the archive lacks or is behind on."""
    with connect(store.folder) as log:
        log.register("archived", archived)
        log.execute(_DUE.format(column=column), [list(values)])
        log.execute(_SIZES)
        yield log


def _pack(log: duckdb.DuckDBPyConnection, box: Outbox, batch: str) -> None:
    if not log.execute("SELECT 1 FROM due LIMIT 1").fetchall():  # pruned meanwhile
        return
    for table, columns in layout.TABLES.items():
        sql = _NEW_PARTS if table == "parts" else _NEW_ROWS
        query = sql.format(table=table, columns=", ".join(columns.names))
        rows = log.sql(query, params={"batch": batch})
        box.write(table, rows.to_arrow_reader(layout.ROW_GROUP[table]))
    box.seal(batch)
