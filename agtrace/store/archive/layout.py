"""The tables of an archive, and the names of its files.

A *batch* is one file in each table, under one name. Files never change. The file in `parts` is
written last, and a batch without it does not exist.
"""

from datetime import date

import pyarrow as pa

VERSION = 1
VERSION_KEY = b"agtrace.archive"
ROW_GROUP = {"events": 4096, "attachments": 2048, "parts": 1024}
"""Rows are sorted by run, so one run is read by reading about so many."""

_TEXT, _NUMBER, _TIME = pa.string(), pa.int64(), pa.timestamp("us")

TABLES = {  # in the order of writing
    "events": pa.schema({
        "run": _TEXT, "seq": _NUMBER, "kind": _TEXT, "agent": _TEXT, "act": _NUMBER, "time": _TIME,
        "location": _TEXT, "name": _TEXT, "key": _TEXT, "data": _TEXT, "part": _TEXT,
        "batch": _TEXT,
    }),
    "attachments": pa.schema({
        "run": _TEXT, "kind": _TEXT, "data": _TEXT, "part": _TEXT, "batch": _TEXT,
    }),
    "parts": pa.schema({
        "id": _TEXT, "run": _TEXT, "name": _TEXT, "status": _TEXT, "events": _NUMBER,
        "started": _TIME, "ended": _TIME, "process": _TEXT, "launch": _TEXT, "opened": _TEXT,
        "closed": _TEXT, "joined": _TEXT, "attachments": _NUMBER, "bytes": _NUMBER,
        "revision": _NUMBER, "archived": _TIME, "batches": pa.list_(_TEXT), "batch": _TEXT,
    }),
}  # fmt: skip

AGE = "row_number() OVER (PARTITION BY id ORDER BY revision DESC, archived DESC, batch)"
"""Is 1 for the row of `parts` that counts. A part that was archived as it grew has several."""


def partition(day: date | str) -> str:
    return f"date={day}"


def file_of(table: str, batch: str) -> str:
    """Return a file's path in the archive. A batch's name starts with its partition."""
    return f"{table}/{batch}.parquet"
