"""One run as one portable file: its records, one a line, as a journal holds them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse, takewhile
from os.path import isfile
from pathlib import Path

import msgspec

from agtrace.errors import AgtraceError
from agtrace.events import Closed
from agtrace.progress import tracked
from agtrace.recording import Recording, Statuses, drained, read_parts, read_recording, statuses_of
from agtrace.store.runs import Runs
from agtrace.store.store import Store


def export_text(store: Runs, reference: str) -> str:
    return "".join(export_chunks(store, reference))


def export_chunks(store: Runs, reference: str) -> Iterator[str]:
    """Return the text of a run's file, a line at a time."""
    return (f"{line}\n" for line in export_lines(store, reference))


def export_lines(store: Runs, reference: str) -> list[str]:
    """Return the lines of a run's file. It always has an end, so that a cut-off copy shows."""
    lines, _, _ = _all_lines(store, reference)
    for part in read_parts(tracked(lines, "Reading records"), wire=False):
        if not part.info.closed:
            last = part.events[-1] if part.events else part.info.opened
            cut_off = Closed(run=last.run, time=last.time, status="crashed")
            lines.append(msgspec.json.encode(cut_off).decode())
    return lines


def write_export(store: Store, file: Path, chunks: Iterable[str]) -> None:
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
            _write(file, chunks)
            return
        draft.touch(mode=0o600, exist_ok=False)
        _write(draft, chunks)
        draft.replace(target)
    except OSError as error:
        raise AgtraceError(f"Cannot write {file}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def open_run(store: Runs, reference: str) -> Recording:
    """Return the run that an id, a unique prefix, `last` or an exported file names."""
    lines, status, _ = stored_lines(store, reference)
    return read_recording(drained(lines), status=status)


def stored_lines(store: Runs, reference: str) -> tuple[list[str], Statuses, bool]:
    """Return a run's lines as they were recorded, its status, and whether it came from a file."""
    lines, status, foreign = _all_lines(store, reference)
    if foreign:
        endings = list(takewhile(_is_ending, reversed(lines)))
        lines[len(lines) - len(endings) :] = filterfalse(_is_cut_off, reversed(endings))
    return lines, status, foreign


def is_file(reference: str) -> bool:
    """Say whether a reference is a path. No run id holds a dot or a slash."""
    return "." in reference or "/" in reference or (reference != "last" and isfile(reference))


def _write(file: Path, chunks: Iterable[str]) -> None:
    with file.open("w", encoding="utf-8") as stream:
        stream.writelines(chunks)


def _all_lines(store: Runs, reference: str) -> tuple[list[str], Statuses, bool]:
    if is_file(reference):
        from agtrace.store.documents import naming, read_documents  # these load the adapters
        from agtrace.store.vetting import vetted_lines

        with naming(Path(reference), "use"):
            return vetted_lines(read_documents(Path(reference))), "crashed", True
    with store.together():
        run = store.find(reference)
        return store.lines(run), statuses_of(run), run.opened.source != "recorded"


def _is_ending(line: str) -> bool:
    return bool(msgspec.json.decode(line)["kind"] == "closed")


def _is_cut_off(line: str) -> bool:
    """Say whether an end is one that `export_lines` gave."""
    ending = msgspec.json.decode(line, type=Closed)
    return ending.status == "crashed" and ending.exit_code is None
