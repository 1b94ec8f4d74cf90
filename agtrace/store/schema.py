"""The tables and views of the log."""

from pathlib import Path

import duckdb

from agtrace.events import FORMAT
from agtrace.recording import newer_format

_SCHEMA = f"""
BEGIN;
CREATE TABLE format AS SELECT {FORMAT} AS version;

CREATE TABLE runs (
    id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    events BIGINT NOT NULL,
    started TIMESTAMP NOT NULL,
    ended TIMESTAMP,
    process VARCHAR,
    launch VARCHAR,
    opened JSON NOT NULL,
    closed JSON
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
    data JSON NOT NULL,
    value JSON GENERATED ALWAYS AS (json_extract(data, 'value')),
    replaces BIGINT GENERATED ALWAYS AS (json_extract(data, 'replaces')::BIGINT),
    version BIGINT GENERATED ALWAYS AS (json_extract(data, 'version')::BIGINT)
);

-- What events refer to or replay needs: pieces of large values, joins of causes, and turns.
CREATE TABLE attachments (run VARCHAR NOT NULL, kind VARCHAR NOT NULL, data JSON NOT NULL);

-- How far each journal segment has been folded. Changes with the rows, in one transaction.
CREATE TABLE folded (segment VARCHAR NOT NULL, bytes BIGINT NOT NULL);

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
LEFT JOIN (SELECT run, seq, time, data, json_extract(data, 'of')::BIGINT AS call
           FROM events WHERE kind = 'return') r ON r.run = c.run AND r.call = c.seq
WHERE c.kind IN ('agent', 'tool', 'model', 'http');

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
COMMIT;
"""


def create(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(_SCHEMA)


def copy(connection: duckdb.DuckDBPyConnection, source: Path) -> None:
    """Fill a new log with the rows of another."""
    connection.execute(f"ATTACH {duckdb.ConstantExpression(str(source))} AS old (READ_ONLY)")
    for table in ("runs", "events", "attachments", "folded"):
        columns = "* EXCLUDE (value, replaces, version)" if table == "events" else "*"
        connection.execute(f"INSERT INTO {table} SELECT {columns} FROM old.{table}")


def check(connection: duckdb.DuckDBPyConnection, store: str) -> None:
    """Refuse a log that a later release wrote."""
    [(version,)] = connection.execute("SELECT max(version) FROM format").fetchall()
    if version > FORMAT:
        raise newer_format(f"The store {store}", version)
