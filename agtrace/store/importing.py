"""Stores the runs in files from elsewhere: all of them, or none."""

import re
import time
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from agtrace.adapters.foreign import ForeignRun, content_id
from agtrace.adapters.otel.files import read_spans
from agtrace.adapters.otel.runs import trace_runs
from agtrace.adapters.transcripts import transcript_runs
from agtrace.errors import AgtraceError
from agtrace.events import Joined, Opened, Piece
from agtrace.progress import tracked
from agtrace.recording import RunInfo, read_record
from agtrace.store.documents import naming, read_documents
from agtrace.store.export import export_text
from agtrace.store.store import Store
from agtrace.store.vetting import is_export, vetted_lines
from agtrace.uncollected import uncollected
from agtrace.values.pieces import Assembler

_RUN_ID = re.compile(r"[0-9a-f]{12,16}")
_LOCAL = ("source", "process", "launch", "origin")
"""The fields of `Opened` that importing changes."""


@uncollected()
def import_files(store: Store, files: Sequence[Path]) -> list[RunInfo]:
    """Return the stored runs in the order of the files. One that is there already is kept."""
    runs: list[ForeignRun] = []
    digests: dict[str, str] = {}
    stored_ids = cache(store.part_ids)
    for file in tracked(files, "Reading files"):
        with naming(file, "import"):
            documents = read_documents(file)
            if is_export(documents):
                runs += _exported_parts(store, vetted_lines(documents), digests, stored_ids())
            else:
                runs += translated_runs(documents, file.stem)
    first = {run[0].run: run for run in reversed(runs)}
    stored = store.add(first[run[0].run] for run in runs)
    return [run for run, part in zip(stored, runs, strict=True) if run.opened.run == part[0].run]


def translated_runs(documents: list[Any], name: str) -> list[ForeignRun]:
    """Return the runs in the JSON values of a transcript or a trace."""
    if spans := read_spans(documents):
        runs = trace_runs(spans, name)
        absent = "no span in it is an agent, tool or model call in the GenAI, OpenInference or "
        absent += "OpenLLMetry conventions"
    else:
        runs = transcript_runs(documents, name, time.time())
        absent = "it is no exported run, and holds no span and no chat message from an agent"
    if not runs:
        raise AgtraceError(f"it has no agent activity: {absent}.")
    return runs


def _exported_parts(
    store: Store, lines: list[str], digests: dict[str, str], stored: set[str]
) -> list[ForeignRun]:
    """Return a run's parts under their own ids, unless `digests` shows that others have those."""
    parts: dict[str, ForeignRun] = {}
    for record in _whole_records(lines):
        parts.setdefault(record.run, []).append(record)
    digest = _digest(lines)
    for part in parts.keys() - digests.keys():
        digests[part] = _stored_digest(store, part) if part in stored else digest
    taken = any(digests[part] != digest or not _RUN_ID.fullmatch(part) for part in parts)
    for part, records in parts.items():
        new = digest if len(parts) == 1 else content_id([digest, part])
        _make_local(records, new if taken else part, digest)
    for record in chain.from_iterable(parts.values()):
        if isinstance(record, Joined) and record.trace in parts:
            record.trace = parts[record.trace][0].run
    return list(parts.values())


def _make_local(records: ForeignRun, run: str, digest: str) -> None:
    opened = records[0]
    assert isinstance(opened, Opened)
    if run != opened.run:
        opened.origin = opened.origin or opened.run
    # The file stands in for the process, so that the run joins no process or command here.
    opened.process = digest
    opened.launch = run if opened.launch == opened.run else opened.launch and f"file-{digest}"
    if opened.source == "recorded":
        opened.source = "export"
    for record in records:
        record.run = run


def _whole_records(lines: list[str]) -> ForeignRun:
    """Return records with whole values. The store splits them anew, and trusts no piece's id."""
    pieces, records = Assembler(typed=True), []
    for line in lines:
        if isinstance(record := read_record(line, pieces), Piece):
            pieces.add(record.id, record.base, record.value)
        else:
            records.append(record)
    return records


def _stored_digest(store: Store, run: str) -> str:
    stored = store.find(run)
    if (
        stored.opened.source == "export" and stored.opened.process
    ):  # masking here may have changed it since
        return stored.opened.process
    return _digest(export_text(store, stored.id).split("\n")[:-1])


def _digest(lines: list[str]) -> str:
    """Return an id for what a run holds, the same in every store and however it is formatted."""
    records = [orjson.loads(line) for line in lines]
    for record in records:
        for field in ("sum", *_LOCAL) if record["kind"] == "opened" else ("sum",):
            record.pop(field, None)
    return content_id(records)
