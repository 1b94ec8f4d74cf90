"""Moves journal lines into the log, exactly once."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import duckdb

from agtrace.events import FORMAT, offset_of
from agtrace.progress import tracked
from agtrace.recording import newer_format
from agtrace.tracer import journal
from agtrace.tracer.folder import Folder

_BATCH_BYTES = 1 << 24
_WORTH_ARROW = 1 << 23

_STAGE = """
CREATE OR REPLACE TEMP TABLE staged AS
SELECT line, json_transform(line, '{{
    "kind": "VARCHAR", "run": "VARCHAR", "seq": "BIGINT", "agent": "VARCHAR", "act": "BIGINT",
    "time": "DOUBLE", "location": "VARCHAR", "name": "VARCHAR", "key": "VARCHAR",
    "replaces": "BIGINT", "version": "BIGINT",
    "format": "INTEGER", "process": "VARCHAR", "launch": "VARCHAR", "status": "VARCHAR"
}}') AS r
FROM ({lines})
"""

_INSERT = """
INSERT INTO parts
SELECT r.run, r.name, 'running', (SELECT count(*) FROM events WHERE run = r.run),
       make_timestamp((r.time * 1e6)::BIGINT), NULL, r.process, r.launch, line, NULL, r.run, NULL
FROM staged WHERE r.kind = 'opened' AND r.run NOT IN (SELECT id FROM parts);

INSERT INTO events
SELECT r.run, r.seq, r.kind, r.agent, r.act, make_timestamp((coalesce(r.time, 0) * 1e6)::BIGINT),
       r.location, r.name, r.key, line, r.replaces, r.version
FROM staged WHERE r.seq IS NOT NULL;

INSERT INTO attachments
SELECT r.run, r.kind, line FROM staged WHERE r.seq IS NULL AND r.kind NOT IN ('opened', 'closed');

UPDATE parts SET events = events + added
FROM (SELECT r.run AS part, count(r.seq) AS added FROM staged GROUP BY ALL) WHERE id = part;

UPDATE parts SET status = r.status, ended = make_timestamp((r.time * 1e6)::BIGINT), closed = line
FROM staged WHERE r.kind = 'closed' AND id = r.run;
"""

# Rows arrive under their part's own id, and the record that joins it may come at any time.
_JOINING = """
SELECT id, coalesce(joined, first) AS line, json_extract_string(line, 'trace') FROM parts
LEFT JOIN (SELECT run AS part, arg_min(data, rowid) AS first FROM attachments
           WHERE kind = 'joined' GROUP BY ALL) ON id = part
WHERE id IN (SELECT r.run FROM staged) AND line IS NOT NULL
"""

_MOVE = """
UPDATE parts SET run = trace, joined = line FROM moving WHERE id = part;
UPDATE events SET run = trace, seq = seq + shift, act = act + shift,
                  replaces = replaces + shift, version = version + shift
FROM moving WHERE run = part AND json_extract_string(data, 'run') = part;
UPDATE attachments SET run = trace FROM moving
WHERE run = part AND json_extract_string(data, 'run') = part;
"""


def segments(folder: Folder) -> list[Path]:
    return sorted(folder.journals.glob("*.jsonl"))


def fold(connection: duckdb.DuckDBPyConnection, folder: Folder) -> None:
    """Add every new journal line to the log, and delete the segments that are complete."""
    # Who is alive is settled before reading: a writer that ends meanwhile has not crashed.
    # A writer locks its next segment before it lets go of one, so looking twice misses none.
    found = segments(folder)
    unfinished = {segment for segment in found if journal.is_being_written(segment)}
    alive = {journal.process_of(segment) for segment in unfinished | {*segments(folder)} - {*found}}
    offsets = dict(connection.execute("SELECT segment, bytes FROM folded").fetchall())
    offsets = {segment.name: offsets.get(segment.name, 0) for segment in found}

    connection.begin()
    pending: list[bytes] = []
    size = 0
    for segment in tracked(found, "Reading journals"):
        text = journal.read_lines(segment, offsets[segment.name], segment not in unfinished)
        offsets[segment.name] += len(text)
        pending += _intact(connection, segment, text.split(b"\n")[:-1])
        if (size := size + len(text)) > _BATCH_BYTES:
            insert(connection, pending)
            _commit(connection, offsets)
            connection.begin()
            pending, size = [], 0
    insert(connection, pending)
    connection.execute(
        "UPDATE parts SET status = 'crashed' WHERE status = 'running' AND process NOT IN ?",
        [["", *alive]],
    )
    _commit(connection, offsets)
    for segment in found:
        if segment not in unfinished:
            segment.unlink()


def _intact(
    connection: duckdb.DuckDBPyConnection, segment: Path, lines: list[bytes]
) -> list[bytes]:
    """Return the lines that are as they were written. A damaged one costs only itself."""
    intact = list(filter(journal.is_intact, lines))
    if len(intact) < len(lines):
        note = "INSERT INTO attachments VALUES ('', 'damaged', to_json(?))"
        connection.execute(note, [segment.name])
    return intact


def _commit(connection: duckdb.DuckDBPyConnection, offsets: dict[str, int]) -> None:
    connection.execute("DELETE FROM folded")
    connection.execute(
        "INSERT INTO folded SELECT unnest(?::VARCHAR[]), unnest(?::BIGINT[])",
        [list(offsets), list(offsets.values())],
    )
    connection.commit()


def insert(connection: duckdb.DuckDBPyConnection, lines: Sequence[bytes]) -> None:
    """Add records to the log."""
    if not lines:
        return
    _stage(connection, lines)
    [(newest,)] = connection.execute("SELECT max(r.format) FROM staged").fetchall()
    if newest is not None and newest > FORMAT:
        raise newer_format("A new run", newest)
    connection.execute(_INSERT)
    if joining := connection.execute(_JOINING).fetchall():
        connection.execute(
            "CREATE OR REPLACE TEMP TABLE moving AS SELECT unnest(?) AS part, unnest(?) AS line, "
            "unnest(?) AS trace, unnest(?::BIGINT[]) AS shift",
            [*map(list, zip(*joining, strict=True)), [offset_of(row[0]) for row in joining]],
        )
        connection.execute(_MOVE)


def _stage(connection: duckdb.DuckDBPyConnection, lines: Sequence[bytes]) -> None:
    if sum(map(len, lines)) < _WORTH_ARROW:
        # Arrow hands lines over faster, but importing it takes longer than all of a small fold.
        texts = [line.decode() for line in lines]
        connection.execute(_STAGE.format(lines="SELECT unnest(?) AS line"), [texts])
        return
    import pyarrow

    # Built from buffers, since `pyarrow.array` imports pandas.
    ends = array("q", accumulate(map(len, lines), initial=0))
    buffers = [None, pyarrow.py_buffer(ends), pyarrow.py_buffer(b"".join(lines))]
    column = pyarrow.Array.from_buffers(pyarrow.large_string(), len(lines), buffers)
    # Staging parses each line. As plain text, it would be parsed again on its way into the log.
    line = pyarrow.field("line", column.type, metadata={"ARROW:extension:name": "arrow.json"})
    batch = pyarrow.RecordBatch.from_arrays([column], schema=pyarrow.schema([line]))
    connection.register("batch", batch.__arrow_c_stream__())
    connection.execute(_STAGE.format(lines="FROM batch"))
    connection.unregister("batch")
