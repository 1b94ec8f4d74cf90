"""One run as one portable file: its records, one a line, as a journal holds them."""

import os
from contextlib import suppress
from os.path import isfile
from pathlib import Path

import msgspec

from agtrace.errors import AgtraceError
from agtrace.events import Closed, Status
from agtrace.recording import Recording, read_recording
from agtrace.store.documents import naming, read_documents
from agtrace.store.store import Store
from agtrace.store.vetting import vetted_lines


def export_text(store: Store, reference: str) -> str:
    """Return a run as a file's text. It always has an end, so that a cut-off copy shows."""
    lines, _, _ = _all_lines(store, reference)
    if not _ending(lines):
        recording = read_recording(lines)
        last = recording.events[-1] if recording.events else recording.info.opened
        cut_off = Closed(run=recording.info.id, time=last.time, status="crashed")
        lines = [*lines, msgspec.json.encode(cut_off).decode()]
    return "\n".join(lines) + "\n"


def write_export(store: Store, file: Path, text: str) -> None:
    """Write a file whole or not at all. Like the store, a new one is its owner's alone."""
    target = Path(os.path.realpath(file))
    own = Path(os.path.realpath(store.folder.path))
    if target.parent == own / store.folder.journals.name or (
        target.parent == own and target.name.startswith((store.folder.database.name, "mask."))
    ):
        raise AgtraceError(f"{file} is part of the store. Export to another place.")
    draft = target.with_name(f".agtrace-{os.urandom(6).hex()}.new") if target.name else target
    try:
        if file.exists() and not file.is_file():  # such as /dev/stdout, which cannot be replaced
            file.write_text(text, encoding="utf-8")
            return
        draft.touch(mode=0o600, exist_ok=False)
        draft.write_text(text, encoding="utf-8")
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise AgtraceError(f"Cannot write {file}: {error.strerror}.") from None


def open_run(store: Store, reference: str) -> Recording:
    """Return the run that an id, a unique prefix, `last` or an exported file names."""
    lines, status, _ = stored_lines(store, reference)
    return read_recording(lines, status=status)


def stored_lines(store: Store, reference: str) -> tuple[list[str], Status, bool]:
    """Return a run's lines as they were recorded, its status, and whether it came from a file."""
    lines, status, foreign = _all_lines(store, reference)
    ending = _ending(lines) if foreign else None
    if ending and ending.status == "crashed" and ending.exit_code is None:
        lines = lines[:-1]  # the end that `export_text` gave it
    return lines, status, foreign


def is_file(reference: str) -> bool:
    """Say whether a reference is a path. No run id holds a dot or a slash."""
    return "." in reference or "/" in reference or (reference != "last" and isfile(reference))


def _all_lines(store: Store, reference: str) -> tuple[list[str], Status, bool]:
    if is_file(reference):
        with naming(Path(reference), "use"):
            return vetted_lines(read_documents(Path(reference))), "crashed", True
    run = store.find(reference)
    return store.lines(run), run.status, run.opened.source != "recorded"


def _ending(lines: list[str]) -> Closed | None:
    is_end = msgspec.json.decode(lines[-1])["kind"] == "closed"
    return msgspec.json.decode(lines[-1], type=Closed) if is_end else None
