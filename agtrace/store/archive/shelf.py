"""The files of an archive, on any file system that pyarrow has."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from agtrace.errors import AgtraceError
from agtrace.store.archive import layout
from agtrace.store.archive.address import endpoint, public, resolved, scrubbed
from agtrace.store.parcels import in_order

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 8
"""How many files are asked for together, since an object store takes long to answer."""

_WHOLE_OR_NOTHING = ("s3", "gcs")
"""Where an upload shows only when it is complete, and a rename would be a copy."""


@dataclass(frozen=True)
class Shelf:
    """An archive's address. It may hold credentials, so nothing but `shown` is ever printed."""

    address: str = field(repr=False)

    @classmethod
    def at(cls, given: str) -> "Shelf":
        return cls(resolved(given))

    @property
    def shown(self) -> str:
        return public(self.address)

    @property
    def identity(self) -> str:
        """The same for one archive, whichever credentials are given."""
        return f"{endpoint(self.address)} {self._connect()[1]}"

    def each(self, read: Callable[[T], R], files: Iterable[T]) -> Iterator[R]:
        """Yield what `read` makes of each, in order. Over a network, several are read at once."""
        if self._is_local:  # threads would gain nothing, and each keeps the memory that it frees
            yield from map(read, files)
            return
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            begun = (threads.submit(read, file).result for file in files)
            yield from in_order(begun, lambda: _AT_ONCE)

    def batches(self, wanted: Callable[[str], bool]) -> Iterator[str]:
        """Yield the names of the complete batches in the partitions that are `wanted`."""
        with self._failing("Cannot read the archive", ""):
            partitions = [name for name in self._list("parts", folders=True) if wanted(name)]
            listings = self.each(self._list, (f"parts/{name}" for name in partitions))
            for partition, names in zip(partitions, listings, strict=True):
                for name in names:
                    if name.endswith(".parquet"):
                        yield f"{partition}/{name.removesuffix('.parquet')}"

    @contextmanager
    def open(self, table: str, batch: str) -> Iterator[pq.ParquetFile]:
        """Yield a file to read. Whatever goes wrong with it meanwhile is an `AgtraceError`."""
        filesystem, root = self._connect()
        path = layout.file_of(table, batch)
        with self._failing("Cannot read", path), filesystem.open_input_file(root + path) as source:
            file = pq.ParquetFile(
                source, page_checksum_verification=True, pre_buffer=not self._is_local
            )
            version = int((file.metadata.metadata or {}).get(layout.VERSION_KEY, 0))
            if version > layout.VERSION:
                raise ValueError(
                    f"it has layout {version}, and this agtrace reads up to {layout.VERSION}. "
                    "Upgrade agtrace"
                )
            if not version or not file.schema_arrow.equals(layout.TABLES[table]):
                raise ValueError("agtrace did not write it")
            yield file

    def parts(self, batch: str, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Yield some columns of a batch's parts, a row group at a time."""
        with self.open("parts", batch) as file:
            for number in range(file.num_row_groups):
                yield from file.read_row_group(number, columns, use_threads=False).to_batches()

    def dataset(self, table: str, batches: list[str]) -> object:
        """Return the files of a table as one, for a query."""
        import pyarrow.dataset as ds

        filesystem, root = self._connect()
        paths = [root + layout.file_of(table, batch) for batch in batches]
        parquet = ds.ParquetFileFormat(page_checksum_verification=True)
        return ds.FileSystemDataset.from_paths(paths, layout.TABLES[table], parquet, filesystem)

    def put(self, source: Path, table: str, batch: str) -> None:
        """Copy a file in. A reader sees all of it or nothing."""
        filesystem, root = self._connect()
        path = layout.file_of(table, batch)
        folder, _, name = (root + path).rpartition("/")
        with self._failing("Cannot write", path):
            if filesystem.type_name in _WHOLE_OR_NOTHING:
                pa.fs.copy_files(str(source), root + path, destination_filesystem=filesystem)
                return
            if self._is_local:  # like the store, a new one is its owner's alone
                Path(root).mkdir(mode=0o700, parents=True, exist_ok=True)
            filesystem.create_dir(folder)
            draft = f"{folder}/.{name}.new"
            pa.fs.copy_files(str(source), draft, destination_filesystem=filesystem)
            if self._is_local:
                sync(Path(draft))
            filesystem.move(draft, root + path)

    @property
    def _is_local(self) -> bool:
        return bool(self._connect()[0].type_name == "local")

    def _list(self, folder: str, folders: bool = False) -> list[str]:
        filesystem, root = self._connect()
        entries = filesystem.get_file_info(pa.fs.FileSelector(root + folder, allow_not_found=True))
        names = (entry.base_name for entry in entries if entry.is_file != folders)
        return sorted(name for name in names if not name.startswith((".", "_")))

    def _connect(self) -> tuple[pa.fs.FileSystem, str]:
        with self._failing("Cannot use the archive", ""):
            return _connect(self.address)

    @contextmanager
    def _failing(self, doing: str, path: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, ImportError, pa.ArrowException) as error:
            cause = os.strerror(code) if (code := getattr(error, "errno", None)) else str(error)
            where = f"{self.shown.rstrip('/')}/{path}" if path else self.shown
            raise AgtraceError(f"{doing} {where}: {scrubbed(cause, self.address)}.") from None


def sync(file: Path) -> None:
    """Have a file on disk, before a new name says that it is whole."""
    with file.open("rb") as written:
        os.fsync(written.fileno())


@lru_cache(4)
def _connect(address: str) -> tuple[pa.fs.FileSystem, str]:
    filesystem, root = pa.fs.FileSystem.from_uri(address)
    return filesystem, root.rstrip("/") + "/"
