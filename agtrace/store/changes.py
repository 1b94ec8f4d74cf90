"""Tells whether a store may have changed, without opening its log."""

from agtrace.store import fold
from agtrace.store.store import Store


def stamp(store: Store) -> object:
    """Return something that equals an earlier stamp only if the runs are as they were then."""
    if fold.segments(store.folder):
        return object()  # a writer can die without touching its journal, which changes a status
    try:
        status = store.folder.database.stat()
    except OSError:
        return object()
    return status.st_ino, status.st_mtime_ns, status.st_size
