"""A batch is finished in the store before any of it is sent.

If sending is cut off, the next command first sends the same files under the same names. So no row
is in an archive twice, and nothing there is ever deleted.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from agtrace.errors import AgtraceError
from agtrace.store.archive import layout
from agtrace.store.archive.shelf import Shelf, sync
from agtrace.tracer.folder import Folder


class Outbox:
    """At most one batch, on its way from one store to one archive."""

    def __init__(self, folder: Path, shelf: Shelf) -> None:
        self._shelf = shelf
        self._draft = folder / "draft"
        self._ready = folder / hashlib.sha256(os.fsencode(shelf.identity)).hexdigest()[:16]

    def write(self, table: str, rows: pa.RecordBatchReader) -> None:
        self._draft.mkdir(exist_ok=True)
        schema = layout.TABLES[table].with_metadata({layout.VERSION_KEY: str(layout.VERSION)})
        options = {"compression": "zstd", "write_page_checksum": True}
        summed = [name for name in schema.names if name not in ("data", "opened", "closed")]
        with pq.ParquetWriter(
            self._draft / table, schema, write_statistics=summed, **options
        ) as file:
            for batch in rows:
                file.write_batch(batch.cast(schema))
        sync(self._draft / table)

    def seal(self, batch: str) -> None:
        (self._draft / "name").write_text(batch)
        sync(self._draft / "name")
        self._draft.rename(self._ready)

    def send(self) -> list[str]:
        """Send the batch that is waiting, if one is, and return the run of each of its parts."""
        shutil.rmtree(self._draft, ignore_errors=True)
        if not self._ready.exists():
            return []
        batch = (self._ready / "name").read_text()
        for table in layout.TABLES:
            self._shelf.put(self._ready / table, table, batch)
        with pq.ParquetFile(self._ready / "parts") as parts:
            runs: list[str] = parts.read(["run"])["run"].to_pylist()
        shutil.rmtree(self._ready.rename(self._draft))
        return runs


@contextmanager
def outbox(store: Folder, shelf: Shelf) -> Iterator[Outbox]:
    """Yield a store's outbox, once no other command is archiving that store."""
    folder = store.path / "outbox"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield Outbox(folder, shelf)
    except OSError as error:
        raise AgtraceError(f"Cannot use {folder}: {error.strerror or error}.") from None
