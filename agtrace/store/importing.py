"""Stores the runs in files from elsewhere: all of them, or none."""

import re
import time
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import orjson
from msgspec.structs import replace

from agtrace.adapters.foreign import ForeignRun, content_id
from agtrace.adapters.otel.files import read_spans
from agtrace.adapters.otel.runs import trace_runs
from agtrace.adapters.transcripts import transcript_runs
from agtrace.errors import AgtraceError
from agtrace.events import Joined, Opened, Piece
from agtrace.progress import tracked
from agtrace.recording import RunInfo, read_record
from agtrace.store.documents import naming, read_documents
from agtrace.store.export import export_lines
from agtrace.store.store import Store
from agtrace.store.vetting import opens_run, vetted_lines
from agtrace.uncollected import uncollected
from agtrace.values.pieces import Assembler

_RUN_ID = re.compile(r"[0-9a-f]{12,16}")
_LOCAL = ("source", "process", "launch", "origin")
"""The fields of `Opened` that importing changes."""


@uncollected()
def import_files(store: Store, files: Sequence[Path]) -> list[RunInfo]:
    """Return the stored runs in the order of the files. One that is there already is kept."""
    runs: list[ForeignRun] = []
    owners = _Owners(store)
    for file in tracked(files, "Reading files"):
        with naming(file, "import"):
            runs += _runs_in(file, owners)
    first = {run[0].run: run for run in reversed(runs)}
    stored = store.add(first[run[0].run] for run in runs)
    return [run for run, part in zip(stored, runs, strict=True) if run.opened.run == part[0].run]


def _runs_in(file: Path, owners: "_Owners") -> list[ForeignRun]:
    documents, so_far = read_documents(file), []
    for document in documents:
        so_far.append(document)
        if opens_run(document):  # the rest is taken a record at a time, as there may be millions
            return _exported_parts(vetted_lines(chain(so_far, documents)), owners)
    return translated_runs(so_far, file.stem)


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


class _Owners:
    """Knows which run has which id: one in the store, or else the first file to bring it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._taken = cache(store.part_ids)
        self._runs = cache(
            lambda: {part.opened.run: run for run in store.runs() for part in run.parts}
        )
        self._brought: dict[str, list[str]] = {}

    def grant(self, part: str, lines: list[str], digest: str) -> bool:
        """Say whether the run in these lines may keep the id of one of its parts."""
        if part not in self._taken() or part not in self._runs():  # the first is quicker
            return _is_same_run(self._brought.setdefault(part, lines), lines)
        stored = self._runs()[part]
        if stored.opened.source == "export" and stored.opened.process == digest:
            return True  # though masking here may have changed it since
        return _is_same_run(export_lines(self._store, stored.id), lines)


def _exported_parts(lines: list[str], owners: _Owners) -> list[ForeignRun]:
    """Return a run's parts under their own ids, unless another run has one of those."""
    parts: dict[str, ForeignRun] = {}
    for record in _whole_records(lines):
        parts.setdefault(record.run, []).append(record)
    digest = _digest(lines)
    taken = not all(_RUN_ID.fullmatch(part) and owners.grant(part, lines, digest) for part in parts)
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
    opened.launch = run if opened.is_command else opened.launch and f"file-{digest}"
    if opened.source == "recorded":
        opened.source = "export"
    for record in records:
        record.run = run


def _whole_records(lines: list[str]) -> ForeignRun:
    """Return records with whole values. The store splits them anew, and trusts no piece's id."""
    pieces, records = Assembler(typed=True), []
    for line in tracked(lines, "Putting values together"):
        if isinstance(record := read_record(line, pieces), Piece):
            pieces.add(record.id, record.base, record.value)
        else:
            records.append(record)
    return records


def _is_same_run(one: list[str], other: list[str]) -> bool:
    """Compare whole values, since each store splits them in its own way."""

    def content(lines: list[str]) -> ForeignRun:
        unset = dict.fromkeys(_LOCAL)
        records = _whole_records(lines)
        return [replace(each, **unset) if isinstance(each, Opened) else each for each in records]

    return one is other or content(one) == content(other)


def _digest(lines: list[str]) -> str:
    """Return an id for what a run holds, the same in every store and however it is formatted."""
    return content_id(map(_portable, tracked(lines, "Identifying the run")))


def _portable(line: str) -> Any:
    record = orjson.loads(line)
    for field in ("sum", *_LOCAL) if record["kind"] == "opened" else ("sum",):
        record.pop(field, None)
    return record
