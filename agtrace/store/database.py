"""Short-lived connections to the log, so that any number of programs can share one store."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from agtrace.errors import AgtraceError, DamagedStore
from agtrace.store import schema
from agtrace.tracer.folder import Folder

_PATIENCE = 5.0
SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
}


@contextmanager
def connect(folder: Folder, *, write: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open the log, waiting for other agtrace programs and briefly for anyone else."""
    try:
        with _turn(folder, write):
            if write and not folder.database.exists():
                _create(folder.database)
            with _open(folder.database, write) as connection:
                if schema.is_current(connection, str(folder.path)):
                    yield connection
                    return
        _upgrade(folder)
        with connect(folder, write=write) as connection:
            yield connection
    except OSError as error:
        raise AgtraceError(f"Cannot use the store {folder.path}: {error.strerror}.") from None
    except duckdb.Error as error:
        raise DamagedStore(f"Cannot read the store {folder.path}: {first_line(error)}") from None


def compact(folder: Folder) -> None:
    """Write the log anew, since DuckDB keeps the space of deleted rows."""
    with connect(folder, write=True) as connection:
        connection.close()  # which leaves no write-ahead log, while this still has its turn
        _create(folder.database, copy=True)


def _upgrade(folder: Folder) -> None:
    with _turn(folder, write=True):
        with _open(folder.database, write=True) as connection:  # closing it empties its own log
            if schema.is_current(connection, str(folder.path)):
                return
        _create(folder.database, copy=True)


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


@contextmanager
def _turn(folder: Folder, write: bool) -> Iterator[None]:
    # DuckDB's own lock fails instead of waiting, and does not hold between threads.
    directory = os.open(folder.path, os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX if write else fcntl.LOCK_SH)
        yield
    finally:
        os.close(directory)


def _create(database: Path, copy: bool = False) -> None:
    """Make the log under another name first, so that a kill cannot leave half of one."""
    draft = database.with_name("new.duckdb")
    for leftover in database.parent.glob("new.duckdb*"):
        leftover.unlink()
    with duckdb.connect(draft, config=SETTINGS | {"enable_external_access": copy}) as connection:
        schema.create(connection)
        if copy:
            schema.copy(connection, database)
    draft.chmod(0o600)
    draft.rename(database)


def _open(database: Path, write: bool) -> duckdb.DuckDBPyConnection:
    # Rows are added in order, so more threads would only hand them to each other.
    settings = SETTINGS | {"threads": 1} if write else SETTINGS
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return duckdb.connect(database, read_only=not write, config=settings)
        except duckdb.IOException as error:
            if "lock on file" not in str(error):
                raise
            if time.monotonic() > deadline:
                raise AgtraceError(
                    f"Another program has {database} open. Close it and try again; "
                    "recording goes on meanwhile, and nothing is lost."
                ) from None
            time.sleep(0.1)
