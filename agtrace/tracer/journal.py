"""One process's append-only journal.

Lines go into a mapped file, so the kernel holds each one the moment it is written and `kill -9`
takes none. Space not yet used is zeros. The writer keeps a lock on the segment that it is filling:
a segment without one is complete.
"""

import fcntl
import itertools
import mmap
import os
import threading
from pathlib import Path

from xxhash import xxh3_64_intdigest

from agtrace.tracer.folder import Folder

_FIRST_SEGMENT = 1 << 16
_LARGEST_SEGMENT = 1 << 23
_ZEROS_AT_ONCE = 1 << 18


def sealed(record: bytes) -> bytes:
    """Return the JSON of a record as a line, with its checksum."""
    return record[:-1] + b',"sum":%d}\n' % (xxh3_64_intdigest(record) >> 32)


def is_intact(line: bytes) -> bool:
    """Say whether a line, without its newline, still has the checksum that it was written with."""
    fields, _, ending = line.rpartition(b',"sum":')
    return ending == b"%d}" % (xxh3_64_intdigest(fields + b"}") >> 32)


class Journal:
    """Appends lines. Raises `OSError` when the store is full or cannot be written."""

    def __init__(self, folder: Folder, process: str) -> None:
        self._folder = folder
        self._process = process
        self._numbers = itertools.count()
        self._lock = threading.RLock()
        self._reserved = 0
        self._file = -1
        self._map = mmap.mmap(-1, 1)  # too small for any line, so the first opens a segment

    def append(self, line: bytes) -> None:
        while True:
            full = self._map
            try:
                full.write(line)
                return
            except ValueError:
                with self._lock:
                    if self._map is full:
                        self._next_segment(len(line))

    def close(self) -> None:
        """Let go of the segment without changing it, as a forked child must."""
        self._replace(-1, mmap.mmap(-1, 1))

    def _next_segment(self, needed: int) -> None:
        # A signal handler may come through here again at any line, so nothing is half done.
        number = next(self._numbers)
        # Growing slowly leaves little of the last segment unused.
        size = max(needed, _FIRST_SEGMENT, min(self._reserved // 4, _LARGEST_SEGMENT))
        self._folder.create()
        path = self._folder.journals / f"{self._process}.{number:08}.jsonl"
        draft = path.with_suffix(".new")
        file = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            _reserve(file, size)
            mapped = mmap.mmap(file, size)
            draft.rename(path)
        except BaseException:
            os.close(file)
            draft.unlink(missing_ok=True)
            raise
        self._reserved += size
        self._replace(file, mapped)

    def _replace(self, file: int, mapped: mmap.mmap) -> None:
        file, mapped, self._file, self._map = self._file, self._map, file, mapped
        mapped.close()
        if file >= 0:
            os.close(file)


def _reserve(file: int, size: int) -> None:
    # Writing through a mapping to a full disk kills the process, so the space is claimed first.
    zeros = memoryview(bytes(min(size, _ZEROS_AT_ONCE)))
    while size > 0:
        size -= os.write(file, zeros[:size])


def process_of(segment: Path) -> str:
    return segment.name.partition(".")[0]


def is_being_written(segment: Path) -> bool:
    with segment.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def read_lines(segment: Path, offset: int, complete: bool = True) -> bytes:
    """Return the whole lines from `offset` on. A torn last line is left out."""
    with segment.open("rb") as file:
        file.seek(offset)
        data = file.read()
    # While the writer lives, a zero may be a byte that it is about to fill. Later it is damage.
    unused = -1 if complete else data.find(b"\0")
    return data[: data.rfind(b"\n", 0, len(data) if unused < 0 else unused) + 1]
