"""An archive as the tables that the log has, for a user's query."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from agtrace.store import schema
from agtrace.store.archive import layout
from agtrace.store.archive.index import SEPARATOR, Index
from agtrace.store.archive.shelf import Shelf
from agtrace.store.database import SETTINGS
from agtrace.store.parcels import portions

_PARTS_AT_ONCE = 10_000
_NEWEST = pa.schema({"id": pa.string(), "batch": pa.string(), "batches": pa.string()})

_TABLES = f"""
CREATE VIEW parts AS
SELECT id, name, status, events, started, ended, process, launch, opened::JSON AS opened,
       closed::JSON AS closed, run, joined::JSON AS joined
FROM archived_parts p SEMI JOIN newest n ON n.id = p.id AND n.batch = p.batch;

CREATE VIEW held AS
SELECT id AS part, unnest(string_split(batches, '{SEPARATOR}')) AS batch FROM newest;

CREATE VIEW events AS
SELECT run, seq, kind, agent, act, time, location, name, key, data::JSON AS data,
       json_extract(data, 'value') AS value, {schema.reference("replaces")} AS replaces,
       {schema.reference("version")} AS version
FROM archived_events SEMI JOIN held USING (part, batch);

CREATE VIEW attachments AS
SELECT run, kind, data::JSON AS data FROM archived_attachments SEMI JOIN held USING (part, batch);
"""


@contextmanager
def tables(shelf: Shelf, index: Index) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a database that, like the log, opens no file and downloads nothing."""
    with TemporaryDirectory(prefix="agtrace-") as spill:
        # A folder to spill to can only be named while files are still within reach.
        settings = {**SETTINGS, "temp_directory": spill, "enable_external_access": True}
        with duckdb.connect(config=settings) as database:
            database.execute("SET enable_external_access = false")
            database.register("newest", _newest(index))
            lists = index.stream("SELECT DISTINCT batches FROM parts")
            held = sorted({batch for (names,) in lists for batch in names.split(SEPARATOR)})
            for table in layout.TABLES:
                database.register(f"archived_{table}", shelf.dataset(table, held))
            database.execute(_TABLES + schema.VIEWS)
            yield database


def _newest(index: Index) -> pa.Table:
    rows = index.stream(f"SELECT {', '.join(_NEWEST.names)} FROM parts")
    columns = (
        list(zip(*some, strict=True)) for some in portions(rows, lambda _: 1, _PARTS_AT_ONCE)
    )
    return pa.Table.from_batches(
        (pa.record_batch(each, schema=_NEWEST) for each in columns), _NEWEST
    )
