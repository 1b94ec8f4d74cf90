"""Stores the runs in files from elsewhere: all of them, or none."""

import time
from collections.abc import Sequence
from pathlib import Path

from agtrace.adapters.foreign import ForeignRun
from agtrace.adapters.transcripts import transcript_runs
from agtrace.errors import AgtraceError
from agtrace.recording import RunInfo
from agtrace.store.documents import naming, read_documents
from agtrace.store.store import Store


def import_files(store: Store, files: Sequence[Path]) -> list[RunInfo]:
    """Return the stored runs in the order of the files. One that is there already is kept."""
    runs: list[ForeignRun] = []
    for file in files:
        with naming(file, "import"):
            runs += _runs_in(file)
    return store.add(runs)


def _runs_in(file: Path) -> list[ForeignRun]:
    documents = read_documents(file)
    if runs := transcript_runs(documents, file.stem, time.time()):
        return runs
    raise AgtraceError("it has no agent activity.")
