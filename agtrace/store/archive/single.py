"""One run as one Parquet file, for a notebook or another engine."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from agtrace.recording import Recording, describe
from agtrace.store.archive import layout

_SCHEMA = pa.schema(x for x in layout.TABLES["events"] if x.name not in ("part", "batch"))


def parquet_of(recording: Recording) -> bytes:
    """Return a row for each event. Unlike an archive's, its `data` is whole, as `show` gives it."""
    rows = (
        event | {"time": datetime.fromtimestamp(event["time"], UTC), "data": json.dumps(event)}
        for event in map(describe, recording.events)
    )
    file = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(list(rows), _SCHEMA), file, compression="zstd")
    return bytes(file.getvalue())
