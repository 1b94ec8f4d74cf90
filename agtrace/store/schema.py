"""The tables and views of the log."""

from pathlib import Path

import duckdb

from agtrace.events import FORMAT
from agtrace.recording import newer_format


def reference(field: str) -> str:
    """Return SQL for the event that a field names. In `data`, a part keeps its own numbers."""
    return f"(json_extract(data, '{field}')::BIGINT - json_extract(data, 'seq')::BIGINT + seq)"


_NO_VALUE = "('agent', 'tool', 'model', 'http', 'command', 'return', 'handoff', 'receive')"

_TABLES = f"""
CREATE TABLE format AS SELECT {FORMAT} AS version;

-- Each service's part of a run has a row, under its own id. Most runs are one part.
CREATE TABLE parts (
    id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    events BIGINT NOT NULL,
    started TIMESTAMP NOT NULL,
    ended TIMESTAMP,
    process VARCHAR,
    launch VARCHAR,
    opened JSON NOT NULL,
    closed JSON,
    run VARCHAR NOT NULL,
    joined JSON
);

CREATE TABLE events (
    run VARCHAR NOT NULL,
    seq BIGINT NOT NULL,
    kind VARCHAR NOT NULL,
    agent VARCHAR,
    act BIGINT,
    time TIMESTAMP,
    location VARCHAR,
    name VARCHAR,
    key VARCHAR,
    data JSON NOT NULL USING COMPRESSION zstd,
    -- DuckDB computes this for each row that it inserts, and calls and messages have no `value`.
    value JSON GENERATED ALWAYS AS (
        CASE WHEN kind NOT IN {_NO_VALUE} THEN json_extract(data, 'value') END
    ),
    replaces BIGINT,
    version BIGINT
);

-- What events refer to or replay needs: pieces of large values, joins of causes, and turns.
CREATE TABLE attachments (
    run VARCHAR NOT NULL, kind VARCHAR NOT NULL, data JSON NOT NULL USING COMPRESSION zstd
);

-- How far each journal segment has been folded. Changes with the rows, in one transaction.
CREATE TABLE folded (segment VARCHAR NOT NULL, bytes BIGINT NOT NULL);
"""

_FIRST = "ORDER BY joined IS NOT NULL, name, id"
_STATUSES = "['running', 'crashed', 'error', 'ok']"

VIEWS = f"""
CREATE VIEW calls AS
SELECT c.run, c.seq, c.kind, c.agent, coalesce(c.name, c.agent) AS name, c.location,
       coalesce(json_extract(c.data, 'arguments'), json_extract(c.data, 'messages'),
                json_extract(c.data, 'body')) AS arguments,
       json_extract(r.data, 'result') AS result,
       json_extract(r.data, 'error') AS error,
       CASE WHEN r.seq IS NOT NULL
            THEN coalesce(json_extract_string(r.data, 'outcome'), 'ok') END AS outcome,
       c.time AS started, epoch(r.time - c.time) AS seconds
FROM events c
LEFT JOIN (SELECT run, seq, time, data, {reference("of")} AS call
           FROM events WHERE kind = 'return') r ON r.run = c.run AND r.call = c.seq
WHERE c.kind IN ('agent', 'tool', 'model', 'http', 'command');

CREATE VIEW writes AS
SELECT run, seq, agent, json_extract_string(data, 'state') AS state, key, value, replaces, location
FROM events WHERE kind = 'write';

CREATE VIEW reads AS
SELECT run, seq, agent, json_extract_string(data, 'state') AS state, key, value, version, location
FROM events WHERE kind = 'read';

CREATE VIEW handoffs AS
SELECT run, seq, agent AS sender, json_extract_string(data, 'to') AS receiver,
       coalesce(json_extract_string(data, 'via'), 'message') AS via,
       json_extract(data, 'payload') AS payload, location
FROM events WHERE kind = 'handoff';

CREATE VIEW runs AS
SELECT run AS id, first(name {_FIRST}) AS name,
       first(status ORDER BY list_position({_STATUSES}, status)) AS status,
       sum(events)::BIGINT AS events, first(started {_FIRST}) AS started,
       first(ended {_FIRST}) AS ended, first(process {_FIRST}) AS process,
       first(launch {_FIRST}) AS launch, first(opened {_FIRST}) AS opened,
       first(closed {_FIRST}) AS closed
FROM parts GROUP BY run;
"""


def create(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(f"BEGIN; {_TABLES} {VIEWS} COMMIT")


def copy(connection: duckdb.DuckDBPyConnection, source: Path) -> None:
    """Fill a new log with the rows of another, of this format or an earlier one."""
    connection.execute(f"ATTACH {duckdb.ConstantExpression(str(source))} AS old (READ_ONLY)")
    [(version,)] = connection.execute("SELECT max(version) FROM old.format").fetchall()
    rows = {
        "parts": "* FROM old.parts" if version > 1 else "*, id, NULL FROM old.runs",
        "events": "* EXCLUDE (value) FROM old.events",
        "attachments": "* FROM old.attachments",
        "folded": "* FROM old.folded",
    }
    for table, source_rows in rows.items():
        connection.execute(f"INSERT INTO {table} SELECT {source_rows}")


def is_current(connection: duckdb.DuckDBPyConnection, store: str) -> bool:
    """Say whether a log needs no upgrade. Refuse one that a later release wrote."""
    [(version,)] = connection.execute("SELECT max(version) FROM format").fetchall()
    if version > FORMAT:
        raise newer_format(f"The store {store}", version)
    return bool(version == FORMAT)
