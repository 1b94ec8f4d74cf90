"""One process's append-only journal.

Lines go into a mapped file, so the kernel holds each one the moment it is written and `kill -9`
takes none. Space not yet used is zeros. The writer keeps a lock on the segment that it is filling:
a segment without one is complete.
"""

import fcntl
import mmap
import os
import threading
from pathlib import Path

from agtrace.tracer.folder import Folder

_FIRST_SEGMENT = 1 << 16
_LARGEST_SEGMENT = 1 << 23


class Journal:
    """Appends lines. Raises `OSError` when the store is full or cannot be written."""

    def __init__(self, folder: Folder, process: str) -> None:
        self._folder = folder
        self._process = process
        self._segments = 0
        self._lock = threading.RLock()
        self._file = -1
        self._map = mmap.mmap(-1, 1)  # too small for any line, so the first opens a segment

    def append(self, line: bytes) -> None:
        try:
            self._map.write(line)
        except ValueError:
            with self._lock:
                while self._map.closed or len(self._map) - self._map.tell() < len(line):
                    self._next_segment(len(line))
                self.append(line)

    def close(self) -> None:
        """Let go of the segment without changing it, as a forked child must."""
        self._map.close()
        if self._file >= 0:
            os.close(self._file)
            self._file = -1

    def _next_segment(self, needed: int) -> None:
        size = max(needed, min(_FIRST_SEGMENT << self._segments, _LARGEST_SEGMENT))
        self._folder.create()
        path = self._folder.journals / f"{self._process}.{self._segments:08}.jsonl"
        draft = path.with_suffix(".new")
        file = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            _reserve(file, size)
            mapped = mmap.mmap(file, size)
            draft.rename(path)
        except BaseException:
            os.close(file)
            draft.unlink(missing_ok=True)
            raise
        self.close()
        self._file, self._map = file, mapped
        self._segments += 1


def _reserve(file: int, size: int) -> None:
    # Writing through a mapping to a full disk kills the process, so the space is claimed first.
    zeros = bytes(_FIRST_SEGMENT)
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
